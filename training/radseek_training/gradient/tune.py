"""Write a model whose towers gradients have trained: both of them, or an image tower beside a closed form."""

import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import BaseModel

from radseek.errors import InputError
from radseek.images.framing import MAX_VIEWS, Framing
from radseek.images.picture import Pixels
from radseek.model import Model
from radseek.model.fitted import FittedSpace
from radseek.progress import unobserved
from radseek.reports import Report
from radseek.vectors import Vectors, normalise
from radseek_training import processes
from radseek_training.gradient.examples import Examples, cache_pictures
from radseek_training.gradient.loop import Epoch, History, run_epochs
from radseek_training.gradient.sampling import thin_normals
from radseek_training.gradient.setup import Networks, framing_for, make_networks
from radseek_training.gradient.trainer import Trainer
from radseek_training.gradient.validation import Standing, standing, standing_of_model
from radseek_training.pairs import MIN_PAIRS, TrainingSet, check_enough, squares
from radseek_training.recipe import Loop, Recipe

log = logging.getLogger("radseek.training")
_MIN_VALIDATION = 20


class Tuned(BaseModel, frozen=True):
    studies: int
    pictures: int
    best_epoch: int
    history: History


@dataclass(frozen=True)
class _Run:
    """What every process needs to take the same steps."""

    recipe: Recipe
    loop: Loop
    base: Path | None
    examples: Examples
    seed: int
    work: Path

    def begin(self, base: Model | None, folder: Path) -> tuple[Networks, list[Trainer]]:
        if base:
            base.copy_to(folder)
        made = make_networks(self.recipe, base, self.examples, self.seed, folder)
        return made, [Trainer(each, made.text_width, self.examples, self.recipe, self.loop) for each in made.members]


def follow_leader() -> None:
    """All that a process does which is not the leader: its part of each step."""
    log.setLevel(logging.ERROR)
    run: _Run | None = processes.from_leader(None)
    assert run
    if not run.work.exists():
        raise InputError(f"This machine lacks {run.work}. Name an --out that all the machines share.")
    with TemporaryDirectory() as folder:
        _, trainers = run.begin(Model(run.base) if run.base else None, Path(folder))
        run_epochs(trainers, lambda: None, History(), run.seed, run.work, unobserved)


def tune(
    data: TrainingSet, held_out: TrainingSet, recipe: Recipe, loop: Loop, base: Model | None, folder: Path, work: Path
) -> Tuned:
    """`work` keeps what lets a killed run go on."""
    data, framing = data.first(loop.max_studies), framing_for(recipe, base)
    examples, val = (_examples(each, framing, work / name) for each, name in ((data, "train"), (held_out, "val")))
    check_enough([data.studies[place] for place in examples.places], "a readable image")
    _check_switches(recipe, examples)
    run = processes.from_leader(_Run(recipe, loop, base.folder if base else None, examples, data.seed, work))
    networks, trainers = run.begin(base, folder)
    fitted, measured = base.space if base and isinstance(base.space, FittedSpace) else None, len(val) >= _MIN_VALIDATION
    frozen = _encode(fitted.frozen_pictures, val) if fitted and measured else None

    def blend(tuned: Vectors) -> Vectors:
        return fitted.blend(frozen, tuned, loop.tuned_share) if fitted and frozen is not None else tuned

    def validate() -> Standing | None:
        return standing(trainers, val, blend, fitted.finish if fitted else normalise) if measured else None

    history = History()
    if base and measured:
        seen = val if base.framing == framing else _examples(held_out, base.framing, work / "earlier val")
        pictures = _encode(base.encode_pictures, seen) if frozen is None or base.config.tuned_share else frozen
        start = standing_of_model(base, pictures, seen)
        history.epochs.append(Epoch(number=0, loss=None, temperature=loop.temperature, validation=start))
        log.info("Before the first epoch, on val: %s.", start)
    history = run_epochs(trainers, validate, history, data.seed, work, data.observer)
    if best := history.kept(loop.keep).number:
        networks.write(folder, loop.tuned_share)
    else:
        log.warning("No epoch ranked the val split better than the model did before the first, so that one is kept.")
    return Tuned(studies=len(examples), pictures=int(examples.counts.sum()), best_epoch=best, history=history)


def _check_switches(recipe: Recipe, examples: Examples) -> None:
    """Refuse those that these studies leave nothing to work on."""
    if recipe.targets.study_impression and not any(Report(text).impression for text in examples.texts):
        raise InputError("targets.study_impression cannot be honoured: no training report has an impression heading.")
    for switch, least in (("temporal", MAX_VIEWS + 1), ("attended", 2)):
        if getattr(recipe.series, switch) and examples.counts.max() < least:
            raise InputError(f"series.{switch} cannot be honoured: no training study has {least} pictures.")
    if recipe.sampling.normal_ratio:
        kept = len(thin_normals(examples.abnormal, recipe.sampling.normal_ratio, np.random.default_rng(0)))
        if kept < MIN_PAIRS:
            raise InputError(
                f"sampling.normal_ratio cannot be honoured: {examples.abnormal.sum()} of the reports read as abnormal, "
                f"which leaves {kept} studies for an epoch."
            )
        log.info("An epoch takes %s of the %s studies.", f"{kept:,}", f"{len(examples):,}")


def _examples(data: TrainingSet, framing: Framing, cache: Path) -> Examples:
    least, free = len(data.studies) * framing.side**2, shutil.disk_usage(cache.parent).free  # one grey picture each
    if least > free and not cache.exists():
        raise InputError(
            f"The decoded pictures need {least / 1e9:.1f} GB or more, and the disk of {cache.parent} has "
            f"{free / 1e9:.1f}. Name an --out on another disk, or lower loop.max_studies."
        )
    cache_pictures(squares(data.studies, framing, data.skipped, f"Decoding {cache.name} images", data.observer), cache)
    return Examples.read(cache, framing.side, data.texts, [study.patient_id for study in data.studies], data.observer)


def _encode(encode: Callable[[Sequence[Pixels]], Vectors], examples: Examples) -> Vectors:
    return np.concatenate([encode(list(examples.pictures(study).numpy())) for study in range(len(examples))])
