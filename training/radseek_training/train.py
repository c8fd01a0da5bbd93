"""From a corpus to a model folder."""

import logging
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from radseek.corpus import Corpus, Skipped, Study
from radseek.digest import digest
from radseek.durable import put_in_place, replace_text, staging
from radseek.errors import InputError
from radseek.model import Model, config, open_model
from radseek.model.fitted import FittedSpace
from radseek.progress import Observer, unobserved
from radseek_training import processes
from radseek_training.card import Card
from radseek_training.closed_form.fit import Fitted, fit, refit
from radseek_training.continuing import check_continues
from radseek_training.evaluation.curves import curves_page
from radseek_training.evaluation.evaluate import TooFewPairsError, validate
from radseek_training.gradient.setup import framing_for
from radseek_training.gradient.tune import tune
from radseek_training.pairs import TrainingSet, check_enough
from radseek_training.patients import save_patients, unseen
from radseek_training.recipe import ClosedForm, Recipe
from radseek_training.splits import read_pairs
from radseek_training.work import work_folder

log = logging.getLogger("radseek.training")
_FEW_PAIRS = 200
_MAX_VALIDATION = 1000


def train(
    corpus: Corpus,
    out: Path,
    recipe: Recipe,
    skipped: Skipped,
    seed: int = 0,
    observer: Observer = unobserved,
    *,
    start: Model | None = None,
    shuffle_pairs: bool = False,
) -> Card:
    """Write a model to `out`, whole or not at all. The same seed gives the same model, also after a kill.

    `start` is a model to continue. With `shuffle_pairs`, each study trains with another's report: a control, which
    must score as chance does.
    """
    _check_destination(out := out.resolve())
    shared = _shared_out(recipe, processes.count())
    studies = read_pairs(corpus, ("train", "val"), skipped)
    data = TrainingSet(_training_studies(studies, recipe, seed, shuffle_pairs), skipped, seed, observer)
    check_enough(data.studies, "an image")
    if start:
        if shuffle_pairs:
            raise InputError("A control on shuffled pairs must start from nothing. Leave out --from.")
        recipe = recipe.model_copy(update={"start": recipe.start and f"the model {start.fingerprint}"})
    if start := start or (open_model(recipe.start) if recipe.start else None):
        check_continues(recipe, start)
    with work_folder(out, _key(data, studies, recipe, start, processes.count()), resumable=bool(recipe.loop)) as work:
        (folder := work / ".model").mkdir()
        save_patients({study.patient_id for study in data.studies}, folder, start.folder if start else None)
        held_out = replace(data, studies=unseen(_shuffled(studies, "val", seed), folder)[:_MAX_VALIDATION])
        base, fitted, tuned, validation = start, None, None, None
        if recipe.closed_form:
            # Where both stages read a file, the one with the larger sample says why it is of no use.
            later = recipe.loop and (recipe.loop.max_studies or len(studies)) >= recipe.closed_form.max_studies
            first = replace(data, skipped=Skipped()) if later else data
            data = data if later else replace(data, skipped=Skipped())
            base, fitted = _closed_form(first, recipe, recipe.closed_form, start, work / "closed form")
        if shared.loop:
            tuned = tune(data, replace(held_out, skipped=Skipped()), shared, shared.loop, base, folder, work)
        elif base:
            base.copy_to(folder)
        with suppress(TooFewPairsError):
            validation = validate(held_out.studies, Model(folder), skipped, observer)
        stages = [each for each in (fitted, tuned) if each]
        card = Card(
            recipe=recipe,
            seed=seed,
            processes=processes.count(),
            shuffled_pairs=shuffle_pairs,
            continues=start.fingerprint if start else None,
            studies=max(each.studies for each in stages),
            pictures=max(each.pictures for each in stages),
            closed_form=fitted,
            gradients=tuned,
            validation=validation,
        )
        (folder / config.CARD).write_text(card.model_dump_json(indent=2), encoding="utf-8")
        if tuned:
            (folder / config.CURVES).write_text(curves_page(tuned.history, tuned.best_epoch), encoding="utf-8")
        put_in_place(folder, out)
    if card.studies < _FEW_PAIRS:
        log.warning("%d pairs are too few to learn much from. Useful rankings take a thousand or more.", card.studies)
    return card


def _shared_out(recipe: Recipe, count: int) -> Recipe:
    """Each process takes what one would, so the contrastive batch is so many times as large."""
    if count == 1:
        return recipe
    if not recipe.loop:
        raise InputError("The recipe has no [loop], so there are no steps to share. Run it in one process.")
    loop = recipe.loop.model_copy(update={"accumulation": recipe.loop.accumulation * count})
    log.info("Training in %d processes, on batches of %d studies.", count, loop.batch * loop.accumulation)
    return recipe.model_copy(update={"loop": loop})


def _closed_form(
    data: TrainingSet, recipe: Recipe, settings: ClosedForm, start: Model | None, folder: Path
) -> tuple[Model, Fitted]:
    """Unless a run that was killed later got this far."""
    record = folder.with_suffix(".json")
    if not record.exists():
        with staging(folder) as draft:
            if start and isinstance(start.space, FittedSpace):
                fitted = refit(data, settings, start, start.space, draft)
            else:
                assert recipe.text  # the recipe has checked
                fitted = fit(data, settings, recipe.text, framing_for(recipe, None), draft)
        replace_text(record, fitted.model_dump_json())
    return Model(folder), Fitted.model_validate_json(record.read_bytes())


def _training_studies(studies: Sequence[Study], recipe: Recipe, seed: int, shuffle_pairs: bool) -> list[Study]:
    members = _shuffled(studies, "train", seed)
    limit = max(stage.max_studies or len(members) for stage in (recipe.closed_form, recipe.loop) if stage)
    if len(members) > limit:
        log.info("Taking a sample of %s from the %s studies of train.", f"{limit:,}", f"{len(members):,}")
        members = members[:limit]
    if shuffle_pairs:
        texts = random.Random(f"control {seed}").sample([study.words for study in members], len(members))
        members = [replace(study, words=text) for study, text in zip(members, texts, strict=True)]
    return members


def _shuffled(studies: Sequence[Study], split: str, seed: int) -> list[Study]:
    members = [study for study in studies if study.split == split]
    return random.Random(seed).sample(members, len(members))


def _key(data: TrainingSet, studies: Sequence[Study], recipe: Recipe, start: Model | None, count: int) -> str:
    """Of all that decides a run's result."""
    facts = (study.version() for study in (*data.studies, *(each for each in studies if each.split == "val")))
    return digest(recipe.model_dump_json(), f"{data.seed} {count}", start.fingerprint if start else "", *facts)


def _check_destination(out: Path) -> None:
    """The folder is replaced as a whole, so it may hold nothing but an earlier model."""
    if out.exists() and (not out.is_dir() or {each.name for each in out.iterdir()} - config.FILES):
        raise InputError(f"{out} exists and holds more than a Radseek model. Name a new or empty folder.")
