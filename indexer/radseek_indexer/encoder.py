"""Files and texts in, what the store keeps of them out. It writes nothing, so a cluster's workers run it too."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Protocol

import numpy as np

from radseek.digest import digest
from radseek.errors import InputError
from radseek.images.decoders import Decoders
from radseek.images.source import Source
from radseek.index.reading import Reading
from radseek.model import Model
from radseek.reports import Report
from radseek.vectors import Vectors
from radseek_indexer.prepare import Prepared, prepare

# Work is saved in batches of this many files, which is also the most that a killed run loses.
FILES_TOGETHER = 64
_TEXTS_TOGETHER = 512
Known = Callable[[Iterable[str]], Collection[str]]  # those of the pictures that need no encoding


@dataclass
class Pictures:
    """Of a batch of files. All but the files are given by their keys."""

    files: dict[Source, list[str]] = field(default_factory=dict)
    unusable: dict[Source, str] = field(default_factory=dict)  # with the reason
    thumbnails: dict[str, bytes] = field(default_factory=dict)
    vectors: dict[str, Vectors] = field(default_factory=dict)


@dataclass(frozen=True)
class Readings:
    """Of a batch of texts, by their keys."""

    texts: dict[str, str]
    readings: dict[str, Reading]
    bodies: dict[str, Vectors]


class Encoder(Protocol):
    def pictures(self, files: Sequence[Source], known: Known) -> Iterator[Pictures]: ...

    def readings(self, batches: Iterable[Sequence[str]]) -> Iterator[Readings]:
        """One for each batch, in order."""


@dataclass(frozen=True)
class LocalEncoder:
    model: Model

    def pictures(self, files: Sequence[Source], known: Known) -> Iterator[Pictures]:
        with Decoders.for_files(len(files)) as decoders:
            yield from self.pictures_with(decoders, files, known)

    def pictures_with(self, decoders: Decoders, files: Sequence[Source], known: Known) -> Iterator[Pictures]:
        for batch in batched(zip(decoders.map(prepare, files, self.model.framing), files, strict=True), FILES_TOGETHER):
            made, prepared = Pictures(), dict[str, Prepared]()
            for outcome, file in batch:
                if isinstance(outcome, InputError):
                    made.unusable[file] = str(outcome)
                else:
                    made.files[file] = [picture.key for picture in outcome]
                    prepared |= {picture.key: picture for picture in outcome}
            had = known(prepared)
            if new := {key: picture for key, picture in prepared.items() if key not in had}:
                vectors = self.model.describe_pictures([picture.square for picture in new.values()])
                made.thumbnails = {key: picture.thumbnail for key, picture in new.items()}
                made.vectors = dict(zip(new, vectors, strict=True))
            yield made

    def readings(self, batches: Iterable[Sequence[str]]) -> Iterator[Readings]:
        for texts in batches:
            reports = {digest(text): Report(text) for text in texts}
            vectors = dict[str, Vectors]()
            for some in batched(reports.values(), _TEXTS_TOGETHER):
                # With their findings, so that a closed form's tower reads each statement once.
                alone = {text: Report(text) for report in some for text in report.findings if text not in vectors}
                together = alone | {report.text: report for report in some}
                vectors |= zip(together, self.model.encode_reports(list(together.values())), strict=True)
            readings = {
                key: Reading.of(report, np.array([vectors[text] for text in report.findings], np.float32))
                for key, report in reports.items()
            }
            bodies = {readings[key].body: vectors[report.text] for key, report in reports.items()}
            yield Readings({key: report.text for key, report in reports.items()}, readings, bodies)
