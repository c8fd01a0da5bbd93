"""The images that a table lists beside its reports."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from radseek.corpus.damage import could_be, has_any, is_rounded, split_ids
from radseek.corpus.exams import SHARED_ID, Exam, files_at, sort_files
from radseek.corpus.join import OTHER_PATIENT
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.digest import digest
from radseek.errors import InputError
from radseek.facts import known
from radseek.images.header import Header
from radseek.images.source import Source

Part = tuple[Row, list[tuple[Source, Header]]]


def in_splits(rows: list[Row], splits: Collection[str]) -> list[Row]:
    if not any(row.split for row in rows):
        return rows
    of_study: dict[str, str] = {}
    for row in rows:
        if (study := _study_id(row)) and row.split and of_study.setdefault(study, row.split) != row.split:
            raise InputError(
                f"{row.where}: study {study} is in both {of_study[study]} and {row.split}. Give all its rows one split."
            )
    return [row for row in rows if of_study.get(_study_id(row), row.split) in splits]


def listed_exams(rows: Sequence[Row], folder: Path, reports: list[Row], skipped: Skipped) -> list[Exam]:
    """Each with its rows. Reports in DICOM that lie among the images go to `reports`."""
    studies: dict[str, list[Part]] = defaultdict(list)
    for row in rows:
        path = folder / row.image.replace("\\", "/")  # tables are often made on Windows
        images = list(sort_files(files_at(path, skipped), reports, skipped)) if row.image else []
        found: dict[str, list[tuple[Source, Header]]] = defaultdict(list)
        for file, header in images:
            found[header.study_uid].append((file, header))
        uids = [uid for uid in found if uid]
        if _study_id(row) or len(uids) <= 1:
            made = digest(row.image, row.report, row.patient_id)[:16]
            studies[_study_id(row) or "".join(uids) or made].append((row, images))
            continue
        for uid in uids:
            studies[uid].append((Row(row.where, patient_id=row.patient_id, split=row.split), found[uid]))
        if row.report:
            skipped.unpaired.add(row.where, "A report's row names a folder that holds several studies.")
            studies[digest(row.image, row.report)[:16]].append((row, []))
    return [exam for study, parts in studies.items() for exam in _merge(study, parts)]


def _study_id(row: Row) -> str:
    """A rounded id would make one study of many."""
    return next((each for each in (row.study_id, row.study_uid, row.accession) if each and not is_rounded(each)), "")


def _contradicts(row: Row, header: Header) -> bool:
    other_uid = row.study_uid and header.study_uid not in ("", row.study_uid)
    stated = known(header.accession)
    return bool(
        other_uid or (row.accession and stated and not has_any([stated], [row.accession, *split_ids(row.accession)]))
    )


def _merge(study: str, parts: list[Part]) -> list[Exam]:
    """One exam; or, where its rows and headers name two patients, each one's images alone."""
    rows = tuple(row for row, _ in parts)
    images = {file: header for _, each in parts for file, header in each}
    listed = sorted({row.patient_id for row in rows} - {""})
    stated = sorted({known(header.patient_id) for header in images.values()} - {""})
    contradicted = listed and stated and known(listed[0]) and not could_be(listed[0], stated[0])
    doubt = SHARED_ID if len(listed) > 1 or len(stated) > 1 else OTHER_PATIENT if contradicted else ""
    if any(_contradicts(row, header) for row, each in parts for _, header in each):
        doubt = doubt or "A row's accession number or study UID contradicts the header of the images that it lists."
    if not doubt:
        uids = {header.study_uid for header in images.values()}
        exam = Exam(study, uids.pop() if len(uids) == 1 else "", "".join(stated or listed), rows=rows)
        for file, header in images.items():
            exam.add(file, header)
        return [exam]
    exams: dict[str, Exam] = {}
    for row, each in parts:
        for file, header in each:
            patient = known(header.patient_id) or row.patient_id
            alone = f"{study}~{digest('images', patient)[:8]}"
            exams.setdefault(patient, Exam(alone, patient_id=patient, doubt=doubt)).add(file, header)
    names = tuple(name for exam in exams.values() for name in exam.names)
    return [*exams.values(), Exam(study, names=names, rows=rows, doubt=doubt)]
