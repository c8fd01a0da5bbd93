"""A study's images, with what their headers say of them, before any report is joined."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from radseek.corpus import documents
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.digest import digest
from radseek.errors import InputError
from radseek.facts import NOTHING, Facts, known, labels, merged, read_age, read_day, read_sex
from radseek.images.archives import members
from radseek.images.header import Header, read_header
from radseek.images.source import Source, files_in
from radseek.reports.names import name_parts

SHARED_ID = "Two patients share a study's id, UID or accession number."


@dataclass(slots=True, eq=False)
class Exam:
    """Of one patient, as far as the headers tell."""

    id: str
    uid: str = ""
    patient_id: str = ""
    files: list[Source] = field(default_factory=list)
    accessions: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    modalities: tuple[str, ...] = ()
    body_parts: tuple[str, ...] = ()
    facts: Facts = NOTHING
    rows: tuple[Row, ...] = ()  # that are known to belong to it
    doubt: str = ""  # why no report may be paired with it

    def add(self, file: Source, header: Header) -> None:
        self.files.append(file)
        self.accessions = _with(self.accessions, known(header.accession))
        self.names = _with(self.names, header.patient_name)
        self.dates = _with(self.dates, header.date.replace(".", ""))
        self.modalities = _with(self.modalities, header.modality)
        self.body_parts = _with(_with(self.body_parts, header.body_part), header.description)
        own = (known(header.accession), header.study_uid, day := read_day(header.date), read_sex(header.sex))
        kinds = (labels(each) for each in (header.modality, header.body_part, header.view))
        self.facts = merged([self.facts, Facts(*own, read_age(header.age, read_day(header.born), day), *kinds)])


def files_at(path: Path, skipped: Skipped) -> Iterator[Source]:
    """A file, a folder to any depth, or the folder of a DICOMDIR; with what the zips among them hold."""
    files = files_in(path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path)
    if not files:
        skipped.add(str(path), "The folder is empty.")
    for file in files:
        try:
            yield from members(file) if file.path.suffix.lower() == ".zip" else [file]
        except InputError as error:
            skipped.add(file.locator, str(error))


def sort_files(files: Iterable[Source], reports: list[Row], skipped: Skipped) -> Iterator[tuple[Source, Header]]:
    """The images. Reports in DICOM go to `reports`, and the rest is skipped."""
    for file in files:
        header = read_header(file)
        if header.is_image:
            yield file, header
            continue
        try:
            if not header.is_report:
                raise InputError(header.problem)
            reports.append(documents.read_dicom(file, header))
        except InputError as error:
            skipped.add(file.locator, str(error))


def group_by_header(images: Iterable[tuple[Source, Header]], root: object) -> list[Exam]:
    """A file with no UID or accession number stands alone."""
    exams: dict[tuple[str, str], Exam] = {}
    for file, header in images:
        loose = file.locator.removeprefix(str(root))
        study = header.study_uid or known(header.accession) or digest(loose)[:16]
        if (key := (study, whose(header))) not in exams:
            exams[key] = Exam(study, header.study_uid, known(header.patient_id))
        exams[key].add(file, header)
    patients = Counter(study for study, _ in exams)
    for (study, _), exam in exams.items():
        if len(exam.dates) > 1 or (len(exam.accessions) > 1 and not exam.patient_id) or not one_person(exam.names):
            exam.doubt = "The images of one study UID differ in their date, accession number or patient's name."
        if patients[study] > 1:
            exam.id, exam.doubt = f"{study}~{digest('images', exam.patient_id or exam.files[0].locator)[:8]}", SHARED_ID
    return list(exams.values())


def one_person(names: Iterable[str]) -> bool:
    """False where two of the names have no part in common."""
    spelled = [parts for name in names if (parts := set(name_parts(name)))]
    return all(parts & spelled[0] for parts in spelled)


def whose(header: Header) -> str:
    """The patient counts beside the UID, since careless anonymisers give unrelated studies the same."""
    return known(header.patient_id) or header.patient_name


def _with(values: tuple[str, ...], value: str) -> tuple[str, ...]:
    return values if not value or value in values else (*values, value)
