"""An evaluation as one self-contained HTML page, with example queries."""

import base64
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from radseek.errors import InputError
from radseek.images.render import render
from radseek.images.series import key_files
from radseek_training.card import read_card
from radseek_training.evaluation import curves, text
from radseek_training.evaluation.evaluate import Outcome
from radseek_training.evaluation.metrics import Numbers, Ranks, best

_EXAMPLES = 4
_HITS = 3
_LONGEST_K = 100


@dataclass(frozen=True)
class _Case:
    picture: str  # a data URL
    report: str
    right: bool


def evaluation_page(outcome: Outcome, model: Path) -> str:
    pool, ranks, pairs = outcome.pool, outcome.ranks, outcome.pairs

    @cache
    def picture(study: int) -> str:
        for file in key_files(pairs.studies[study].images):
            try:
                return "data:image/jpeg;base64," + base64.b64encode(render(file.read(), 128)[0].thumbnail()).decode()
            except InputError:
                continue
        return ""

    def cases(query: int, hits: Numbers) -> list[_Case]:
        shown = (query, *hits.tolist())
        return [_Case(picture(s), pairs.reports[s].body, pool.reports[s] == pool.reports[query]) for s in shown]

    sections, distinct = {}, np.unique(pool.reports, return_index=True)[1]
    for name, ranked, queries, candidates, studies in (
        ("Study to text", ranks.study_to_text, pool.images, pool.texts[distinct], distinct),
        ("Text to image", ranks.text_to_image, pool.queries, pool.images, np.arange(len(pairs))),
    ):
        for kind, chosen in _choose(ranked).items():
            hits = studies[best(queries[chosen] @ candidates.T, _HITS)]
            sections[f"{name}: {kind}"] = [
                (int(ranked.first[query]), ranked.pool, cases(query, top))
                for query, top in zip(chosen.tolist(), hits, strict=True)
            ]
    card = read_card(model)
    return curves.render(
        "evaluation.html",
        figures=outcome.figures,
        headings=text.HEADINGS,
        cells=text.cells,
        curves={name.replace("_", " "): _curves(each) for name, each in vars(ranks).items()},
        plots=curves.plots(card.gradients.history) if card and card.gradients else [],
        sections=sections,
    )


def _choose(ranks: Ranks) -> dict[str, Numbers]:
    """A fair sample, not the best cases; and the worst."""
    count = min(_EXAMPLES, len(ranks.first))
    sample = np.random.default_rng(0).choice(len(ranks.first), count, replace=False)
    return {"queries taken at random": sample, "the worst failures": np.argsort(-ranks.first)[:count]}


def _curves(ranks: Ranks) -> list[str]:
    """Recall against k, of the model and of chance, as the points of SVG lines in a square of 100."""
    found = np.bincount(ranks.first - 1, minlength=ranks.pool) / len(ranks.first)
    recalls = (np.cumsum(shares[:_LONGEST_K]) for shares in (found, ranks.by_chance()))
    return [" ".join(f"{k},{100 - 100 * recall:.1f}" for k, recall in enumerate(curve, 1)) for curve in recalls]
