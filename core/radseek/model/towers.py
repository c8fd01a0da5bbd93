"""A model's two towers, on the device that this machine has: pictures and statements in, features out."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from radseek.digest import digest
from radseek.machine import has_gpu
from radseek.model.config import IMAGE_TOWER, TEXT_TOWER, ModelConfig
from radseek.progress import batched
from radseek.results import Runtime
from radseek.vectors import Vectors, normalise

# Raise this when `networks.py` computes something else, so that cached conversions are not reused.
_GRAPH = "1"


class Towers:
    """Each tower is loaded when first used."""

    def __init__(self, folder: Path, config: ModelConfig) -> None:
        self._folder, self._config = folder, config
        # On a CPU, larger batches fall out of the cache and are no faster.
        self.picture_batch, self._token_batch = (64, 16384) if has_gpu() else (4, 1024)

    @cached_property
    def runtime(self) -> Runtime:
        if has_gpu():
            from radseek.model import gpu

            return gpu.RUNTIME
        from radseek.model import cpu

        return cpu.runtime()

    def picture_features(self, squares: Sequence[NDArray[np.uint8]]) -> Vectors:
        return np.concatenate([self._image_tower(np.stack(batch)) for batch in batched(squares, self.picture_batch)])

    def statement_features(self, statements: Sequence[str]) -> Vectors:
        """A unit vector for each. Nothing is cut: a long statement is the sum of its pieces."""
        encodings = [self._tokenizer.encode(statement) for statement in statements]
        pieces = [(owner, piece.ids) for owner, each in enumerate(encodings) for piece in (each, *each.overflowing)]
        pieces.sort(key=lambda piece: -len(piece[1]))  # like lengths together need little padding
        outputs, start = [], 0
        while start < len(pieces):
            batch = pieces[start : start + max(1, self._token_batch // len(pieces[start][1]))]
            outputs.append(self._text_tower(*self._pad([ids for _, ids in batch])))
            start += len(batch)
        features = np.zeros((len(statements), outputs[0].shape[1]), np.float32)
        np.add.at(features, [owner for owner, _ in pieces], np.concatenate(outputs))
        return normalise(features)

    def _pad(self, pieces: Sequence[list[int]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        lengths = np.array([len(piece) for piece in pieces])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self._config.text.padding_id, np.int64)
        ids[mask] = np.concatenate(pieces)
        return ids, mask.astype(np.int64)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self._folder / TEXT_TOWER / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(self._config.text.piece_tokens)
        return tokenizer

    @cached_property
    def _image_tower(self) -> Callable[..., Vectors]:
        config = self._config.image

        def load() -> Any:
            from radseek.model.networks import ImageTower

            return ImageTower.load(self._folder, config)

        key = digest(self._config.checksums[IMAGE_TOWER], config.model_dump_json())
        return _place(key, load, [np.zeros((2, config.side, config.side, 3), np.uint8)], free_axes=1)

    @cached_property
    def _text_tower(self) -> Callable[..., Vectors]:
        def load() -> Any:
            from radseek.model.networks import TextTower

            return TextTower.load(self._folder)

        key = digest(*(value for name, value in self._config.checksums.items() if name.startswith(TEXT_TOWER)))
        # The example has padding, or tracing would leave the mask out.
        return _place(key, load, self._pad([[1] * 7, [1] * 4]), free_axes=2)


def _place(
    key: str, load: Callable[[], Any], example: Sequence[NDArray[Any]], free_axes: int
) -> Callable[..., Vectors]:
    if has_gpu():
        from radseek.model.gpu import HalfPrecisionTower

        return HalfPrecisionTower(load())
    from radseek.model.cpu import CompiledTower

    return CompiledTower(key + _GRAPH, load, example, free_axes)
