"""Where studies come from: a table, or a folder of images or a PACS with its reports beside it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field, field_validator

from radseek.corpus.disk import Disk
from radseek.corpus.exams import group_by_header
from radseek.corpus.pairing import pair
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.study import Notes, Study, summarise
from radseek.corpus.versions import whole_reports
from radseek.deletions import Deletions
from radseek.errors import InputError
from radseek.pacs.address import Pacs
from radseek.progress import Observer, unobserved


class Corpus(BaseModel, frozen=True):
    """An index records this, so that a rebuild reads the same way."""

    path: Path | Pacs
    reports: Path | None = None
    columns: dict[str, str] = {}  # for a field, the name of its column, where that cannot be told
    encoding: str | None = None
    deletions: Path | None = Field(None, exclude=True)  # an index's list of the studies to leave out

    @field_validator("path", "reports")
    @classmethod
    def _absolute(cls, path: object) -> object:
        return path.absolute() if isinstance(path, Path) else path

    def read(
        self,
        skipped: Skipped,
        splits: Collection[str] | None = None,
        observer: Observer = unobserved,
        recall: Callable[[str], bytes | None] = lambda key: None,
    ) -> list[Study]:
        """The studies, in order of id. Where a table has splits, no file of a split outside `splits` is opened.

        `recall` gives the data of the `Notes` that an earlier reading made.
        """
        if isinstance(self.path, Path) and not self.path.exists():
            raise InputError(f"The corpus {self.path} does not exist. Give a table, a folder of images, or a URL.")
        if self.reports and not self.reports.exists():
            raise InputError(f"The reports {self.reports} do not exist. Give a table, or a folder of reports.")
        try:
            b" ".decode(self.encoding or "utf-8", "ignore")
        except LookupError as error:
            raise InputError(f"There is no encoding named {self.encoding}.") from error
        embedded, notes = list[Row](), dict[str, Notes]()
        disk = Disk(self.path, self.reports, self.columns, self.encoding)
        if isinstance(self.path, Pacs):
            from radseek.corpus.remote import pacs_images

            reports = disk.rows(self.reports, skipped) if self.reports else []
            exams = group_by_header(pacs_images(self.path, embedded, notes, recall, skipped, observer), self.path)
        else:
            exams, reports = disk.exams(self.path, embedded, splits, skipped, observer)
        studies = pair(exams, whole_reports(reports, skipped), whole_reports(embedded, skipped), skipped)
        studies = self._less_deleted(_with_notes(studies, notes) if notes else studies, skipped)
        skipped.found = summarise(studies)
        return studies

    def _less_deleted(self, studies: list[Study], skipped: Skipped) -> list[Study]:
        if not self.deletions or not (deletions := Deletions.read(self.deletions)).studies:
            return studies
        marks, kept = deletions.marks(), []
        for study in studies:
            if study.id in deletions.studies or any(map(marks.agreeing, study.marks())):
                skipped.add(f"study {study.id}", "The study has been deleted from the index.")
            else:
                kept.append(study)
        return kept


def _with_notes(studies: list[Study], notes: dict[str, Notes]) -> list[Study]:
    """Notes are erased with their study. So where one has been split, neither part has any."""
    split = {each for study in studies for each in (study.id.partition("~")[0], *study.other_ids) if each != study.id}
    return [study if study.id in split else replace(study, notes=notes.get(study.id)) for study in studies]
