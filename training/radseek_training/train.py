"""From a corpus to a model folder."""

import logging
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch
from pydantic import BaseModel

from radseek.corpus import Corpus, Skipped, Study
from radseek.durable import staging
from radseek.errors import InputError
from radseek.model import Model, config
from radseek.model.tensors import save_arrays
from radseek.model.towers import Towers
from radseek.progress import Observer, unobserved
from radseek.reports import Report
from radseek_training import pretrained
from radseek_training.alignment import FOLDS, Alignment, align
from radseek_training.evaluation import Retrieval, TooFewPairsError, validate
from radseek_training.image_features import ImageFeatures
from radseek_training.pairs import Pairs, encode_pairs
from radseek_training.patients import save_patients
from radseek_training.recipe import Recipe
from radseek_training.splits import read_pairs
from radseek_training.text_features import text_features
from radseek_training.views import find_views

log = logging.getLogger("radseek.training")
MIN_PAIRS = 20
_FEW_PAIRS = 200
_MAX_VALIDATION = 1000


class Card(BaseModel, frozen=True):
    """How a model was made; kept in its folder."""

    recipe: Recipe
    seed: int
    shuffled_pairs: bool
    text_tower: str
    studies: int
    pictures: int
    image_ridge: float
    text_ridge: float
    held_out_loss: float
    validation: Retrieval | None


def train(
    corpus: Corpus,
    out: Path,
    recipe: Recipe,
    skipped: Skipped,
    seed: int = 0,
    observer: Observer = unobserved,
    *,
    shuffle_pairs: bool = False,
) -> Card:
    """Write a model to `out`, whole or not at all. The same seed gives the same model.

    With `shuffle_pairs`, each study trains with another's report: a control, which must score as chance does.
    """
    _check_destination(out)
    studies = read_pairs(corpus, ("train", "val"), skipped)
    training = _sample(studies, "train", recipe.alignment.max_studies, seed)
    if shuffle_pairs:
        texts = random.Random(f"control {seed}").sample([study.text for study in training], len(training))
        training = [replace(study, text=text) for study, text in zip(training, texts, strict=True)]
    reports = [Report(study.text or "") for study in training]
    _check_enough(reports, [study.patient_id for study in training], "an image")
    torch.manual_seed(seed)
    with staging(out.resolve()) as folder:
        text_tower = pretrained.choose_text_tower(recipe.text, reports)
        image, text = pretrained.save_image_tower(recipe.image, folder), pretrained.save_text_tower(text_tower, folder)
        towers = Towers(folder, config.write_config(folder, image, text))
        log.info("Training on %s studies, with the towers on %s.", f"{len(training):,}", towers.runtime)
        limit = recipe.alignment.max_pictures
        pairs = encode_pairs(training, towers.picture_features, image.side, skipped, "Encoding images", observer, limit)
        _check_enough(pairs.reports, pairs.patients, "a readable image")
        alignment = _fit_heads(pairs, towers, folder, recipe, seed, observer)
        config.write_config(folder, image, text)
        save_patients(trained := set(pairs.patients), folder)
        validation = None
        with suppress(TooFewPairsError):
            unseen = [study for study in studies if study.patient_id not in trained]
            held_out = _sample(unseen, "val", _MAX_VALIDATION, seed)
            validation = validate(held_out, Model(folder), skipped, observer)
        card = Card(
            recipe=recipe,
            seed=seed,
            shuffled_pairs=shuffle_pairs,
            text_tower=text_tower,
            studies=len(pairs),
            pictures=len(pairs.pictures),
            image_ridge=alignment.image_ridge,
            text_ridge=alignment.text_ridge,
            held_out_loss=round(alignment.loss, 4),
            validation=validation,
        )
        (folder / config.CARD).write_text(card.model_dump_json(indent=2), encoding="utf-8")
    if len(pairs) < _FEW_PAIRS:
        log.warning("%d pairs are too few to learn much from. Useful rankings take a thousand or more.", len(pairs))
    return card


def _fit_heads(pairs: Pairs, towers: Towers, folder: Path, recipe: Recipe, seed: int, observer: Observer) -> Alignment:
    texts = text_features(pairs.reports, towers, seed, observer)
    torch.manual_seed(seed)  # again: loading a tower draws random numbers, unless it is cached
    images = ImageFeatures(pairs.pictures, torch.from_numpy(pairs.owners), find_views(pairs.pictures, seed))
    fold_of = {patient: place % FOLDS for place, patient in enumerate(dict.fromkeys(pairs.patients))}
    folds = torch.tensor([fold_of[patient] for patient in pairs.patients])
    reports = torch.from_numpy(pairs.distinct_reports()[1])
    alignment = align(images, texts.rows, reports, folds, recipe.alignment, observer)
    save_arrays(images.head(alignment.image.weights, alignment.image.bias), folder / config.IMAGE_HEAD)
    save_arrays(texts.head(alignment.text.weights, alignment.text.bias), folder / config.TEXT_HEAD)
    return alignment


def _sample(studies: Sequence[Study], split: str, limit: int, seed: int) -> list[Study]:
    """In random order, so that any beginning of it is a fair sample too."""
    members = [study for study in studies if study.split == split]
    if len(members) > limit:
        log.info("Taking a sample of %s from the %s studies of %s.", f"{limit:,}", f"{len(members):,}", split)
    return random.Random(seed).sample(members, min(limit, len(members)))


def _check_destination(out: Path) -> None:
    """The folder is replaced as a whole, so it may hold nothing but an earlier model."""
    if out.exists() and (not out.is_dir() or {each.name for each in out.iterdir()} - config.FILES):
        raise InputError(f"{out} exists and holds more than a Radseek model. Name a new or empty folder.")


def _check_enough(reports: Sequence[Report], patients: Sequence[str], having: str) -> None:
    if len(reports) < MIN_PAIRS:
        raise InputError(
            f"The corpus is too small to learn from: {len(reports)} training studies have both {having} and a "
            f"report. The least is {MIN_PAIRS}, and useful rankings take a thousand or more."
        )
    if len(set(patients)) < FOLDS:
        raise InputError(
            f"The corpus is too small to learn from: its training studies are of {len(set(patients))} patients, "
            f"and the least is {FOLDS}. If anonymising gave them all one id, add a patient_id column."
        )
    if len({report.body for report in reports}) < 2:
        raise InputError("The corpus is too uniform to learn from: every training report says the same.")
