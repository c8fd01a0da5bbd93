"""What a corpus is made of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from radseek.corpus.texts import Text
from radseek.digest import digest
from radseek.facts import NOTHING, Facts
from radseek.images.source import Source
from radseek.marks import mark


class Notes(NamedTuple):
    """What spares the next build from reading a study in a PACS again."""

    key: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Study:
    """It may have images and no report, or the reverse."""

    id: str
    images: tuple[Source, ...] = ()
    words: Text = ""  # of its report
    patient_id: str = ""
    split: str = ""
    labels: frozenset[str] = frozenset()  # for evaluation alone
    other_ids: tuple[str, ...] = ()  # its UID and accession numbers; where it has no id of any kind, its first file
    facts: Facts = NOTHING
    notes: Notes | None = None

    @property
    def text(self) -> str | None:
        return str(self.words) or None

    def marks(self) -> set[str]:
        """What stays when its id changes, as when its images arrive after its report, or a conflict splits it."""
        sides = ("images",) * bool(self.images) + ("report",) * bool(self.words)
        unsplit = re.sub("(~[0-9a-f]{8})+$", "", self.id)
        marks = {mark(self.patient_id, side, each) for side in sides for each in {unsplit, *self.other_ids}}
        return marks | ({mark(self.patient_id, "words", unsplit, str(self.words))} if self.words else set())

    def version(self) -> str:
        """It changes when the study's text, patient, split or files do."""
        files = (file.locator + file.stamp() for file in self.images)
        return digest(self.id, self.text or "", self.patient_id, self.split, *files)


def summarise(studies: Sequence[Study]) -> str:
    paired, images = sum(bool(s.images and s.words) for s in studies), sum(bool(s.images) for s in studies)
    return (
        f"Found {len(studies):,} studies, with {sum(len(study.images) for study in studies):,} image files: "
        f"{paired:,} paired, {images - paired:,} with images alone, and {len(studies) - images:,} with a report alone."
    )
