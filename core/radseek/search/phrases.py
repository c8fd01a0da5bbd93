"""A query of a few words, and what a report says of it: by stance, by side, and by how many of the words it has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from radseek.index.arrays import Mask, Rows, distinct, is_in
from radseek.index.fulltext import FullText
from radseek.reports import Report, Role, Stance
from radseek.reports.abnormal import finding_words
from radseek.reports.sides import BOTH, LEFT, RIGHT
from radseek.reports.terms import STANCES, body_parts, hashed, on_side
from radseek.reports.words import units
from radseek.results import Verdict
from radseek.vectors import Vectors

VERDICTS = list(Verdict)
AFFIRMS, DOUBTS, PARTLY, SIMILAR, DENIES, ASKS, OTHER_SIDE, CONTRADICTS = range(len(VERDICTS))
# More than this is a report. Nothing says all of that, so its vector speaks for it.
_MAX_PARTS, _MAX_CHARACTERS = 4, 200
_AFFIRMED, _DOUBTED, _NORMAL, _DENIED, _ASKED = STANCES.values()
_ALL, _MOST, _SOME = 0.999, 0.6, 0.3  # of the words, by their rarity
_OF_A_FINDING = 2.5
_MAX_JUDGED = 4096  # of the reports that have all the words
# "No other nodule" and "no large effusion" leave room for one.
_QUALIFIERS = [hashed(name) for name, _ in units("other new additional further large significant")]
_EITHER = re.compile(r"\bor\b|或", re.IGNORECASE)
_DENIED_FIRST = re.compile(r"^((?:无(?!回声|痛|名|菌)|不伴|没有).+?)的(.+)$")  # "无钙化的结节" asks for a nodule
_IF_DOUBTED, _IF_NORMAL, _IF_NO_SIDE = 0.7, 0.5, 0.75


class Wish(NamedTuple):
    """One finding that a query asks for, or denies."""

    stance: int
    side: int
    names: list[int]  # a term for each word
    signs: list[list[int]]  # for each word, the terms of which any shows it
    weights: Vectors


class Judgement(NamedTuple):
    """For each report."""

    verdicts: Rows
    support: Vectors  # from 0 to 1: how much it says of what is asked for
    agreement: Vectors  # from -1 to 1: whether it denies what the query denies
    statements: Rows  # the one that decided, or -1

    def take(self, places: Rows) -> "Judgement":
        return Judgement(self.verdicts[places], self.support[places], self.agreement[places], self.statements[places])


@dataclass(frozen=True)
class Phrase:
    full_text: FullText
    wishes: list[Wish]
    either: bool  # whether one of the findings that it asks for is enough

    @classmethod
    def of(cls, query: Report, full_text: FullText) -> Self | None:
        if len(query.text) > _MAX_CHARACTERS or query.read_sections[0].role is Role.FINDINGS:
            return None
        query = Report(_DENIED_FIRST.sub(r"\2，\1", query.text)) if _DENIED_FIRST.match(query.text) else query
        parts = [(part, words) for part in body_parts(query) if (words := units(part.text))]
        wishes = []
        for part, words in parts:
            # Who types "rule out pneumonia" or "possible pneumonia" wants pneumonia.
            stance = query.statements[part.statement].stance
            code = STANCES[stance if stance in (Stance.DENIED, Stance.NORMAL) else Stance.AFFIRMED]
            names, signs = [hashed(name) for name, _ in words], [list(map(hashed, each)) for _, each in words]
            rarity = np.log(2 + len(full_text) / np.array([1 + len(full_text.having(name)) for name in names]))
            # "Effusion" says most of "pleural effusion", and "pleural" little.
            findings = {name for word in finding_words(part.text) for name, _ in units(word)}
            rarity *= [_OF_A_FINDING if name in findings else 1 for name, _ in words]
            sides = (LEFT, RIGHT) if part.side == BOTH else (part.side,)
            wishes += [Wish(code, side, names, signs, (rarity / rarity.sum()).astype(np.float32)) for side in sides]
        either = any(_EITHER.search(each.text) for each in query.statements if each.stance is not Stance.DENIED)
        return cls(full_text, wishes, either) if 0 < len(parts) <= _MAX_PARTS else None

    def find(self, allowed: Mask | None, count: int) -> Iterator[Rows]:
        """So many reports that affirm it. Where there are fewer, also some that have its words, or one of them."""
        wanted = [wish for wish in self.wishes if wish.stance != _DENIED]
        for wishes in [[wish] for wish in wanted] if self.either else [wanted] if wanted else []:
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
        mentions, count = _Mentions(self, reports), len(reports)
        wanted = [mentions.of_wanted(wish) for wish in self.wishes if wish.stance != _DENIED]
        if self.either and wanted:
            best = np.argmin([each.verdicts - each.support for each in wanted], 0)
            wanted = [Judgement(*(np.choose(best, field) for field in zip(*wanted, strict=True)))]
        denied = [mentions.of_denied(wish) for wish in self.wishes if wish.stance == _DENIED]
        agreement = np.mean([each.agreement for each in denied], 0) if denied else np.zeros(count, np.float32)
        # What a query denies need not be denied again, unless it says nothing else.
        leading = wanted or denied
        support = np.mean([each.support for each in leading], 0)
        verdicts = np.max([each.verdicts for each in leading], 0)
        verdicts[(verdicts == SIMILAR) & (support >= _SOME)] = PARTLY
        statements = np.choose(np.argmax([each.support for each in leading], 0), [each.statements for each in leading])
        for each in (*wanted, *denied):
            against = each.verdicts >= DENIES
            verdicts[against], statements[against] = each.verdicts[against], each.statements[against]
        return Judgement(verdicts, support, agreement, np.where(verdicts == SIMILAR, -1, statements))


class _Mentions:
    """Each statement of these reports that has any of the query's terms, once for each side that it names."""

    def __init__(self, phrase: Phrase, reports: Rows) -> None:
        signs = [sign for wish in phrase.wishes for each in wish.signs for sign in each]
        self._signs = distinct(np.array(signs + _QUALIFIERS, np.uint32))
        terms, owners = phrase.full_text.of(reports)
        kept = is_in(terms["term"], self._signs).nonzero()[0]
        terms, self._count = terms[kept], len(reports)
        keys = ((owners[kept] << 16 | terms["statement"]) << 3 | terms["stance"]) << 2 | terms["side"]
        mentions = distinct(keys)
        self._has = np.zeros((len(mentions), len(self._signs)), np.bool_)
        self._has[mentions.searchsorted(keys), self._signs.searchsorted(terms["term"])] = True
        self._owners, self._statements = mentions >> 21, mentions >> 5 & 0xFFFF
        self._stances, self._sides = mentions >> 2 & 7, mentions & 3

    def of_wanted(self, wish: Wish) -> Judgement:
        cover, stances = self._cover(wish), self._stances
        same, unsided = (self._sides & wish.side > 0) | (not wish.side), self._sides == 0
        stated = (stances <= _DOUBTED) | (stances == wish.stance)
        # "The catheter is intact" has a catheter; "the heart is normal" has no part of an enlarged heart.
        firmness = np.where(stated, np.where(stances == _DOUBTED, _IF_DOUBTED, 1), _IF_NORMAL * (stances == _NORMAL))
        firmness *= stated | (cover > _ALL)
        fit = np.where(same, 1, _IF_NO_SIDE * unsided)
        support, statements = self._best(cover**2 * firmness * fit)
        doubted = self._best(cover * same * (stances == _DOUBTED))[0] > _ALL
        verdicts = np.where(support > _ALL, AFFIRMS, np.where(doubted, DOUBTS, SIMILAR))
        on_this_side, at_all = (self._best(cover * (firmness > 0) * each)[0] for each in (same, fit > 0))
        qualifiers = self._signs.searchsorted([each for each in _QUALIFIERS if each not in wish.names])
        qualified = self._has[:, qualifiers].any(1) | ((self._sides % BOTH > 0) & (not wish.side))
        denials = (stances == _DENIED) & (fit > 0) & (~qualified | (at_all[self._owners] < _SOME))
        for verdict, mentions, unless in (
            (ASKS, (stances == _ASKED) & (fit > 0), at_all),
            (DENIES, denials, at_all),
            (OTHER_SIDE, stated & (fit == 0), on_this_side),
        ):
            against, where = self._best(cover * mentions)
            holds = (against >= _MOST) & (against > unless)
            verdicts[holds], statements[holds] = verdict, where[holds]
        return Judgement(verdicts, support, 0 * support, statements)

    def of_denied(self, wish: Wish) -> Judgement:
        cover = self._cover(wish) ** 2 * ((self._sides & wish.side > 0) | (self._sides == 0) | (not wish.side))
        (denies, denial), (has, claim) = (
            self._best(cover * each) for each in (self._stances == _DENIED, self._stances <= _DOUBTED)
        )
        against = (has >= _MOST**2) & ((has > denies) | (has > _ALL))
        verdicts = np.where(against, CONTRADICTS, np.where((denies > _ALL) & (has < _SOME), AFFIRMS, SIMILAR))
        return Judgement(verdicts, (denies - has).clip(min=0), denies - has, np.where(against, claim, denial))

    def _cover(self, wish: Wish) -> Vectors:
        """How much of the wish's words each mention has."""
        shown = [self._has[:, self._signs.searchsorted(each)].any(1) for each in wish.signs]
        cover: Vectors = np.vecdot(np.stack(shown, 1), wish.weights)
        return cover

    def _best(self, values: Vectors) -> tuple[Vectors, Rows]:
        """For each report the highest value, and its statement: of equal ones the last, which is the impression's."""
        best = np.zeros(self._count, np.int64)
        np.maximum.at(best, self._owners, np.rint(values * 2**14).astype(np.int64) << 16 | self._statements)
        return np.divide(best >> 16, 2**14, dtype=np.float32), best & 0xFFFF
