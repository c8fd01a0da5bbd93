"""What one step trains on."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from radseek.reports import Report
from radseek_training import processes
from radseek_training.evaluation.metrics import Numbers
from radseek_training.gradient.augment import augment
from radseek_training.gradient.examples import Examples
from radseek_training.recipe import Loop


@dataclass(frozen=True)
class Chunk:
    """As many studies as pass through the towers at once."""

    pictures: Tensor  # study by study, in their order
    counts: list[int]
    single: Tensor  # for each study, one of its rows in `pictures`
    texts: dict[str, list[Report]]  # by grain


@dataclass(frozen=True)
class Batch:
    studies: Numbers
    chunks: list[Chunk | None]  # None where another process has it
    owners: Tensor  # each picture's place among the studies
    right: dict[str, Tensor]  # by grain: whether the text of a column is true of the images of a row


def make_batch(
    examples: Examples, studies: Numbers, loop: Loop, grains: set[str], rng: Generator, device: torch.device
) -> Batch:
    reports = [Report(examples.texts[study]) for study in studies]
    texts = {grain: [_part(report, grain, rng) for report in reports] for grain in sorted({"report", *grains})}
    shown = [np.sort(rng.permutation(examples.counts[study])[: loop.pictures]) for study in studies]
    counts = np.array([len(each) for each in shown])
    single, seed = rng.integers(counts), rng.integers(2**62)

    def chunk(rows: slice) -> Chunk:
        torch.manual_seed(seed + rows.start)
        pictures = torch.cat(list(map(examples.pictures, studies[rows], shown[rows], strict=True)))
        return Chunk(
            augment(pictures.to(device), loop.augmentation),
            counts[rows].tolist(),
            torch.from_numpy(np.cumsum(counts[rows]) - counts[rows] + single[rows]).to(device),
            {grain: each[rows] for grain, each in texts.items()},
        )

    chunks = [
        chunk(slice(start, start + loop.batch)) if place % processes.count() == processes.rank() else None
        for place, start in enumerate(range(0, len(studies), loop.batch))
    ]
    paired = same_pair(examples, studies, studies)
    right = {grain: paired | _stated(reports, each) if grain != "report" else paired for grain, each in texts.items()}
    owners = torch.from_numpy(np.repeat(np.arange(len(studies)), counts))
    return Batch(studies, chunks, owners.to(device), {grain: each.to(device) for grain, each in right.items()})


def same_pair(examples: Examples, rows: Numbers, columns: Numbers) -> Tensor:
    """Studies with an identical report, or the same images, are never each other's negatives."""
    reports, images = examples.reports, examples.images
    return torch.from_numpy((reports[rows, None] == reports[columns]) | (images[rows, None] == images[columns]))


def _part(report: Report, grain: str, rng: Generator) -> Report:
    if grain == "impression" and report.impression:
        return Report(report.impression)
    if grain == "sentence":  # one that finds something, where there is any
        choices = report.findings or [each.text for each in report.statements]
        return Report(choices[rng.integers(len(choices))])
    return report


def _stated(reports: list[Report], parts: list[Report]) -> Tensor:
    """By whole statements: "effusion" is within the text of "no effusion" too."""
    said, asked = ([{each.text.casefold() for each in one.statements} for one in many] for many in (reports, parts))
    return torch.tensor([[part <= whole for part in asked] for whole in said])
