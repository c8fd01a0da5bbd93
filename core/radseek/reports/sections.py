"""Divide a report at its headings, in English and Chinese."""

import re
from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    FINDINGS = "findings"
    IMPRESSION = "impression"
    ADDENDUM = "addendum"
    HISTORY = "history"  # why the study was made
    CONTEXT = "context"  # what is advised, and who signed
    METHOD = "method"  # how it was made, and what it was compared with
    UNHEADED = "unheaded"

    @property
    def states_nothing(self) -> bool:
        return self in (Role.HISTORY, Role.CONTEXT, Role.METHOD)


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
    Role.HISTORY: r"""
        (?:(?:clinical|patient|medical|relevant)[ ])?(?:indications?|history|hx)(?:\(s\))?
        | clinical(?:[ ](?:information|details|data|question|diagnosis|notes?))?
        | reason[ ]for[ ](?:the[ ]|this[ ])?(?:exam(?:ination)?|study|request|referral)
        | 临床(?:诊断|病史|资料|信息|表现|印象) | (?:简要|既往|现)?病史 | 既往史 | 主诉
        | 检查目的""",
    Role.CONTEXT: r"""
        recommendations?(?:\(s\))? | notification
        | (?:electronically[ ])?(?:signed|dictated|reported|verified)[ ]by | (?:报告|审核)医[师生]""",
    Role.METHOD: r"""
        comparisons?(?:[ ](?:stud(?:y|ies)|exams?))? | technique | exam(?:ination)? | procedure
        | 检查(?:方法|技术|部位|项目|名称)""",
}

# A heading ends in a colon or a bracket, or stands alone on its line.
_HEADING = re.compile(
    r"(?P<lead>^[ \t#*]*|(?<=[.。；;!?])[ \t]*|(?<![ \t])[ \t]+|(?=【))[【\[]?(?:"
    + "|".join(f"(?P<{role}>{names})" for role, names in _HEADINGS.items())
    + r")(?P<close>[ \t*]*(?:[】\]][ \t]*[:：]?|[:：]\**|(?=\r?$)))",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_READ = (Role.FINDINGS, Role.IMPRESSION)
_PLAIN_SPACES = str.maketrans("\xa0\u3000", "  ")
_SENTENCE_END = re.compile(r"\.\s|[。\n]")
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n(?=[ \t]*[A-Z][A-Za-z /]{2,30}:)")  # a blank line, or a label such as "LUNGS:"
_LINE_END = re.compile(r"[.。][ \t\r]*\n|\n(?=[A-Z一-鿿])")


def find_sections(text: str) -> list[Section]:
    """The report's sections in order, without their headings and outer white space."""
    text = text.translate(_PLAIN_SPACES)
    sections: list[Section] = []
    role, start, interrupted = Role.UNHEADED, 0, None
    for match in _HEADING.finditer(text):
        heading = next(role for role in _HEADINGS if match[role])
        if _is_heading(match, match[heading]):
            sections += _cut(text, Section(role, start, match.start()), _SENTENCE_END, interrupted)
            # "... Comparison: none. ..." within a line of findings lasts for one sentence.
            aside = heading.states_nothing and role in _READ and text[match.start() - 1] != "\n"
            role, start, interrupted = heading, match.end(), role if aside else None
    sections += _cut(text, Section(role, start, len(text)), _SENTENCE_END, interrupted)
    return _free_findings(text, sections)


def _free_findings(text: str, sections: list[Section]) -> list[Section]:
    """Findings that have no heading follow the last one of the preamble, and are not part of it."""
    roles = [section.role for section in sections]
    end = roles.index(Role.IMPRESSION) if Role.IMPRESSION in roles else len(roles)
    if Role.FINDINGS in roles or not end or not roles[end - 1].states_nothing:
        return sections
    last = sections[end - 1]
    boundaries = [_PARAGRAPH_END]
    # A history often runs over several lines; it ends sooner only where the report would else say nothing.
    if last.role is Role.METHOD or Role.IMPRESSION not in roles:
        boundaries.append(_LINE_END)
    if last.role is Role.METHOD:
        boundaries.append(_SENTENCE_END)
    boundary = next((each for each in boundaries if each.search(text, last.start, last.end)), _PARAGRAPH_END)
    return [*sections[: end - 1], *_cut(text, last, boundary, Role.UNHEADED), *sections[end:]]


def _cut(text: str, section: Section, at: re.Pattern[str], rest: Role | None) -> list[Section]:
    """The section, trimmed. Given `rest`, what follows the first match of `at` has that role."""
    start, end = trim(text, section.start, section.end)
    parts = [(section.role, start, end)]
    if rest and (found := at.search(text, start, end)):
        parts = [(section.role, start, found.end()), (rest, found.end(), end)]
    return [Section(role, *trim(text, start, end)) for role, start, end in parts if text[start:end].strip()]


def _is_heading(match: re.Match[str], name: str) -> bool:
    """Tell "IMPRESSION:" from the same word in prose, as in "stable from the prior exam: ..."."""
    before = match.string[match.start() - 1 : match.start()]
    if before in ("", "\n"):
        return not match["lead"] or bool(match["close"].strip()) or name.isupper()
    if not match["close"].strip():
        return False
    return before in ".。；;!?" or name[0].isupper() or not name.isascii() or len(match["lead"]) > 1


def trim(text: str, start: int, end: int, junk: str | None = None) -> tuple[int, int]:
    """Narrow the span until it neither starts nor ends with junk (by default, white space)."""
    kept = text[start:end].lstrip(junk)
    start = end - len(kept)
    return start, start + len(kept.rstrip(junk))
