"""What a corpus is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

from radseek.digest import digest
from radseek.images.source import Source


@dataclass(frozen=True, slots=True)
class Study:
    """It may have images and no report, or the reverse."""

    id: str
    images: tuple[Source, ...] = ()
    text: str | None = None
    patient_id: str = ""
    split: str = ""
    labels: frozenset[str] = frozenset()  # for evaluation alone

    def version(self) -> str:
        """It changes when the study's text, patient, split or files do."""
        files = (file.locator + file.stamp() for file in self.images)
        return digest(self.id, self.text or "", self.patient_id, self.split, *files)


def summarise(studies: Sequence[Study]) -> str:
    paired, images = sum(bool(s.images and s.text) for s in studies), sum(bool(s.images) for s in studies)
    return (
        f"Found {len(studies):,} studies, with {sum(len(study.images) for study in studies):,} image files: "
        f"{paired:,} paired, {images - paired:,} with images alone, and {len(studies) - images:,} with a report alone."
    )
