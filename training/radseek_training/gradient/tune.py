"""Write a model whose towers gradients have trained: both of them, or an image tower beside a closed form."""

import logging
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from radseek.errors import InputError
from radseek.images.framing import Framing
from radseek.model import Model
from radseek.model.fitted import FittedSpace
from radseek.reports import Report
from radseek.vectors import Vectors, normalise
from radseek_training.gradient.examples import Examples, cache_pictures
from radseek_training.gradient.loop import Epoch, History, run_epochs
from radseek_training.gradient.setup import framing_for, make_networks
from radseek_training.gradient.trainer import Trainer
from radseek_training.gradient.validation import Standing, standing
from radseek_training.pairs import TrainingSet, check_enough, squares
from radseek_training.recipe import Loop, Recipe

log = logging.getLogger("radseek.training")
_MIN_VALIDATION = 20


class Tuned(BaseModel, frozen=True):
    studies: int
    pictures: int
    best_epoch: int
    history: History


def tune(
    data: TrainingSet, held_out: TrainingSet, recipe: Recipe, loop: Loop, base: Model | None, folder: Path, work: Path
) -> Tuned:
    """`work` keeps what lets a killed run go on."""
    data, framing = data.first(loop.max_studies), framing_for(recipe, base)
    examples, val = (_examples(each, framing, work / name) for each, name in ((data, "train"), (held_out, "val")))
    check_enough([data.studies[place] for place in examples.places], "a readable image")
    if base:
        base.copy_to(folder)
    networks = make_networks(recipe, base, examples, data.seed, folder)
    trainer = Trainer(networks.encoders, networks.text_width, examples, recipe, loop)
    fitted = base.space if base and isinstance(base.space, FittedSpace) else None
    frozen = _frozen_vectors(base, fitted, val) if base and fitted and len(val) else None

    def validate(share: float = loop.tuned_share) -> Standing | None:
        def blend(tuned: Vectors) -> Vectors:
            return tuned if frozen is None else frozen + share * (tuned - frozen)

        finish = fitted.finish if fitted else normalise
        return standing(trainer, val, blend, finish) if len(val) >= _MIN_VALIDATION else None

    history = History()
    if base:
        start = validate(base.config.tuned_share)
        history.epochs.append(Epoch(number=0, loss=None, temperature=loop.temperature, validation=start))
        if start:
            log.info("Before the first epoch, on val: %s.", start)
    history = run_epochs(trainer, validate, history, data.seed, work, data.observer)
    if best := history.best().number:
        networks.write(folder, loop.tuned_share)
    else:
        log.warning("No epoch ranked the val split better than the model did before the first, so that one is kept.")
    return Tuned(studies=len(examples), pictures=int(examples.counts.sum()), best_epoch=best, history=history)


def check_targets(recipe: Recipe, data: TrainingSet) -> None:
    if recipe.targets.study_impression and not any(Report(text).impression for text in data.texts):
        raise InputError("targets.study_impression cannot be honoured: no training report has an impression heading.")


def _examples(data: TrainingSet, framing: Framing, cache: Path) -> Examples:
    cache_pictures(squares(data.studies, framing, data.skipped, f"Decoding {cache.name} images", data.observer), cache)
    return Examples.read(cache, framing.side, data.texts, [study.patient_id for study in data.studies])


def _frozen_vectors(model: Model, space: FittedSpace, examples: Examples) -> Vectors:
    studies = (list(examples.pictures(study).numpy()) for study in range(len(examples)))
    return np.concatenate([space.image_head(model.towers.frozen_features(each)) for each in studies])
