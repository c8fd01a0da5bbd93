"""From exams and reports to studies: paired where that is sure, and else each alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from radseek.corpus.damage import is_rounded
from radseek.corpus.exams import Exam
from radseek.corpus.join import Doubt, Joiner
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.study import Study
from radseek.corpus.texts import kept
from radseek.corpus.versions import settle
from radseek.digest import digest
from radseek.facts import NOTHING, Facts, merged
from radseek.reports import MAX_CHARACTERS
from radseek.reports.names import mask_person

Names = dict[str, set[str]]  # by patient id
_NUMBERED = re.compile(r"(?:[A-Z]{1,3}|s)?[\d._-]+")


def pair(exams: list[Exam], rows: Sequence[Row], embedded: Sequence[Row], skipped: Skipped) -> list[Study]:
    """`embedded` are the reports that lay among the images. They count for a study that has no other."""
    names: Names = defaultdict(set)
    everything: list[Exam | Row] = [*exams, *rows, *embedded, *(row for exam in exams for row in exam.rows)]
    for each in everything:
        if each.patient_id and each.names:
            names[each.patient_id.lstrip("0")].update(each.names)
    left = _join(exams, rows, skipped) + _join(exams, embedded, skipped)
    studies = [study for exam in [*_gather_views(exams), *_alone(left)] for study in _studies(exam, names, skipped)]
    uses = Counter(study.id for study in studies)
    distinct = (
        replace(study, id=f"{study.id}~{digest(study.text or '', study.patient_id)[:8]}")
        if uses[study.id] > 1 and not study.images
        else study
        for study in studies
    )
    return sorted({study.id: study for study in distinct}.values(), key=lambda study: study.id)


def _join(exams: list[Exam], rows: Sequence[Row], skipped: Skipped) -> list[Row]:
    """Give exams their rows, and return those that belong to none."""
    if not (rows := [row for row in rows if row.report]):
        return []
    reported = {exam for exam in exams if any(row.report for row in exam.rows)}
    joiner, left = Joiner([exam for exam in exams if exam.files], rows), []
    for row in rows:
        try:
            found = joiner.exams_of(row)
        except Doubt as doubt:
            for exam in set(doubt.exams) - reported:
                exam.doubt = exam.doubt or doubt.reason
            skipped.unpaired.add(row.where, doubt.reason)
            left.append(replace(row, names=(*row.names, *(name for exam in doubt.exams for name in exam.names))))
        else:
            if reported.issuperset(found):
                skipped.add(row.where, "The study has a report already.")
            for exam in set(found) - reported:
                exam.rows += (row,)
    return left


def _gather_views(exams: list[Exam]) -> list[Exam]:
    """Files without any id each stand alone, until one report names them all."""
    gathered: dict[object, Exam] = {}
    for exam in exams:
        name = next((row.study_id or row.file_name for row in exam.rows if not row.image), "")
        first = gathered.setdefault((name, exam.rows) if name and not (exam.uid or exam.accessions) else exam, exam)
        if first is not exam:
            first.files += exam.files
            first.facts = merged([first.facts, exam.facts])
    return list(gathered.values())


def _alone(rows: Sequence[Row]) -> list[Exam]:
    """Reports without images, with the versions of each together."""
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        given = next(
            (each for each in (row.study_uid, row.accession, row.study_id) if each and not is_rounded(each)), ""
        )
        # A file's name may be the patient's.
        named = row.file_name if _NUMBERED.fullmatch(row.file_name) else ""
        groups[given or named or digest(row.report, row.patient_id, row.date)[:16], row.patient_id].append(row)
    return [Exam(study, patient_id=patient, rows=tuple(each)) for (study, patient), each in groups.items()]


def _studies(exam: Exam, names: Names, skipped: Skipped) -> Iterator[Study]:
    patients = {exam.patient_id, *(row.patient_id for row in exam.rows)} - {""}
    known = {*exam.names, *(name for row in exam.rows for name in row.names)}
    known.update(*(names.get(patient.lstrip("0"), ()) for patient in patients))

    def masked(rows: Sequence[Row]) -> list[str]:
        return [mask_person(text, known)[:MAX_CHARACTERS] for text in settle(rows)]

    texts, split = masked(exam.rows), next((row.split for row in exam.rows if row.split), "")
    labels = frozenset(label.strip() for row in exam.rows for label in row.labels.split(";")) - {""}
    patient = exam.patient_id or min(patients, default="")
    images = Study(exam.id, tuple(dict.fromkeys(exam.files)), "", patient, split, labels, _ids(exam), exam.facts)
    doubt = exam.doubt or ("A study has different reports, and neither supersedes the other." if len(texts) > 1 else "")
    if not doubt:
        if exam.files or texts:
            yield replace(images, words=kept(texts[0]) if texts else "", facts=_facts(exam.facts, exam.rows))
        if exam.files and not texts:
            skipped.unpaired.add(exam.files[0].locator, "No report names these images.")
        return
    if exam.files or texts:
        skipped.unpaired.add(f"study {exam.id}", doubt)
    if exam.files:
        yield replace(images, patient_id=exam.patient_id)
    for patient in sorted({row.patient_id for row in exam.rows}):
        for text in masked(own := [row for row in exam.rows if row.patient_id == patient]):
            alone, facts = f"{exam.id}~{digest(text, patient)[:8]}", _facts(NOTHING, own)
            yield Study(alone, (), kept(text), patient, split, other_ids=_ids(exam), facts=facts)


def _facts(of_headers: Facts, rows: Sequence[Row]) -> Facts:
    """The headers come first; but they often name the wrong view."""
    of_rows = merged(row.facts for row in rows)
    both = merged([of_headers, of_rows])
    return replace(both, views=of_rows.views) if of_rows.views else both


def _ids(exam: Exam) -> tuple[str, ...]:
    of_rows = (each for row in exam.rows for each in (row.study_id, row.study_uid, row.accession))
    ids = tuple(each for each in dict.fromkeys((exam.uid, *exam.accessions, *of_rows)) if each and not is_rounded(each))
    return ids or tuple(file.locator for file in exam.files[:1])
