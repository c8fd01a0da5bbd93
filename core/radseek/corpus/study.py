"""What a corpus is made of."""

import re
from collections import Counter
from dataclasses import dataclass, field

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


@dataclass
class Skipped:
    """What could not be used: a count for each reason, and a few examples."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    def add(self, what: str, message: str) -> None:
        # A message is "reason (particulars). Remedy." or "reason: particulars."
        reason = re.split(r" \(|: |\. |\.$", message, maxsplit=1)[0]
        self.counts[reason] += 1
        if self.counts[reason] <= 3:
            self.examples.setdefault(reason, []).append(f"{what}: {message}")

    def __str__(self) -> str:
        lines = [f"Skipped {self.counts.total():,}:"] if self.counts else []
        for reason, count in self.counts.most_common():
            lines += [f"  {count:,} x {reason}", *(f"      {example}" for example in self.examples[reason])]
        return "\n".join(lines)
