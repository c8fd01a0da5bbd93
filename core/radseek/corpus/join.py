"""Join reports to images. Where a pairing is in doubt, it is not made."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath
from typing import TypeVar

from radseek.corpus.damage import as_number, could_be, is_rounded
from radseek.corpus.exams import SHARED_ID, Exam
from radseek.corpus.kinds import agrees, clashes
from radseek.corpus.row import Row, known
from radseek.images.framing import MAX_VIEWS

Item = TypeVar("Item")
Ids = Callable[[Exam], Iterable[str]]

OTHER_PATIENT = "A report's patient id contradicts the images' header."
_NO_IMAGES = "No images have the report's id."
_DAMAGED = "An id may have lost digits in a spreadsheet, and patient and date do not confirm it. Export ids as text."
_SEVERAL = re.compile(r"[\s,;|，；、]+")


class Doubt(Exception):
    """Why a report is not paired, and the images that then must not be paired with any other."""

    def __init__(self, reason: str, exams: Iterable[Exam] = ()) -> None:
        self.reason, self.exams = reason, list(exams)


class Joiner:
    def __init__(self, exams: Sequence[Exam], rows: Sequence[Row]) -> None:
        def table(ids: Ids) -> dict[str, list[Exam]]:
            return _grouped(exams, lambda exam: map(as_number, ids(exam)))

        wanted = {row.file_name for row in rows} | {row.study_id for row in rows}
        self._tables: dict[Ids, dict[str, list[Exam]]] = {ids: table(ids) for ids in (_uid, _accessions, _any_id)}
        self._named = _grouped(exams, lambda exam: _file_names(exam) & wanted)
        self._patients = table(lambda exam: [exam.patient_id])
        self._same_day = _grouped(rows, lambda row: [f"{as_number(row.patient_id)} {row.date}"])
        self._claims = _grouped(rows, lambda row: [row.study_uid, row.study_id, *self._accessions(row)])

    def exams_of(self, row: Row) -> list[Exam]:
        """Raises a `Doubt` where there are none."""
        accessions, patient = self._accessions(row), known(row.patient_id)
        by_uid = self._by_id(row, row.study_uid, _uid) if row.study_uid else []
        if by_uid and accessions and not all(_has_any(exam, accessions) for exam in by_uid):
            raise Doubt("A report's accession number contradicts the images' header.", by_uid)
        found = list(dict.fromkeys(by_uid + [e for cell in accessions for e in self._by_id(row, cell, _accessions)]))
        if row.study_uid and not by_uid and not all(patient and exam.patient_id for exam in found):
            raise Doubt("A report's study UID contradicts the images' header.")
        if by_uid and len(accessions) < 2:
            found = by_uid
        if not accessions and not row.study_uid:
            found = self._by_name(row) if row.study_id or row.file_name else [self._by_day(row, lambda exam: True)]
        if not found:
            raise Doubt(_NO_IMAGES)
        if len({exam.patient_id for exam in found}) > 1:
            raise Doubt("A report names the studies of two patients.", found)
        if all(clashes(row, exam) for exam in found):
            raise Doubt("A report's modality contradicts the images' header.")
        return found

    def _accessions(self, row: Row) -> list[str]:
        whole = is_rounded(row.accession) or as_number(row.accession) in self._tables[_accessions]
        return list(filter(known, [row.accession] if whole else _SEVERAL.split(row.accession)))

    def _by_name(self, row: Row) -> list[Exam]:
        name = row.study_id or row.file_name
        by_id = self._by_id(row, name, _any_id)
        named = [exam for exam in self._named.get(name, []) if row.file_name or not exam.uid]
        # Files without a UID that share a name or a folder are one study's views, if they are few and in one folder.
        folders = {PurePath(file.locator).parent for exam in named for file in exam.files}
        if not by_id and len(named) > 1 and (any(exam.uid for exam in named) or len(folders) > 1):
            raise Doubt("Several studies have files or folders of the report's name.")
        return by_id or self._of_patient(row, named)

    def _by_id(self, row: Row, cell: str, ids: Ids) -> list[Exam]:
        def fits(exam: Exam) -> bool:
            return any(could_be(cell, each) for each in ids(exam))

        if is_rounded(cell):  # many ids round alike, so this says little more than that there was one
            found = [self._by_day(row, fits)]
        else:
            alike = list(filter(fits, self._tables[ids].get(as_number(cell), [])))
            found = [exam for exam in alike if cell in ids(exam)]
            if len({as_number(each.patient_id) for each in self._claims.get(cell, []) if known(each.patient_id)}) > 1:
                raise Doubt(SHARED_ID, alike)
            others = [exam for exam in alike if exam not in found]
            if others and (not found or any(not _differ(row, exam) for exam in others)):
                found = [exam for exam in alike if _same_day(row, exam)]
                if len({each for exam in found for each in ids(exam) if could_be(cell, each)}) != 1:
                    raise Doubt(_DAMAGED)
        for each in {each for exam in found for each in ids(exam) if could_be(cell, each)}:
            holders = [exam for exam in self._tables[ids][as_number(each)] if each in ids(exam)]
            if len({exam.patient_id or exam.names for exam in holders}) > 1:
                raise Doubt(SHARED_ID, holders)
        return self._of_patient(row, found)

    def _of_patient(self, row: Row, exams: list[Exam]) -> list[Exam]:
        for exam in exams:
            if _differ(row, exam):
                raise Doubt(OTHER_PATIENT, exams)
            spelled = known(row.patient_id).casefold()
            if spelled and exam.patient_id.casefold() not in ("", spelled) and not _same_day(row, exam):
                raise Doubt(_DAMAGED)
        return exams

    def _by_day(self, row: Row, fits: Callable[[Exam], bool]) -> Exam:
        """The one study of that patient and day which this report, and no other, could be about."""
        has_id = bool(row.accession or row.study_uid or row.study_id)
        if not known(row.patient_id) or not row.date:
            raise Doubt(
                _DAMAGED if has_id else "A report has no study UID or accession number, nor a patient and date."
            )
        alike = self._patients.get(as_number(row.patient_id), [])
        if any(exam.patient_id != row.patient_id for exam in alike) and (
            not has_id or len({exam.patient_id for exam in alike}) > 1
        ):
            raise Doubt(_DAMAGED)
        that_day = [exam for exam in alike if _same_day(row, exam) and fits(exam)]
        if not that_day:
            raise Doubt("No images are of the report's patient and date.")
        possible = [exam for exam in that_day if agrees(row, exam, for_sure=False)]
        if len(possible) > 1:
            raise Doubt("The patient has several studies on the report's date.")
        if not possible or not agrees(row, exam := possible[0], for_sure=True):
            raise Doubt("The images of the report's date are not known to be of its modality and body part.")
        for rival in self._same_day[f"{as_number(row.patient_id)} {row.date}"]:
            numbers = self._accessions(rival)
            elsewhere = (numbers and not _has_any(exam, numbers)) or rival.study_uid not in ("", exam.uid)
            if rival.report.split() != row.report.split() and not elsewhere and agrees(rival, exam, for_sure=False):
                raise Doubt("The patient has several reports on that date.")
        return exam


def _uid(exam: Exam) -> Iterable[str]:
    return [exam.uid]


def _accessions(exam: Exam) -> Iterable[str]:
    return exam.accessions


def _any_id(exam: Exam) -> Iterable[str]:
    return {exam.id, exam.uid, *exam.accessions}


def _file_names(exam: Exam) -> set[str]:
    """Not a slice's, which is a mere count; nor a patient's, who may have other studies."""
    paths = [PurePath(file.locator) for file in exam.files]
    stems = {path.stem for path in paths if len(paths) <= MAX_VIEWS}
    return (stems | {folder.name for path in paths for folder in path.parents[:2]}) - {exam.patient_id, *exam.names}


def _has_any(exam: Exam, accessions: Sequence[str]) -> bool:
    """True also where its headers have none."""
    return not exam.accessions or any(could_be(cell, each) for cell in accessions for each in exam.accessions)


def _differ(row: Row, exam: Exam) -> bool:
    return bool(known(row.patient_id) and exam.patient_id and not could_be(row.patient_id, exam.patient_id))


def _same_day(row: Row, exam: Exam) -> bool:
    return bool(known(row.patient_id) and exam.patient_id and not _differ(row, exam) and row.date in exam.dates)


def _grouped(items: Iterable[Item], keys: Callable[[Item], Iterable[str]]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        for key in set(keys(item)) - {""}:
            groups[key].append(item)
    return dict(groups)
