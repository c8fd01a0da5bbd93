"""Plot a gradient run's curves, as a page of their own or in an evaluation's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from radseek_training.gradient.loop import History

_POINTS = 200


@dataclass(frozen=True)
class Plot:
    title: str
    across: str
    ends: tuple[str, str, str, str]  # left, right, bottom, top
    lines: list[str]  # the points of SVG lines in a square of 100


def curves_page(history: History, kept: int) -> str:
    return render("curves.html", plots=plots(history), best=kept)


def plots(history: History) -> list[Plot]:
    stretches = np.array_split(np.arange(len(history.losses)), min(_POINTS, len(history.losses)))
    losses = [float(np.mean([history.losses[step] for step in each])) for each in stretches]
    found = [_plot("Training loss", "step", [int(each[-1]) + 1 for each in stretches], losses)]
    if ranked := {each.number: each.validation for each in history.epochs if each.validation}:
        recalls = ([each.study_to_text for each in ranked.values()], [each.text_to_image for each in ranked.values()])
        found += [
            _plot("R@10 on val (dashed: text to image)", "epoch", list(ranked), *recalls),
            _plot("Typical rank on val", "epoch", list(ranked), [each.typical_rank for each in ranked.values()]),
        ]
    return found


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader(__package__)
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return pages.get_template(template).render(**values)


def _plot(title: str, across: str, places: Sequence[int], *series: Sequence[float]) -> Plot:
    low, high = float(np.min(series)), float(np.max(series))
    xs = np.interp(places, (places[0], places[-1]), (0, 100))
    lines = [
        " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, np.interp(values, (low, high), (100, 0)), strict=True))
        for values in series
    ]
    return Plot(title, across, (str(places[0]), str(places[-1]), f"{low:.3g}", f"{high:.3g}"), lines)
