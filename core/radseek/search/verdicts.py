"""What a report says of a finding: by stance, by side, and by how many of the words it has."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from radseek.index.arrays import Rows, distinct, is_in
from radseek.index.fulltext import FullText
from radseek.reports.sides import BOTH
from radseek.reports.terms import STANCES, hashed
from radseek.reports.words import units
from radseek.results import Verdict
from radseek.vectors import Vectors

VERDICTS = list(Verdict)
AFFIRMS, DOUBTS, PARTLY, SIMILAR, DENIES, ASKS, OTHER_SIDE, CONTRADICTS = range(len(VERDICTS))
_, _DOUBTED, _NORMAL, _DENIED, _ASKED = STANCES.values()
_ALL, _MOST, _SOME = 0.999, 0.6, 0.3  # of the words, by their rarity
# "No other nodule" and "no large effusion" leave room for one.
_QUALIFIERS = [hashed(name) for name, _ in units("other new additional further large significant")]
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

    def take(self, places: Rows) -> Judgement:
        return Judgement(self.verdicts[places], self.support[places], self.agreement[places], self.statements[places])


def any_of(findings: Sequence[Judgement]) -> Judgement:
    if len(findings) == 1:
        return findings[0]
    best = np.argmin([each.verdicts - each.support for each in findings], 0)
    return Judgement(*(np.choose(best, field) for field in zip(*findings, strict=True)))


def all_of(wanted: Sequence[Judgement], denied: Sequence[Judgement] = ()) -> Judgement:
    # What a query denies need not be denied again, unless it says nothing else.
    leading = wanted or denied
    support = np.mean([each.support for each in leading], 0)
    agreement = np.mean([each.agreement for each in denied], 0) if denied else 0 * support
    verdicts: Rows = np.maximum.reduce([each.verdicts for each in leading])
    verdicts[(verdicts == SIMILAR) & (support >= _SOME)] = PARTLY
    statements = np.choose(np.argmax([each.support for each in leading], 0), [each.statements for each in leading])
    for each in (*wanted, *denied):
        against = each.verdicts >= DENIES
        verdicts[against], statements[against] = each.verdicts[against], each.statements[against]
    return Judgement(verdicts, support, agreement, statements)


class Mentions:
    """Each statement of these reports that has any of the query's terms, once for each side that it names."""

    def __init__(self, wishes: Iterable[Wish], full_text: FullText, reports: Rows) -> None:
        signs = [sign for wish in wishes for each in wish.signs for sign in each]
        self._signs = distinct(np.array(signs + _QUALIFIERS, np.uint32))
        terms, owners = full_text.of(reports)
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
