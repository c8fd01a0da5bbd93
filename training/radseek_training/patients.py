"""Remember which patients a model was trained on, so that none of them is used to measure it."""

from collections.abc import Collection
from pathlib import Path

from radseek.digest import digest
from radseek.errors import InputError
from radseek.model.config import PATIENTS


def save_patients(patients: Collection[str], folder: Path) -> None:
    (folder / PATIENTS).write_text("\n".join(sorted(set(map(_key, patients)))), encoding="ascii")


def check_unseen(patients: Collection[str], folder: Path, split: str) -> None:
    """A model without the list, such as the copy in an index, cannot be checked."""
    seen = set((folder / PATIENTS).read_text(encoding="ascii").split()) if (folder / PATIENTS).exists() else set()
    if shared := sum(_key(patient) in seen for patient in patients):
        raise InputError(
            f"The model was trained on {shared:,} of the {len(patients):,} patients of the {split} split, so its "
            "figures there would be too high. Split by patient; or, if these are other people with the same ids, "
            "pass --allow-overlap."
        )


def _key(patient: str) -> str:
    return digest("trained on", patient)[:16]
