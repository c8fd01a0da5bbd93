"""A report's words and phrases as hashed terms. A model holds these numbers, and no word."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from radseek.reports import Report
from radseek.vectors import Vectors, normalise

_TOKEN = re.compile(r"[一-鿿]|\d+|[^\W\d_一-鿿]+")
_TOKEN_OR_MARK = re.compile(rf"{_TOKEN.pattern}|[^\w\s]")
_CHINESE = re.compile(r"[一-鿿]")
_NUMBER = re.compile(r"(?P<decade>(?<![\d./])\d)\d(?=[\s-]*(?:y|岁))|\d+", re.IGNORECASE)
# Findings have terms of their own, so that "no effusion" does not pull towards "effusion".
_FINDINGS_WEIGHT = 0.8
_STEM = 6

Terms = list[tuple[Counter[int], float]]  # groups of counted terms, each with its weight


def body_terms(report: Report) -> Terms:
    whole = Counter(_hash("body", term) for term in _terms(report.body, _TOKEN_OR_MARK))
    # A statement that denies or calls normal, in words that training never saw, still says that much.
    whole.update({_hash("stance", each.stance) for each in report.statements})
    findings = Counter(_hash("finding", term) for text in report.findings for term in _terms(text))
    return [(whole, 1), (findings, _FINDINGS_WEIGHT)]


def history_terms(report: Report) -> Terms:
    """Of the numbers, which may be dates or ids, only the decade of an age is read."""
    text = _NUMBER.sub(lambda number: f"{number['decade']}0" if number["decade"] else " ", report.history)
    return [(Counter(_hash("history", term) for term in _terms(text)), 1)]


def stems(findings: Iterable[str]) -> Terms:
    """The beginnings of their words, so that "calcified" meets "calcification"."""
    return [(Counter({_hash("stem", word[:_STEM]) for text in findings for word in _words(text)}), 1)]


def hashed_words(text: str, buckets: int) -> list[int]:
    """From 1; 0 is left for padding."""
    return [1 + _hash("word", token) % (buckets - 1) for token in _tokens(text, _TOKEN_OR_MARK)]


def _tokens(text: str, pattern: re.Pattern[str] = _TOKEN) -> list[str]:
    return pattern.findall(unicodedata.normalize("NFKC", text).casefold())


def _terms(text: str, pattern: re.Pattern[str] = _TOKEN) -> Iterator[str]:
    """Words and pairs of words; for Chinese, runs of one to three characters."""
    tokens = _tokens(text, pattern)
    yield from tokens
    yield from map(" ".join, pairwise(tokens))
    if _CHINESE.search(text):
        yield from map(" ".join, zip(tokens, tokens[1:], tokens[2:], strict=False))


def _words(text: str) -> list[str]:
    """What carries a meaning: a word, or in Chinese a pair of characters."""
    tokens = _tokens(text)
    pairs = [" ".join(pair) for pair in pairwise(tokens) if all(map(_CHINESE.match, pair))]
    return pairs + [token for token in tokens if not token.isdigit() and not _CHINESE.match(token)]


def _hash(kind: str, term: str) -> int:
    return zlib.crc32(f"{kind} {term}".encode())


@dataclass(frozen=True)
class Lexicon:
    terms: NDArray[np.uint32]  # ascending
    rarity: Vectors  # inverse document frequency

    def weigh(self, terms: Terms) -> tuple[NDArray[np.intp], Vectors]:
        """TF-IDF of the terms that are known: their rows, and their weights."""
        rows, weights = [], []
        for counts, share in terms:
            places, known = self._find(list(counts))
            values = (1 + np.log(np.fromiter(counts.values(), np.float32)[known])) * self.rarity[places[known]]
            rows.append(places[known])
            weights.append(share * normalise(values))
        return np.concatenate(rows), np.concatenate(weights)

    def novelty(self, report: Report) -> float:
        """From 0 to 1: how much of the findings is in words that no training report affirmed."""
        places, known = self._find([_hash("finding", word) for text in report.findings for word in _words(text)])
        weights = np.where(known, self.rarity[places], self.rarity.max()) ** 2
        return float(weights[~known].sum() / weights.sum()) if len(weights) else 0.0

    def _find(self, hashes: list[int]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        wanted = np.array(hashes, np.uint32)
        if not len(self.terms):
            return np.zeros(len(wanted), np.intp), np.zeros(len(wanted), np.bool_)
        places = np.minimum(np.searchsorted(self.terms, wanted), len(self.terms) - 1)
        return places, self.terms[places] == wanted
