"""From text to a tower's input. Nothing is cut off: a text that is too long becomes several pieces."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from radseek.extras import require
from radseek.model.config import TOKENIZER, Lstm, TextTowerConfig
from radseek.model.lexical import hashed_words
from radseek.reports import Report

Ids = NDArray[np.int64]
LENGTH_STEP = 4  # so that there are few shapes: OpenVINO takes as long to prepare a new one as to run it
_BREAKS = (re.compile(r"\.\s|[。；\n]"), re.compile(r"[\s，、]"))


class Tokens:
    """Not for several threads at once."""

    def __init__(self, folder: Path, config: TextTowerConfig) -> None:
        self._folder, self._config = folder / TOKENIZER, config

    def reading(self, report: Report) -> str:
        """What a tower reads that takes a report whole."""
        if self._config.long_reports == "essentials" and len(self.pieces(report.body)) > 1:
            affirmed = [text for text in report.findings if text not in report.impression]
            return "\n".join(filter(None, [report.impression, *affirmed])) or report.body
        return report.body

    def pieces(self, text: str) -> list[list[int]]:
        ids = self._encode(text) or [self._config.padding_id]
        if len(ids) <= self._config.piece_tokens or len(text) < 2:
            return [ids[: self._config.piece_tokens]]
        cut = _middle(text)
        return self.pieces(text[:cut]) + self.pieces(text[cut:])

    def batches(self, pieces: Sequence[list[int]], tokens: int, padding: int) -> Iterator[Sequence[list[int]]]:
        """Of pieces that come longest first. A batch ends at so many tokens, or where that spares so much padding."""
        start, widths = 0, [self._width(len(piece)) for piece in pieces]
        while start < len(pieces):
            most = min(len(pieces), start + max(1, tokens // max(16, widths[start])))
            end = next((at for at in range(start, most) if (widths[start] - widths[at]) * (most - at) > padding), most)
            yield pieces[start:end]
            start = end

    def pad(self, pieces: Sequence[list[int]]) -> tuple[Ids, Ids]:
        """The ids, and their mask."""
        lengths = np.array([len(piece) for piece in pieces])
        mask = np.arange(self._width(lengths.max())) < lengths[:, None]
        ids = np.full(mask.shape, self._config.padding_id, np.int64)
        ids[mask] = np.concatenate(pieces)
        return ids, mask.astype(np.int64)

    def _width(self, length: int) -> int:
        most = self._config.piece_tokens
        return most if self._config.always_padded else min(most, length + -length % LENGTH_STEP)

    @cached_property
    def _encode(self) -> Callable[[str], list[int]]:
        backbone = self._config.backbone
        if isinstance(backbone, Lstm):
            return partial(hashed_words, buckets=backbone.buckets)
        if backbone.library == "open_clip":
            own = require("open_clip", "open-clip").get_tokenizer(f"local-dir:{self._folder}")
            return partial(own.encode, add_special_tokens=True)
        if not (self._folder / "tokenizer.json").exists():
            from transformers import AutoTokenizer  # takes seconds

            return partial(AutoTokenizer.from_pretrained(self._folder, trust_remote_code=False).encode, verbose=False)
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return lambda text: tokenizer.encode(text).ids


def _middle(text: str) -> int:
    """The end of a sentence near the middle, or else of a word."""
    half = len(text) // 2
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, half // 2, half + half // 2)]:
            return min(ends, key=lambda end: abs(end - half))
    return half
