"""A trained dual encoder: pictures and reports in, vectors of one space out."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radseek.model import config
from radseek.model.batching import Batcher
from radseek.model.image_head import ImageHead
from radseek.model.tensors import load_arrays
from radseek.model.text_head import TextHead
from radseek.model.towers import Towers
from radseek.reports import Report
from radseek.results import Runtime
from radseek.vectors import Vectors, normalise


class Model:
    """Loads from its folder with no network, pickle or remote code. Threads may share it, and then share batches."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._config = config.read_config(folder)
        self._image_head = load_arrays(ImageHead, folder / config.IMAGE_HEAD)
        self._text_head = load_arrays(TextHead, folder / config.TEXT_HEAD)
        self._towers = Towers(folder, self._config)
        self._picture_features = Batcher(self._towers.picture_features, self._towers.picture_batch)
        self._statement_features = Batcher(self._towers.statement_features, 128)

    @property
    def fingerprint(self) -> str:
        """Covers the weights, the renderer and the text rule."""
        return self._config.fingerprint

    @property
    def side(self) -> int:
        """Of the square pictures that it takes."""
        return self._config.image.side

    @property
    def dimension(self) -> int:
        return len(self._image_head.bias)

    @property
    def runtime(self) -> Runtime:
        return self._towers.runtime

    def encode_pictures(self, squares: Sequence[NDArray[np.uint8]]) -> Vectors:
        """A vector for each picture, to be pooled with those of its study."""
        return self._image_head(self._picture_features(squares))

    def pool(self, pictures: Vectors) -> Vectors:
        """The unit vector of a study."""
        return normalise(pictures.mean(0))

    def encode_reports(self, reports: Sequence[Report]) -> Vectors:
        """A unit vector for each report."""
        stated = [report.findings for report in reports]
        rows = {text: row for row, text in enumerate(dict.fromkeys(text for texts in stated for text in texts))}
        features = self._statement_features(list(rows)) if rows else np.empty((0, 0), np.float32)
        return np.stack(
            [
                self._text_head(report, features[[rows[text] for text in texts]])
                for report, texts in zip(reports, stated, strict=True)
            ]
        )

    def warm_up(self) -> None:
        self.encode_pictures([np.zeros((self.side, self.side, 3), np.uint8)])
        self.encode_reports([Report("Small left pleural effusion.")])

    def copy_to(self, folder: Path) -> None:
        """The model's own files, and nothing else that lies in its folder."""
        for name in (config.CONFIG, *self._config.checksums):
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(self.folder / name, folder / name)
