"""Join reports to images. Where a pairing is in doubt, it is not made."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath

from radseek.corpus.damage import as_number, could_be, has_any, is_rounded, split_ids
from radseek.corpus.exams import SHARED_ID, Exam, one_person
from radseek.corpus.kinds import agrees, clashes
from radseek.corpus.row import Row
from radseek.facts import known
from radseek.images.framing import MAX_VIEWS

Ids = Callable[[Exam], Iterable[str]]

OTHER_PATIENT = "A report's patient id contradicts the images' header."
_NO_IMAGES = "No images have the report's id."
_DAMAGED = "An id may have lost digits in a spreadsheet, and patient and date do not confirm it. Export ids as text."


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
        self._patients = _grouped({exam.patient_id for exam in exams}, lambda patient: [as_number(patient)])
        self._exams_of_day = _grouped(exams, lambda exam: (_day(exam.patient_id, date) for date in exam.dates))
        self._rows_of_day = _grouped(rows, lambda row: [_day(row.patient_id, row.date)])
        claims = _grouped(rows, lambda row: [row.study_uid, row.study_id, *self._accessions(row)])
        self._shared = {
            cell for cell, each in claims.items() if len({as_number(known(row.patient_id)) for row in each} - {""}) > 1
        }

    def exams_of(self, row: Row) -> list[Exam]:
        """Raises a `Doubt` where there are none."""
        if row.study_uid or self._accessions(row):
            found = self._by_uid_or_accession(row)
        elif not (found := self._by_name(row)) and not row.file_name and (row.date or not row.study_id):
            found = [self._by_day(row, lambda exam: True)]
        if not found:
            raise Doubt(_NO_IMAGES)
        if len({exam.patient_id or exam.names for exam in found}) > 1:
            raise Doubt("A report names the studies of two patients.", found)
        if not (found := [exam for exam in found if not clashes(row, exam)]):
            raise Doubt("A report's modality contradicts the images' header.")
        return found

    def _by_uid_or_accession(self, row: Row) -> list[Exam]:
        accessions = self._accessions(row)
        by_uid = self._by_id(row, row.study_uid, _uid) if row.study_uid else []
        if accessions and not all(has_any(exam.accessions, accessions) for exam in by_uid):
            raise Doubt("A report's accession number contradicts the images' header.", by_uid)
        if by_uid and len(accessions) < 2:
            return by_uid
        found = list(by_uid)
        for cell in accessions:
            exams = self._by_id(row, cell, _accessions)
            if len({exam.dates for exam in exams}) > 1 and not (exams := [e for e in exams if row.date in e.dates]):
                raise Doubt("Studies of several dates have the report's accession number.")
            found += [exam for exam in exams if exam not in found]
        if row.study_uid and not by_uid and not all(_same_day(row, exam) for exam in found):
            raise Doubt("A report's study UID contradicts the images' header.")
        if any(
            row.file_name in _any_id(e) and e not in found
            for e in self._tables[_any_id].get(as_number(row.file_name), [])
        ):
            raise Doubt("A report's file is named after another study than the one that it states.")
        return found

    def _accessions(self, row: Row) -> list[str]:
        whole = as_number(row.accession) in self._tables[_accessions]
        return list(filter(known, [row.accession] if whole else split_ids(row.accession)))

    def _by_name(self, row: Row) -> list[Exam]:
        if not (name := row.study_id or row.file_name):
            return []
        if by_id := self._by_id(row, name, _any_id):
            return by_id
        named = [exam for exam in self._named.get(name, []) if row.file_name or not exam.uid]
        if row.file_folder:
            named = [exam for exam in named if row.file_folder in PurePath(exam.files[0].locator).parts]
        # Files without a UID that share a name or a folder are one study's views, if they are in one folder.
        folders = {PurePath(file.locator).parent for exam in named for file in exam.files}
        if len(named) > 1 and (any(exam.uid for exam in named) or len(folders) > 1):
            raise Doubt("Several studies have files or folders of the report's name.")
        return self._of_patient(row, named)

    def _by_id(self, row: Row, cell: str, ids: Ids) -> list[Exam]:
        def fits(exam: Exam) -> bool:
            return any(could_be(cell, each) for each in ids(exam))

        if is_rounded(cell):  # many ids round alike, so this says little more than that there was one
            found = [self._by_day(row, fits)]
        else:
            alike = list(filter(fits, self._tables[ids].get(as_number(cell), [])))
            found = [exam for exam in alike if cell in ids(exam)]
            if cell in self._shared:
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
            # Either alone proves little: anonymisers change names, and a RIS may give the day of the order.
            other_day = row.date and exam.dates and row.date not in exam.dates
            if (
                other_day
                and not (known(row.patient_id) and exam.patient_id)
                and not one_person((*row.names, *exam.names))
            ):
                raise Doubt("A report's patient name and date contradict the images' header.")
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
        if len(alike) > 1 or (alike and alike != [row.patient_id] and not is_rounded(row.accession or row.study_id)):
            raise Doubt(_DAMAGED)
        that_day = list(filter(fits, self._exams_of_day.get(_day(row.patient_id, row.date), [])))
        if not that_day:
            raise Doubt("No images are of the report's patient and date.")
        possible = [exam for exam in that_day if agrees(row, exam, for_sure=False)]
        if len(possible) > 1:
            raise Doubt("The patient has several studies on the report's date.")
        if not possible or not agrees(row, exam := possible[0], for_sure=True):
            raise Doubt("The images of the report's date are not known to be of its modality and body part.")
        for rival in self._rows_of_day[_day(row.patient_id, row.date)]:
            numbers = self._accessions(rival)
            elsewhere = (numbers and not has_any(exam.accessions, numbers)) or rival.study_uid not in ("", exam.uid)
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


def _day(patient: str, date: str) -> str:
    return f"{as_number(patient)} {date}"


def _differ(row: Row, exam: Exam) -> bool:
    return bool(known(row.patient_id) and exam.patient_id and not could_be(row.patient_id, exam.patient_id))


def _same_day(row: Row, exam: Exam) -> bool:
    return bool(known(row.patient_id) and exam.patient_id and not _differ(row, exam) and row.date in exam.dates)


def _grouped[Item](items: Iterable[Item], keys: Callable[[Item], Iterable[str]]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        for key in set(keys(item)) - {""}:
            groups[key].append(item)
    return dict(groups)
