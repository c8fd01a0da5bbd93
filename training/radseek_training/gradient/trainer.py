"""One step of training, and the state that steps change."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from radseek_training import processes
from radseek_training.device import autocast, training_device
from radseek_training.evaluation.metrics import Numbers
from radseek_training.gradient.accumulation import backward, joined, of_all
from radseek_training.gradient.batches import Batch, Chunk, make_batch, same_pair
from radseek_training.gradient.encoders import Codes, Encoders, FixedTexts, LearnedTexts
from radseek_training.gradient.examples import Examples
from radseek_training.gradient.objective import Objective, Outsiders
from radseek_training.gradient.queue import Queue, follow
from radseek_training.gradient.rates import parameter_groups
from radseek_training.recipe import Loop, Recipe


class Trainer(nn.Module):
    def __init__(self, encoders: Encoders, text_width: int, examples: Examples, recipe: Recipe, loop: Loop) -> None:
        super().__init__()
        self.recipe, self.loop, self.examples, self.device = recipe, loop, examples, training_device()
        image, negatives = encoders.image, recipe.negatives
        self.encoders, self.objective = encoders, Objective(recipe, loop, image.dimension, (image.width, text_width))
        self.slow = encoders.frozen_copy() if negatives.queue else None
        self.queue = Queue(negatives.queue, image.dimension)
        self.to(self.device)
        processes.copy_from_leader([*self.parameters(), *self.buffers()])
        backbones = {image.backbone: loop.image_rate}
        if isinstance(encoders.texts, LearnedTexts):
            backbones[encoders.texts.tower.backbone] = loop.text_rate
        self.optimiser = torch.optim.AdamW(parameter_groups(self, backbones, loop), fused=True)
        self._rates = [group["lr"] for group in self.optimiser.param_groups]
        if isinstance(encoders.texts, FixedTexts):
            self._archive = encoders.texts.remember(examples.texts).to(self.device)

    def step(self, studies: Numbers, pace: float, rng: Generator) -> float:
        """Gives the loss. `pace` is the share of its rate that each parameter has."""
        self._training_mode(own_statistics=self.loop.accumulation == 1 and len(studies) > 1)
        grains = {text for _, text, _ in self.recipe.targets.grains()}
        batch = make_batch(self.examples, studies, self.loop, grains, rng, self.device)
        images, reports = self._outsiders(batch, rng)
        self.optimiser.zero_grad()
        torch.manual_seed(rng.integers(2**62))
        loss_of = partial(self.objective, batch=batch, images=images, reports=reports)
        loss = backward(self._encode, batch.chunks, loss_of, self.device)
        if processes.rank():  # each has worked out the whole loss, so the leader's alone counts for its weights
            self.objective.zero_grad()
        processes.add_up_gradients(self.parameters())
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        for group, rate in zip(self.optimiser.param_groups, self._rates, strict=True):
            group["lr"] = pace * rate
        self.optimiser.step()
        if self.slow:
            follow(self.slow, self.encoders, self.recipe.negatives.momentum)
            own = {place: self._encode(chunk, self.slow) for place, chunk in enumerate(batch.chunks) if chunk}
            codes = joined(of_all(own, self.device))
            self.queue.push(codes["study"], codes["report"], torch.from_numpy(studies).to(self.device))
        return loss

    def get_extra_state(self) -> Any:
        return self.optimiser.state_dict()

    def set_extra_state(self, state: Any) -> None:
        self.optimiser.load_state_dict(state)

    def _encode(self, chunk: Chunk, encoders: Encoders | None = None) -> Codes:
        with autocast(self.device, self.loop.precision):
            codes: Codes = (encoders or self.encoders)(chunk)
        return codes

    def _outsiders(self, batch: Batch, rng: Generator) -> tuple[Outsiders, Outsiders]:
        def right(others: Numbers) -> Tensor:
            return same_pair(self.examples, batch.studies, others).to(self.device)

        images, reports, studies = self.queue.filled()
        queued = right(studies.cpu().numpy())
        more_reports = [(reports, queued)]
        if count := min(self.recipe.negatives.archive, len(self.examples)):
            drawn = np.sort(rng.choice(len(self.examples), count, replace=False))
            more_reports.append((self._archive[drawn], right(drawn)))
        return [(images, queued)], more_reports

    def _training_mode(self, *, own_statistics: bool) -> None:
        self.encoders.train()
        for module in self.encoders.modules():
            # A chunk's own statistics would make its codes depend on how the batch was cut.
            fixed = not own_statistics or not any(each.requires_grad for each in module.parameters(False))
            if isinstance(module, nn.modules.batchnorm._BatchNorm) and fixed:
                module.eval()
