"""The epochs: run them, keep the best, and go on where a killed run stopped."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel
from torch import nn

from radseek.durable import replacing
from radseek.errors import InputError
from radseek.progress import Observer, Progress
from radseek_training import processes
from radseek_training.evaluation.metrics import Numbers
from radseek_training.gradient.rates import schedule
from radseek_training.gradient.sampling import deal, thin_normals
from radseek_training.gradient.trainer import Trainer
from radseek_training.gradient.validation import Standing
from radseek_training.work import CHECKPOINT

log = logging.getLogger("radseek.training")
_SAVE_EVERY_SECONDS = 120


class Epoch(BaseModel, frozen=True):
    number: int  # 0 is the model before any step
    loss: float | None
    temperature: float
    validation: Standing | None


class History(BaseModel):
    losses: list[float] = []  # of each step
    epochs: list[Epoch] = []

    def kept(self, rule: Literal["best", "last"]) -> Epoch:
        """The last is also the best where there is no validation split."""
        candidates = self.epochs[::-1] if rule == "best" else self.epochs[-1:]
        return min(candidates, key=lambda each: each.validation.typical_rank if each.validation else 0)


def run_epochs(
    trainers: Sequence[Trainer],
    validate: Callable[[], Standing | None],
    history: History,
    seed: int,
    work: Path,
    observer: Observer,
) -> History:
    """Leaves the encoders as they were after the best epoch. `history` may hold an epoch 0.

    The trainers keep step, each on its own order of the studies.
    """
    trainer, everything = trainers[0], nn.ModuleList(trainers)
    encoders = nn.ModuleList(each.encoders for each in trainers)
    latest, best = work / CHECKPOINT, work / "best.pt"
    per_epoch = len(_batches(trainer, [seed, 0, 0]))
    steps = min(trainer.loop.epochs * per_epoch, trainer.loop.max_steps or 2**62)
    if latest.exists():
        saved = torch.load(latest, "cpu", weights_only=True)
        everything.load_state_dict(saved["trainer"])
        history = History.model_validate_json(saved["history"])
        log.info("Going on from step %s of %s.", f"{len(history.losses):,}", f"{steps:,}")
    else:
        _save(encoders.state_dict(), best)
    saved_at = time.monotonic()
    for step, batches in _steps(trainers, seed, len(history.losses), steps, per_epoch):
        try:
            pace, rng = schedule(step, steps, trainer.loop), np.random.default_rng([seed, 1, step])
            loss = fmean(each.step(studies, pace, rng) for each, studies in zip(trainers, batches, strict=True))
        except torch.OutOfMemoryError as error:
            raise InputError(
                "The GPU ran out of memory. Halve loop.batch and double loop.accumulation, which trains the same."
            ) from error
        if not math.isfinite(loss):
            raise InputError(f"The training diverged at step {step + 1}. Lower the recipe's rates.")
        history.losses.append(round(loss, 4))
        observer(Progress(stage="Training", done=step + 1, total=steps))
        if ends_epoch := (step + 1) % per_epoch == 0 or step + 1 == steps:
            _close_epoch(trainer, history, step // per_epoch, per_epoch, validate())
            if history.kept(trainer.loop.keep) is history.epochs[-1]:
                _save(encoders.state_dict(), best)
        if ends_epoch or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
            _save({"trainer": everything.state_dict(), "history": history.model_dump_json()}, latest)
            saved_at = time.monotonic()
    if not processes.rank():
        encoders.load_state_dict(torch.load(best, "cpu", weights_only=True))
    return history


def _steps(
    trainers: Sequence[Trainer], seed: int, first: int, steps: int, per_epoch: int
) -> Iterator[tuple[int, list[Numbers]]]:
    for epoch in range(first // per_epoch, -(-steps // per_epoch)):
        orders = [_batches(trainer, [seed, 2 * member, epoch]) for member, trainer in enumerate(trainers)]
        for step, batches in enumerate(zip(*orders, strict=False), epoch * per_epoch):
            if first <= step < steps:
                yield step, list(batches)


def _batches(trainer: Trainer, seed: list[int]) -> list[Numbers]:
    rng, examples, sampling = np.random.default_rng(seed), trainer.examples, trainer.recipe.sampling
    studies = thin_normals(examples.abnormal, sampling.normal_ratio, rng)
    patients = examples.patients if sampling.one_per_patient else None
    return deal(studies, patients, trainer.loop.batch * trainer.loop.accumulation, rng)


def _close_epoch(trainer: Trainer, history: History, before: int, per_epoch: int, standing: Standing | None) -> None:
    loss, temperature = float(np.mean(history.losses[before * per_epoch :])), trainer.objective.temperature.item()
    history.epochs.append(
        Epoch(number=before + 1, loss=round(loss, 4), temperature=round(temperature, 4), validation=standing)
    )
    log.info("Epoch %d: loss %.3f%s.", before + 1, loss, f"; on val, {standing}" if standing else "")


def _save(state: object, path: Path) -> None:
    if processes.rank():
        return
    with replacing(path) as draft, draft.open("wb") as file:  # through Python, so that a full disk is an OSError
        torch.save(state, file)
