"""Train and measure several recipes or switches, each over several seeds."""

import multiprocessing
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

from pydantic import BaseModel

from radseek import terminal
from radseek.corpus import Corpus, Skipped
from radseek.digest import digest
from radseek.durable import replace_text
from radseek.errors import RadseekError
from radseek_training.evaluation.results import Evaluation
from radseek_training.recipe import Recipe
from radseek_training.recipe_files import read_recipe

_HEADINGS = ("image to text", "study to text", "text to image", "outranked", "minutes", "peak GB")


@dataclass(frozen=True)
class Variant:
    name: str
    recipe: Recipe


class Trial(BaseModel, frozen=True):
    variant: str
    seed: int
    seconds: float  # of training alone
    peak_bytes: int  # of the training process; on a GPU, of that
    figures: Evaluation


def variants(recipes: Sequence[str], switches: Sequence[str], changes: Sequence[str]) -> list[Variant]:
    """Each recipe, then each with one change. A change is one or more switches, with `;` between them."""
    return [
        Variant(change if change and len(recipes) == 1 else f"{name} {change}".strip(), recipe)
        for name in recipes
        for change in ("", *changes)
        for recipe in [read_recipe(name, [*switches, *filter(str.strip, change.split(";"))])]
    ]


def run_trials(corpus: Corpus, chosen: Sequence[Variant], seeds: int, split: str, folder: Path) -> Iterator[Trial]:
    """`folder` keeps each result, so that a second run does only what is left."""
    folder.mkdir(parents=True, exist_ok=True)
    studies = corpus.read(Skipped(), ("train", "val", split))
    data = digest(*(study.version() for study in studies))
    for seed in range(seeds):
        for variant in chosen:
            record = folder / f"{digest(data, split, variant.recipe.model_dump_json())[:16]}-{seed}.json"
            if not record.exists():
                # A process of its own has a peak of its own.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    try:
                        trial = process.submit(_trial, corpus, variant, seed, split, record.with_suffix("")).result()
                    except BrokenProcessPool as error:
                        raise RadseekError(f"The trial of {variant.name} was killed; it may lack memory.") from error
                replace_text(record, trial.model_dump_json())
            yield Trial.model_validate_json(record.read_bytes()).model_copy(update={"variant": variant.name})


def show_trials(trials: Sequence[Trial]) -> str:
    """A Markdown table: the mean over the seeds, with the standard deviation."""
    rows = [["", *_HEADINGS], ["---"] * (1 + len(_HEADINGS))]
    for name in dict.fromkeys(trial.variant for trial in trials):
        *recalls, minutes, peaks = zip(*(_figures(trial) for trial in trials if trial.variant == name), strict=True)
        spread = [f"{mean(each):.1f}" + (f" ± {stdev(each):.1f}" if len(each) > 1 else "") for each in recalls]
        rows.append([f"`{name}`", *spread, f"{mean(minutes):.1f}", f"{max(peaks):.1f}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _figures(trial: Trial) -> list[float]:
    ways = [way.model for _, way in trial.figures.directions()]
    outranked = mean(way.outranked for way in ways)
    return [*(way.recall_at_10 for way in ways), outranked, trial.seconds / 60, trial.peak_bytes / 1e9]


def _trial(corpus: Corpus, variant: Variant, seed: int, split: str, out: Path) -> Trial:
    import torch

    from radseek.model import Model
    from radseek_training.evaluation.evaluate import evaluate
    from radseek_training.train import train

    terminal.log_to_stderr()
    began = time.monotonic()
    recipe = variant.recipe
    if recipe.loop and split == "val":  # choosing an epoch there would flatter it
        recipe = recipe.model_copy(update={"loop": recipe.loop.model_copy(update={"keep": "last"})})
    train(corpus, out, recipe, Skipped(), seed)
    seconds, peak = time.monotonic() - began, torch.cuda.max_memory_allocated() or _peak_memory()
    figures = evaluate(corpus, Model(out), split, Skipped()).figures
    shutil.rmtree(out)
    return Trial(variant=variant.name, seed=seed, seconds=seconds, peak_bytes=peak, figures=figures)


def _peak_memory() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
