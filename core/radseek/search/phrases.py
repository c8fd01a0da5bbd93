"""A query of a few words: the findings that it names, and the reports that speak of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, product
from typing import Self

import numpy as np

from radseek.index.arrays import Rows
from radseek.index.fulltext import FullText
from radseek.index.selection import Selection
from radseek.reports import Report, Role, Stance
from radseek.reports.abnormal import finding_words
from radseek.reports.sides import BOTH, LEFT, RIGHT, Part
from radseek.reports.terms import STANCES, body_parts, hashed, on_side
from radseek.reports.words import units
from radseek.search.verdicts import AFFIRMS, DENIES, SIMILAR, Judgement, Mentions, Wish, all_of, any_of

# More than this is a report. Nothing says all of that, so its vector speaks for it.
_MAX_PARTS, _MAX_CHARACTERS = 4, 200
_OF_A_FINDING = 2.5
_MAX_JUDGED = 4096  # of the reports that have all the words
_EITHER = re.compile(r"\bor\b|或", re.IGNORECASE)
_EITHER_SIDE = re.compile(r"\b(?:left|right)\s+or\s+(?:left|right)\b|[左右]侧?或者?[左右]侧?", re.IGNORECASE)
_DENIED_FIRST = re.compile(r"^((?:无(?!回声|痛|名|菌)|不伴|没有).+?)的(.+)$")  # "无钙化的结节" asks for a nodule
Finding = list[Wish]  # one, or one for each side


@dataclass(frozen=True)
class Phrase:
    full_text: FullText
    wanted: list[list[Finding]]  # one of each list must be there
    denied: list[Wish]

    @classmethod
    def of(cls, query: Report, full_text: FullText) -> Self | None:
        if len(query.text) > _MAX_CHARACTERS or query.read_sections[0].role is Role.FINDINGS:
            return None
        text = _DENIED_FIRST.sub(r"\2，\1", _EITHER_SIDE.sub("", query.text))
        query = Report(text) if text != query.text and any(map(str.isalnum, text)) else query
        if not 0 < len(parts := [part for part in body_parts(query) if units(part.text)]) <= _MAX_PARTS:
            return None
        wanted, denied, either = list[list[Finding]](), list[Wish](), False
        for part, joint in reversed(list(_with_joints(query, parts))):
            stance = query.statements[part.statement].stance
            finding = _finding(part, stance, full_text)
            if stance is Stance.DENIED:
                denied, either = finding + denied, False
                continue
            # The commas of "a, b or c" say "or" too.
            either = bool(wanted and _EITHER.search(joint)) or (either and joint.strip() in ("，", "、", ","))
            wanted = [[finding, *wanted[0]], *wanted[1:]] if either else [[finding], *wanted]
        return cls(full_text, wanted, denied)

    def find(self, allowed: Selection | None, count: int) -> Iterator[Rows]:
        """So many reports that affirm it. Where there are fewer, also some that have its words, or one of them."""
        for findings in product(*self.wanted) if self.wanted else []:
            wishes = list(chain(*findings))
            names = {name for wish in wishes for name in wish.names}
            missing, room, judged = count, count, 0
            sided = {on_side(name, wish.side) for wish in wishes for name in wish.names}
            for rows in self.full_text.having_all(list(sided), allowed, count):
                verdicts = self.judge(rows := rows.astype(np.int64)).verdicts
                yield (affirming := rows[verdicts == AFFIRMS][:missing])
                yield (others := rows[(verdicts > AFFIRMS) & (verdicts < DENIES)][:room])
                missing, room, judged = missing - len(affirming), room - len(others), judged + len(rows)
                if not missing or judged > _MAX_JUDGED + 4 * count:
                    break
            rarest = sorted(names, key=lambda name: (len(self.full_text.having(name)), name))[:_MAX_PARTS]
            for some in [list(names), *([name] for name in rarest)] if missing else []:
                yield from islice(
                    (rows[:count] for rows in self.full_text.having_all(some, allowed, count) if len(rows)), 1
                )

    def judge(self, reports: Rows) -> Judgement:
        mentions = Mentions(chain(*chain(*self.wanted), self.denied), self.full_text, reports)

        def of_finding(finding: Finding) -> Judgement:
            sides = list(map(mentions.of_wanted, finding))
            return all_of(sides) if len(sides) > 1 else sides[0]

        wanted = [any_of(list(map(of_finding, each))) for each in self.wanted]
        judged = all_of(wanted, list(map(mentions.of_denied, self.denied)))
        return judged._replace(statements=np.where(judged.verdicts == SIMILAR, -1, judged.statements))


def _with_joints(query: Report, parts: list[Part]) -> Iterator[tuple[Part, str]]:
    """Each, with the text between it and the next."""
    starts, place = [], 0
    for part in parts:
        starts.append(place := query.readable.index(part.text, max(place, query.statements[part.statement].start)))
        place += len(part.text)
    for part, start, following in zip(parts, starts, [*starts[1:], 0], strict=True):
        yield part, query.readable[start + len(part.text) : following]


def _finding(part: Part, stance: Stance, full_text: FullText) -> Finding:
    # Who types "rule out pneumonia" or "possible pneumonia" wants pneumonia.
    code, words = STANCES[stance if stance in (Stance.DENIED, Stance.NORMAL) else Stance.AFFIRMED], units(part.text)
    names, signs = [hashed(name) for name, _ in words], [list(map(hashed, each)) for _, each in words]
    rarity = np.log(2 + len(full_text) / np.array([1 + len(full_text.having(name)) for name in names]))
    # "Effusion" says most of "pleural effusion", and "pleural" little.
    findings = {name for word in finding_words(part.text) for name, _ in units(word)}
    rarity *= [_OF_A_FINDING if name in findings else 1 for name, _ in words]
    sides = (LEFT, RIGHT) if part.side == BOTH else (part.side,)
    return [Wish(code, side, names, signs, (rarity / rarity.sum()).astype(np.float32)) for side in sides]
