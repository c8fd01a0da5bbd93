"""The networks that are trained, from a chunk of studies to the vectors that the losses compare."""

from collections import ChainMap
from collections.abc import Sequence
from copy import deepcopy
from itertools import batched

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from radseek.model.fitted import FittedSpace
from radseek.model.networks.image import ImageTower
from radseek.model.networks.text import TextTower
from radseek.model.series import SeriesHead
from radseek.model.tokens import Tokens
from radseek.reports import Report
from radseek.vectors import Vectors
from radseek_training.gradient.batches import Chunk
from radseek_training.recipe import Series

Codes = dict[str, Tensor]  # by grain, and what else a loss asks for; a row for each study, or for each picture
_REGIONS = 3  # on each axis
_TEMPORAL_WIDTH = 32


class LearnedTexts(nn.Module):
    def __init__(self, tower: TextTower, tokens: Tokens) -> None:
        super().__init__()
        self.tower, self.tokens = tower, tokens

    def forward(self, reports: Sequence[Report], device: torch.device) -> tuple[Tensor, Tensor]:
        """Each report's vector, and its features before the projection."""
        pieces = [self.tokens.pieces(self.tokens.reading(report)) for report in reports]
        ids, mask = (torch.from_numpy(each).to(device) for each in self.tokens.pad([p for one in pieces for p in one]))
        features, counts = self.tower.backbone(ids, mask), list(map(len, pieces))
        return _means(self.tower.projection(features), counts), _means(features, counts)


class FixedTexts(nn.Module):
    """The closed form's text side, which no gradient changes."""

    def __init__(self, space: FittedSpace) -> None:
        super().__init__()
        self.space = space
        self._known: dict[str, Vectors] = {}

    def __deepcopy__(self, memo: object) -> FixedTexts:
        return self

    def remember(self, texts: Sequence[str]) -> Tensor:
        """Gives their vectors. Only before the first step: a batch changes a vector's last digits, so what steps
        remembered would differ after a kill."""
        for batch in batched((Report(text) for text in dict.fromkeys(texts) if text not in self._known), 256):
            self._known |= self._read(batch)
        return torch.from_numpy(np.stack([self._known[text][0] for text in texts]))

    def forward(self, reports: Sequence[Report], device: torch.device) -> tuple[Tensor, Tensor]:
        """Each report's vector, and what the closed form's image side was fitted to give for it."""
        new = [each for each in reports if each.text not in self._known]
        known = ChainMap(self._known, self._read(new) if new else {})
        vectors, targets = torch.from_numpy(np.stack([known[each.text] for each in reports], 1)).to(device)
        return vectors, targets

    def _read(self, reports: Sequence[Report]) -> dict[str, Vectors]:
        space = self.space
        return {
            report.text: np.stack([space.finish_report(report, reading), reading * space.image_head.gains])
            for report, reading in zip(reports, space.read(reports, with_history=True), strict=True)
        }


class SeriesPooling(nn.Module):
    """The weights of a `SeriesHead`. They start out as the plain mean."""

    def __init__(self, recipe: Series, dimension: int) -> None:
        super().__init__()
        width = _TEMPORAL_WIDTH * recipe.temporal
        # Not quite zero, or every frame would tie for a place among the key frames.
        self.attention = nn.Parameter(1e-3 * torch.randn(dimension if recipe.attended else 0))
        self.register_buffer("key_frames", torch.tensor([recipe.attended]))
        self.earlier, self.later = (nn.Parameter(torch.randn(dimension, width) / dimension**0.5) for _ in range(2))
        self.back = nn.Parameter(torch.zeros(width, dimension))

    def forward(self, pictures: Tensor) -> Tensor:
        pooled: Tensor = SeriesHead(**self.state_dict(keep_vars=True))(pictures)
        return pooled


class Encoders(nn.Module):
    def __init__(
        self, image: ImageTower, texts: LearnedTexts | FixedTexts, series: SeriesPooling | None, region_width: int
    ) -> None:
        super().__init__()
        self.image, self.texts, self.series = image, texts, series
        self.regions = nn.Linear(region_width, image.dimension) if region_width else None

    def forward(self, chunk: Chunk) -> Codes:
        reading = self.image.read(chunk.pictures)
        codes = {
            "pictures": reading.vectors,
            "study": self.pool(reading.vectors, chunk.counts),
            "study features": _means(reading.features, chunk.counts),
            "image": reading.vectors[chunk.single],
        }
        if self.regions and reading.maps is not None:
            codes["region"] = self.regions(adaptive_avg_pool2d(reading.maps[chunk.single], _REGIONS).flatten(2).mT)
        for grain, texts in chunk.texts.items():
            codes[grain], codes[f"{grain} features"] = self.texts(texts, chunk.pictures.device)
        return {name: each.float() for name, each in codes.items()}

    def pool(self, pictures: Tensor, counts: list[int]) -> Tensor:
        return torch.stack(list(map(self.series, pictures.split(counts)))) if self.series else _means(pictures, counts)

    def frozen_copy(self) -> Encoders:
        # The tokenizer is shared, since not every kind can be copied.
        shared = {id(self.texts.tokens): self.texts.tokens} if isinstance(self.texts, LearnedTexts) else {}
        return deepcopy(self, shared).requires_grad_(False).eval()


def _means(rows: Tensor, counts: list[int]) -> Tensor:
    return rows if len(rows) == len(counts) else torch.stack([each.mean(0) for each in rows.split(counts)])
