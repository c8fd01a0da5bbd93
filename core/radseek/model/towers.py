"""A model's towers, on the device that this machine has."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import batched, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radseek.digest import digest
from radseek.machine import has_gpu
from radseek.model.config import FROZEN_TOWER, IMAGE_TOWER, TEXT_TOWER, ModelConfig
from radseek.model.tokens import LENGTH_STEP, Tokens
from radseek.reports import Report
from radseek.results import Runtime
from radseek.vectors import Vectors, finite, normalise

# Raise this when `networks` computes something else, so that cached conversions are not reused.
_GRAPH = "3"


class Towers:
    """Each tower is loaded when first used."""

    def __init__(self, folder: Path, config: ModelConfig) -> None:
        self._folder, self._config, self._tokens = folder, config, Tokens(folder, config.text_tower)
        self._on_gpu = has_gpu()
        self.picture_batch, self._token_batch = (64, 16384) if self._on_gpu else (16, 1024)
        self._tokens_for_a_run = self._token_batch if self._on_gpu else 32  # starting one costs as much

    @cached_property
    def runtime(self) -> Runtime:
        if self._on_gpu:
            from radseek.model import gpu

            return gpu.RUNTIME
        from radseek.model import cpu

        return cpu.runtime()

    def frozen_features(self, squares: Sequence[NDArray[np.uint8]]) -> Vectors:
        batches = batched(squares, self.picture_batch)
        # Here, since the head would take such a picture for one of no view, and give it an ordinary vector.
        return finite(np.concatenate([self._frozen_tower(np.stack(batch)) for batch in batches]))

    def picture_vectors(self, squares: Sequence[NDArray[np.uint8]]) -> Vectors:
        return np.concatenate([self._image_tower(np.stack(batch)) for batch in batched(squares, self.picture_batch)])

    def report_vectors(self, reports: Sequence[Report]) -> Vectors:
        return self.text_vectors([self._tokens.reading(report) for report in reports])

    def text_vectors(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each. A long text is the sum of its pieces."""
        pieces = [(owner, ids) for owner, text in enumerate(texts) for ids in self._tokens.pieces(text)]
        pieces.sort(key=lambda piece: -len(piece[1]))  # like lengths together need little padding
        batches = self._tokens.batches([ids for _, ids in pieces], self._token_batch, self._tokens_for_a_run)
        outputs = [self._text_tower(*self._tokens.pad(batch)) for batch in batches]
        vectors = np.zeros((len(texts), outputs[0].shape[1]), np.float32)
        np.add.at(vectors, [owner for owner, _ in pieces], np.concatenate(outputs))
        return normalise(vectors)

    def warm_up_text(self) -> None:
        """With the shapes that a query's findings usually have."""
        config = self._config.text_tower
        lengths = range(LENGTH_STEP, min(32, config.piece_tokens) + 1, LENGTH_STEP)
        if self._config.frozen_tower and not self._on_gpu:
            for count, length in product(range(1, 7), lengths):
                self._text_tower(*self._tokens.pad([[config.padding_id] * length] * count))

    @cached_property
    def _frozen_tower(self) -> Callable[..., Vectors]:
        def build(config: Any) -> Any:
            from radseek.model.networks.frozen import FrozenTower

            return FrozenTower(config)

        return self._place(build, self._config.frozen_tower, FROZEN_TOWER, self._example_pictures(), 1)

    @cached_property
    def _image_tower(self) -> Callable[..., Vectors]:
        def build(config: Any) -> Any:
            from radseek.model.networks.image import Ensemble

            return Ensemble.of(config, self._folder)

        return self._place(build, self._config.image_tower, IMAGE_TOWER, self._example_pictures(), 1)

    @cached_property
    def _text_tower(self) -> Callable[..., Vectors]:
        def build(config: Any) -> Any:
            from radseek.model.networks.text import TextTower

            return TextTower(config, self._folder)

        config = self._config.text_tower
        # The example has padding, or tracing would leave the mask out.
        example = self._tokens.pad([[1] * 7, [1] * 4])
        return self._place(build, config, TEXT_TOWER, example, 1 if config.always_padded else 2)

    def _example_pictures(self) -> list[NDArray[np.uint8]]:
        side = self._config.framing.side
        return [np.zeros((2, side, side, 3), np.uint8)]

    def _place(
        self, build: Callable[[Any], Any], config: Any, weights: str, example: Sequence[NDArray[Any]], free_axes: int
    ) -> Callable[..., Vectors]:
        def load() -> Any:
            from radseek.model.networks.parts import load_weights

            return load_weights(build(config), self._folder / weights)

        if self._on_gpu:
            from radseek.model.gpu import HalfPrecisionTower

            return HalfPrecisionTower(load(), fixed_shape=free_axes == 1)
        from radseek.model.cpu import CompiledTower

        key = digest(_GRAPH, self._config.checksums[weights], config.model_dump_json(), str(example[0].shape))
        return CompiledTower(key, load, example, free_axes)
