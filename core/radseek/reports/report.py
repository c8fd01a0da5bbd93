"""A report, parsed once for everything that reads it."""

import re
from dataclasses import dataclass
from functools import cached_property

from radseek.errors import InputError
from radseek.reports.identifiers import blank_identifiers
from radseek.reports.sections import Role, Section, find_sections
from radseek.reports.statements import Stance, Statement, find_sentences, find_statements

# A model stores this number. Raise it when the same report would be read differently.
TEXT_RULE = 1
MAX_CHARACTERS = 100_000
_SURROGATE = re.compile("[\ud800-\udfff]")  # what Python makes of bytes that it could not decode


@dataclass(frozen=True, slots=True)
class Sentence:
    start: int
    end: int
    role: Role
    statements: tuple[Statement, ...]


@dataclass(frozen=True)
class Report:
    """The text of a report or of a query. Every offset points into `text`."""

    text: str

    def __post_init__(self) -> None:
        if len(self.text) > MAX_CHARACTERS:
            raise InputError(f"The text has {len(self.text):,} characters; the limit is {MAX_CHARACTERS:,}.")
        if not any(map(str.isalnum, self.text)):
            raise InputError("The text is blank. Give a report, or a few words that describe a finding.")
        if _SURROGATE.search(self.text):
            raise InputError(
                "The text is not valid UTF-8. Check the encoding of the terminal or file that it came from."
            )

    @cached_property
    def readable(self) -> str:
        """The text, with spaces for ids, dates and signatures: a model would match them with marks in the pictures."""
        blanked = blank_identifiers(self.text)
        return blanked if any(map(str.isalnum, blanked)) else self.text

    @cached_property
    def sections(self) -> list[Section]:
        worded = [s for s in find_sections(self.text) if any(map(str.isalnum, self.readable[s.start : s.end]))]
        return worded or [Section(Role.UNHEADED, 0, len(self.text))]

    @cached_property
    def read_sections(self) -> list[Section]:
        """What a text tower reads: findings and impression where there are any, else the whole text."""
        roles = {section.role for section in self.sections}
        if not roles & {Role.FINDINGS, Role.IMPRESSION}:
            return self.sections
        # Where only the impression has a heading, the text above it is the findings.
        unread = Role.UNHEADED if Role.FINDINGS in roles else None
        return [each for each in self.sections if not each.role.states_nothing and each.role is not unread]

    @cached_property
    def body(self) -> str:
        """The text that is read, never empty. Reports with the same body count as identical."""
        if any(section.role.states_nothing for section in self.read_sections):
            return " ".join(self.readable.split())  # with its headings: "HISTORY: cancer" is not the finding "cancer"
        return "\n".join(" ".join(self.readable[s.start : s.end].split()) for s in self.read_sections)

    @property
    def history(self) -> str:
        """Why the study was made; it may be empty."""
        return self._under(Role.HISTORY)

    @property
    def impression(self) -> str:
        """It may be empty."""
        return self._under(Role.IMPRESSION)

    @cached_property
    def sentences(self) -> list[Sentence]:
        return [
            Sentence(start, end, section.role, self._statements(section, start, end))
            for section in self.sections
            for start, end in find_sentences(self.readable, section.start, section.end)
        ]

    @cached_property
    def body_sentences(self) -> list[Sentence]:
        """Never empty."""
        roles = {section.role for section in self.read_sections}
        found = [sentence for sentence in self.sentences if sentence.role in roles and sentence.statements]
        return found or [Sentence(0, len(self.text), Role.UNHEADED, (Statement(self.readable, 0, Stance.CONTEXT),))]

    @cached_property
    def statements(self) -> list[Statement]:
        """The statements of the body."""
        return [each for sentence in self.body_sentences for each in sentence.statements]

    @cached_property
    def findings(self) -> list[str]:
        """The distinct statements of the body that affirm or suspect something."""
        return list(dict.fromkeys(s.text for s in self.statements if s.stance in (Stance.AFFIRMED, Stance.DOUBTED)))

    def _under(self, role: Role) -> str:
        return "\n".join(self.readable[each.start : each.end] for each in self.sections if each.role is role)

    def _statements(self, section: Section, start: int, end: int) -> tuple[Statement, ...]:
        if section.role.states_nothing:
            return (Statement(self.readable[start:end], start, Stance.CONTEXT),)
        return tuple(find_statements(self.readable, start, end))
