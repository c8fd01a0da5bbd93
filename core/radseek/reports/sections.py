"""Divide a report at its headings, in English and Chinese."""

import re
from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    FINDINGS = "findings"
    IMPRESSION = "impression"
    ADDENDUM = "addendum"
    CONTEXT = "context"  # why and how the study was made, and who signed it
    UNHEADED = "unheaded"


@dataclass(frozen=True, slots=True)
class Section:
    """The text under one heading, as offsets into the report."""

    role: Role
    start: int
    end: int


_HEADINGS = {
    Role.IMPRESSION: r"""
        (?:findings?[ ]?(?:and|&|/)[ ]?)?(?:(?:final|overall|diagnostic|radiologic(?:al)?)[ ])?
            (?:impressions?|conclusions?|opinion|summary)(?:\(s\))?
        | (?:影像学?|超声|放射学?|检查|CT|MRI?|X线)(?:诊断|结论|印象|提示|意见)
        | 诊断(?:结论|意见|印象|提示) | 印象 | 结论 | 意见""",
    Role.FINDINGS: r"""
        (?:(?:imaging|radiologic(?:al)?|radiographic)[ ])?(?:findings?|observations?)(?:\(s\))?
        | (?:影像学?|超声|放射学?|检查|CT|MRI?|X线)(?:表现|所见|描述) | 所见""",
    Role.ADDENDUM: r"addendum | 补充报告 | 补充意见",
    Role.CONTEXT: r"""
        (?:(?:clinical|patient|medical|relevant)[ ])?(?:indications?|history|hx)(?:\(s\))?
        | clinical(?:[ ](?:information|details|data|question|diagnosis|notes?))?
        | reason[ ]for[ ](?:the[ ]|this[ ])?(?:exam(?:ination)?|study|request|referral)
        | comparisons?(?:[ ](?:stud(?:y|ies)|exams?))? | technique | exam(?:ination)? | procedure
        | recommendations?(?:\(s\))? | notification
        | (?:electronically[ ])?(?:signed|dictated|reported|verified)[ ]by
        | 临床(?:诊断|病史|资料|信息|表现|印象) | (?:简要|既往|现)?病史 | 既往史 | 主诉
        | 检查(?:目的|方法|技术|部位|项目|名称) | (?:报告|审核)医[师生]""",
}

# A heading ends in a colon or a bracket, or stands alone on its line.
_HEADING = re.compile(
    r"(?P<lead>^[ \t#*]*|(?<=[.。；;!?])[ \t]*|[ \t]+|(?=【))[【\[]?(?:"
    + "|".join(f"(?P<{role}>{names})" for role, names in _HEADINGS.items())
    + r")(?P<close>[ \t*]*(?:[】\]][ \t]*[:：]?|[:：]\**|(?=\r?$)))",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def find_sections(text: str) -> list[Section]:
    """The report's sections in order, without their headings and outer white space."""
    sections = []
    role, start = Role.UNHEADED, 0
    for match in _HEADING.finditer(text):
        heading = next(role for role in _HEADINGS if match[role])
        if _is_heading(match, match[heading]):
            sections.append(Section(role, *trim(text, start, match.start())))
            role, start = heading, match.end()
    sections.append(Section(role, *trim(text, start, len(text))))
    return [section for section in sections if section.start < section.end]


def _is_heading(match: re.Match[str], name: str) -> bool:
    """Tell "IMPRESSION:" from the same word in prose, as in "stable from the prior exam: ..."."""
    before = match.string[match.start() - 1 : match.start()]
    if before in ("", "\n"):
        return not match["lead"] or bool(match["close"].strip()) or name.isupper()
    if not match["close"].strip():
        return False
    return before in ".。；;!?" or name.isupper() or not name.isascii() or len(match["lead"]) > 1


def trim(text: str, start: int, end: int, junk: str | None = None) -> tuple[int, int]:
    """Narrow the span until it neither starts nor ends with junk (by default, white space)."""
    kept = text[start:end].lstrip(junk)
    start = end - len(kept)
    return start, start + len(kept.rstrip(junk))
