"""Each parameter's learning rate, and its course over the run."""

import math
import re
from collections import defaultdict
from typing import Any

from torch import nn

from radseek.errors import InputError
from radseek_training.recipe import Loop

_LAYER = re.compile(r".*?\.\d+(?:\.blocks\.\d+)?(?=\.)")


def parameter_groups(everything: nn.Module, backbones: dict[nn.Module, float], loop: Loop) -> list[dict[str, Any]]:
    """`backbones` have a rate each; the rest takes the head's. A parameter whose rate is 0 is frozen."""
    rates: dict[nn.Parameter, float] = {}
    for backbone, rate in backbones.items():
        depths = layer_depths(backbone)
        top = max(depths.values())
        if rate and loop.frozen_layers >= max(top, 1):
            raise InputError(f"loop.frozen_layers cannot be honoured: it would freeze all of a tower of {top} layers.")
        for parameter, depth in depths.items():
            frozen = loop.frozen_layers and depth <= loop.frozen_layers
            rates[parameter] = 0 if frozen else rate * loop.layer_decay ** (top - depth)
    groups = defaultdict(list)
    for parameter in everything.parameters():
        rate = rates.get(parameter, loop.head_rate)
        if parameter.requires_grad_(parameter.requires_grad and rate > 0).requires_grad:
            # Gains, biases and the temperature are not drawn towards zero.
            groups[rate, loop.weight_decay if parameter.ndim > 1 else 0].append(parameter)
    if not any(parameter.ndim for members in groups.values() for parameter in members):
        raise InputError("The recipe trains nothing. Give a tower a rate above 0.")
    return [{"params": members, "lr": rate, "weight_decay": decay} for (rate, decay), members in groups.items()]


def layer_depths(backbone: nn.Module) -> dict[nn.Parameter, int]:
    """The stem is 0, and the numbered layers count from 1. What follows a layer goes with it."""
    layers: dict[str, int] = {}
    depths = {}
    for name, parameter in backbone.named_parameters():
        if found := _LAYER.match(name):
            layers.setdefault(found[0], len(layers) + 1)
        depths[parameter] = len(layers)
    # open_clip lists its last projection first.
    return depths | {p: len(layers) for name, p in backbone.named_parameters() if name.endswith(("proj", "projection"))}


def schedule(step: int, steps: int, loop: Loop) -> float:
    """The share of its rate that a parameter has at this step, counted from 0."""
    rising = loop.warm_up * steps
    if step < rising:
        return min(1, (step + 1) / rising)
    done = (step - rising) / (steps - rising)
    return {"none": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}[loop.decay]
