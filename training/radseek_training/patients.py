"""Remember which patients a model was trained on, so that none of them is used to measure it."""

from collections.abc import Collection, Sequence
from pathlib import Path

from radseek.corpus import Study
from radseek.digest import digest
from radseek.errors import InputError
from radseek.model.config import PATIENTS


def save_patients(patients: Collection[str], folder: Path, continued: Path | None) -> None:
    keys = set(map(_key, patients)) | (_seen(continued) if continued else set())
    (folder / PATIENTS).write_text("\n".join(sorted(keys)), encoding="ascii")


def unseen(studies: Sequence[Study], folder: Path) -> list[Study]:
    seen = _seen(folder)
    return [study for study in studies if _key(study.patient_id) not in seen]


def check_unseen(studies: Sequence[Study], folder: Path, split: str) -> None:
    patients, new = (len({study.patient_id for study in each}) for each in (studies, unseen(studies, folder)))
    if new < patients:
        raise InputError(
            f"The model was trained on {patients - new:,} of the {patients:,} patients of the {split} split, so its "
            "figures there would be too high. Split by patient; or, if these are other people with the same ids, "
            "pass --allow-overlap."
        )


def _seen(folder: Path) -> set[str]:
    """A model without the list, such as the copy in an index, cannot be checked."""
    return set((folder / PATIENTS).read_text(encoding="ascii").split()) if (folder / PATIENTS).exists() else set()


def _key(patient: str) -> str:
    return digest("trained on", patient)[:16]
