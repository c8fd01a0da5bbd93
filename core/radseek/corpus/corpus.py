"""Where studies come from: a table, or a folder of images or a PACS with its reports beside it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path, PurePath

from pydantic import BaseModel, Field, field_validator

from radseek.corpus import documents
from radseek.corpus.exams import Exam, files_at, group_by_header, sort_files
from radseek.corpus.layouts import layout_rows
from radseek.corpus.listed import in_splits, listed_exams
from radseek.corpus.pairing import pair
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.study import Notes, Study, summarise
from radseek.corpus.table import read_table
from radseek.corpus.versions import whole_reports
from radseek.deletions import Deletions
from radseek.errors import InputError
from radseek.images.source import Source, files_in
from radseek.pacs.address import Pacs
from radseek.progress import Observer, track, unobserved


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
        embedded, notes = list[Row](), dict[str, Notes]()
        if isinstance(self.path, Pacs):
            from radseek.corpus.remote import pacs_images

            reports = self._reports(self.reports, skipped) if self.reports else []
            exams = group_by_header(pacs_images(self.path, embedded, notes, recall, skipped, observer), self.path)
        else:
            exams, reports = self._on_disk(self.path, embedded, splits, skipped, observer)
        studies = pair(exams, whole_reports(reports, skipped), whole_reports(embedded, skipped), skipped)
        studies = self._less_deleted(_with_notes(studies, notes) if notes else studies, skipped)
        skipped.found = summarise(studies)
        return studies

    def _on_disk(
        self, path: Path, embedded: list[Row], splits: Collection[str] | None, skipped: Skipped, observer: Observer
    ) -> tuple[list[Exam], list[Row]]:
        listed = self._layout(path, skipped) if _holds_files(path) else self._table(path, skipped)
        reports = self._reports(self.reports, skipped) if self.reports and not (listed and path.is_dir()) else []
        if listed or not _holds_files(path):
            listed = whole_reports(listed if splits is None else in_splits(listed, splits), skipped)
            return listed_exams(listed, path.parent, embedded, skipped), reports
        read_already = {str(self.reports), *(row.where for row in reports)}
        files = [file for file in files_at(path, skipped) if file.locator not in read_already]
        images = sort_files(track(files, len(files), "Reading headers", observer), embedded, skipped)
        return group_by_header(images, path), reports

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

    def _layout(self, path: Path, skipped: Skipped) -> list[Row]:
        if not path.is_dir() or (self.reports and not self.reports.is_dir()):
            return []
        return layout_rows(
            list(dict.fromkeys(file for each in (path, self.reports) if each for file in files_in(each))), skipped
        )

    def _table(self, path: Path, skipped: Skipped) -> list[Row]:
        # With two tables, --column is about the reports.
        columns = self.columns if path == (self.reports or self.path) else {}
        return read_table(path, columns, self.encoding, skipped)

    def _reports(self, path: Path, skipped: Skipped) -> list[Row]:
        if not _holds_files(path):
            rows = self._table(path, skipped)
            if not any(row.report for row in rows):
                raise InputError(f"{path.name} has no report text. Name its column with --column report=NAME.")
            files = (PurePath(row.image.replace("\\", "/")) for row in rows)
            return [
                replace(row, image="", file_name=file.stem, file_folder=file.parent.name)
                for row, file in zip(rows, files, strict=True)
            ]
        rows, others = [], list[Source]()
        for file in files_at(path, skipped):
            if not file.locator.lower().endswith(documents.SUFFIXES):
                # Those that lie among the images are read with them.
                others += [] if PurePath(file.locator).is_relative_to(str(self.path)) else [file]
                continue
            try:
                folder = PurePath(file.locator).parent
                rows.append(
                    replace(documents.read_file(file, self.encoding), file_folder=folder.name * (folder != path))
                )
            except InputError as error:
                skipped.add(file.locator, str(error))
                rows.append(Row(file.locator))
        for file, _ in sort_files(others, rows, skipped):
            if not PurePath(str(self.path)).is_relative_to(path):
                skipped.add(file.locator, "The file among the reports is an image.")
        return rows


def _holds_files(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip" or path.name.upper() == "DICOMDIR"


def _with_notes(studies: list[Study], notes: dict[str, Notes]) -> list[Study]:
    """Notes are erased with their study. So where one has been split, neither part has any."""
    split = {each for study in studies for each in (study.id.partition("~")[0], *study.other_ids) if each != study.id}
    return [study if study.id in split else replace(study, notes=notes.get(study.id)) for study in studies]
