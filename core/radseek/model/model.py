"""A dual encoder, however it was made: pictures and reports in, vectors of one space out."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radseek.images.framing import Framing
from radseek.machine import processors
from radseek.model.batching import Batcher
from radseek.model.config import CONFIG, SERIES_HEAD, read_config
from radseek.model.fitted import FittedSpace
from radseek.model.learned import LearnedSpace
from radseek.model.series import SeriesHead
from radseek.model.tensors import load_arrays
from radseek.model.towers import Towers
from radseek.query import Query
from radseek.reports import Report
from radseek.results import Runtime
from radseek.vectors import Vectors, finite, normalise

APPEARANCE = 128


class Model:
    """Loads from its folder with no network, pickle or remote code. Threads may share it, and then share batches."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.config = folder, read_config(folder)
        self.towers = towers = Towers(folder, self.config)
        self.space = (
            FittedSpace(folder, self.config, towers) if self.config.frozen_tower else LearnedSpace(self.config, towers)
        )
        self._series = load_arrays(SeriesHead, folder / SERIES_HEAD) if SERIES_HEAD in self.config.checksums else None
        self._pictures = Batcher(self._describe, towers.picture_batch)

    @property
    def fingerprint(self) -> str:
        """Covers the weights, the renderer and the text rule."""
        return self.config.fingerprint

    @property
    def framing(self) -> Framing:
        return self.config.framing

    @property
    def dimension(self) -> int:
        return self.space.dimension

    @property
    def runtime(self) -> Runtime:
        return self.towers.runtime

    def encode_pictures(self, squares: Sequence[NDArray[np.uint8]]) -> Vectors:
        """A vector for each picture, to be pooled with those of its study."""
        return self.describe_pictures(squares)[:, : self.dimension]

    def describe_pictures(self, squares: Sequence[NDArray[np.uint8]]) -> Vectors:
        """Each picture's vector, and after it its appearance: a unit vector that tells a chest from a knee."""
        return finite(self._pictures(squares))

    def pool(self, pictures: Vectors) -> Vectors:
        """The vector of a study, from its pictures in their order. It is no longer than 1."""
        vector: Vectors = self.pool_each([pictures])[0]
        return vector

    def pool_each(self, studies: Sequence[Sequence[Vectors] | Vectors]) -> Vectors:
        pictures, counts = np.stack([row for study in studies for row in study]), np.array(list(map(len, studies)))
        starts = counts.cumsum() - counts
        if self._series:
            return self.space.finish(np.stack(list(map(self._series, np.split(pictures, starts[1:])))))
        return self.space.finish(np.divide(np.add.reduceat(pictures, starts), counts[:, None], dtype=np.float32))

    def each_alone(self, pictures: Vectors) -> Vectors:
        """The vector of each picture as a study of its own."""
        return self.space.finish(pictures)

    def like_study(self, study: Vectors) -> Query:
        """What finds studies like this one, or like each of these."""
        return self.space.like_study(study)

    def encode_reports(self, reports: Sequence[Report], *, with_history: bool = False) -> Vectors:
        """A unit vector for each. Only a query for images reads the history: stored reports fold by their body."""
        return finite(self.space.reports(reports, with_history=with_history))

    def encode_query(self, report: Report) -> tuple[Vectors, Vectors]:
        """Its vector without the history and with it, for the price of one."""
        body, whole = finite(self.space.query(report))
        return body, whole

    def warm_up(self) -> None:
        """One query alone and a batch take different ways."""
        for count in (1, min(processors(), 8)):
            self.encode_pictures([np.zeros((self.framing.side, self.framing.side, 3), np.uint8)] * count)
            self.encode_reports([Report("Small left pleural effusion.")] * count)
        self.towers.warm_up_text()

    @property
    def files(self) -> list[str]:
        """The model's own, and nothing else that lies in its folder."""
        return [CONFIG, *self.config.checksums]

    def copy_to(self, folder: Path) -> None:
        for name in self.files:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(self.folder / name, folder / name)

    def _describe(self, squares: Sequence[NDArray[np.uint8]]) -> Vectors:
        vectors, features = self.space.pictures(squares)
        folded = np.zeros((len(squares), APPEARANCE), np.float32)
        for start in range(0, features.shape[1], APPEARANCE):
            folded[:, : features.shape[1] - start] += features[:, start : start + APPEARANCE]
        return np.concatenate([vectors, normalise(folded)], 1)
