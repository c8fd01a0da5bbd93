"""Gather a table's rows, or a folder's files, into studies."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, field_validator

from radseek.corpus.study import Skipped, Study
from radseek.corpus.table import Row, read_table
from radseek.digest import digest
from radseek.errors import InputError
from radseek.images.header import read_header
from radseek.images.source import DiskFile, Source, files_in
from radseek.reports import Report

_SPLIT_NAMES = {"training": "train", "valid": "val", "validate": "val", "validation": "val", "testing": "test"}


class Corpus(BaseModel, frozen=True):
    """Where studies come from. An index records this, so that a rebuild reads the same way."""

    path: Path

    @field_validator("path")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.absolute()

    def read(self, skipped: Skipped, splits: Collection[str] | None = None) -> list[Study]:
        """The studies, in order of id. Where the table has splits, no file of a split outside `splits` is opened."""
        if not self.path.exists():
            raise InputError(f"The corpus {self.path} does not exist. Give a table, or a folder of images.")
        if self.path.is_dir():
            folder, rows = self.path, [Row(0, image=".")]
        else:
            folder = self.path.parent
            rows = [replace(row, split=split_name(row.split)) for row in read_table(self.path)]
        parts: dict[str, list[Study]] = defaultdict(list)
        for row in rows if splits is None else _in_splits(rows, splits):
            for part in _parts(row, folder, skipped):
                parts[part.id].append(part)
        return [study for study_id in sorted(parts) for study in _merge(parts[study_id], skipped)]


def split_name(spelling: str) -> str:
    return _SPLIT_NAMES.get(spelling.lower(), spelling.lower())


def _in_splits(rows: list[Row], splits: Collection[str]) -> list[Row]:
    if not any(row.split for row in rows):
        return rows
    of_study: dict[str, str] = {}
    for row in rows:
        if row.study_id and row.split and of_study.setdefault(row.study_id, row.split) != row.split:
            raise InputError(
                f"Line {row.line}: study {row.study_id} is in both {of_study[row.study_id]} and {row.split}. "
                "Give all its rows one split."
            )
    return [row for row in rows if of_study.get(row.study_id, row.split) in splits]


def _parts(row: Row, folder: Path, skipped: Skipped) -> Iterator[Study]:
    """The row as a part of one study, or of several if it names a folder that holds several."""
    text = _report_text(row, skipped)
    files = _files(row.image, folder, skipped)
    labels = frozenset(map(str.strip, row.labels.split(";"))) - {""}
    part = Study(row.study_id, tuple(files), text, row.patient_id, row.split, labels)
    if row.study_id:
        yield part
        return
    # The patient counts too, since careless anonymisers give unrelated studies one UID.
    groups: dict[tuple[str, str], list[DiskFile]] = defaultdict(list)
    for file in files:
        header = read_header(file)
        groups[header.study_uid, header.patient_id if header.study_uid else ""].append(file)
    loose = groups.pop(("", ""), [])
    found = [
        replace(part, id=uid, patient_id=row.patient_id or patient, images=tuple(images), text=None)
        for (uid, patient), images in groups.items()
    ]
    if row.line == 0:  # a folder as the corpus: nothing says that files without a UID belong together
        yield from found
        yield from (Study(digest(str(file.path.relative_to(folder)))[:16], (file,)) for file in loose)
    elif len(found) == 1:
        yield replace(found[0], images=part.images, text=text)
    elif not found:
        yield replace(part, id=digest(row.image, row.report, row.patient_id)[:16])
    else:
        yield from found
        if text:
            skipped.add(f"line {row.line}", "A report is left unpaired: its row's folder holds several studies.")
            yield replace(part, id=digest(row.image, row.report)[:16], images=())


def _report_text(row: Row, skipped: Skipped) -> str | None:
    try:
        return Report(row.report.replace("\r\n", "\n")).text if row.report else None
    except InputError as error:
        skipped.add(f"line {row.line}", str(error))
        return None


def _files(cell: str, folder: Path, skipped: Skipped) -> list[DiskFile]:
    if not cell:
        return []
    path = folder / cell.replace("\\", "/")  # tables are often made on Windows
    files = files_in(path)
    if not files:
        skipped.add(str(path), "The folder is empty.")
    return files


def _merge(parts: list[Study], skipped: Skipped) -> list[Study]:
    """One study; or, where its rows disagree about the patient or the report, its parts, each alone."""
    study_id, split = parts[0].id, next((part.split for part in parts if part.split), "")
    patients = sorted({part.patient_id for part in parts} - {""})
    texts = {" ".join(part.text.split()): part for part in parts if part.text}
    if len(patients) <= 1 and len(texts) <= 1:
        text = next((part.text for part in parts if part.text), None)
        labels = frozenset(label for part in parts for label in part.labels)
        study = Study(study_id, _images(parts), text, "".join(patients), split, labels)
        return [study] if study.images or study.text else []
    cause = "two patients" if len(patients) > 1 else "different reports"
    skipped.add(f"study {study_id}", f"A study's rows name {cause}, so its images and reports are left unpaired.")
    alone = [replace(part, id=f"{study_id}~{digest(text)[:8]}", images=()) for text, part in sorted(texts.items())]
    for patient in sorted({part.patient_id for part in parts}):
        if images := _images(part for part in parts if part.patient_id == patient):
            alone.append(Study(f"{study_id}~{digest('images', patient)[:8]}", images, None, patient, split))
    return alone


def _images(parts: Iterable[Study]) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(image for part in parts for image in part.images))
