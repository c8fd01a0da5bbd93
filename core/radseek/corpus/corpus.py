"""Where studies come from: a table, or a folder of images with its reports beside it."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePath

from pydantic import BaseModel, Field, field_validator

from radseek.corpus import documents
from radseek.corpus.exams import files_at, group_by_header, sort_files
from radseek.corpus.layouts import layout_rows
from radseek.corpus.listed import in_splits, listed_exams
from radseek.corpus.pairing import pair
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.study import Study, summarise
from radseek.corpus.table import read_table
from radseek.corpus.versions import whole_reports
from radseek.deletions import Deletions
from radseek.errors import InputError
from radseek.images.source import Source, files_in
from radseek.progress import Observer, track, unobserved


class Corpus(BaseModel, frozen=True):
    """An index records this, so that a rebuild reads the same way."""

    path: Path
    reports: Path | None = None
    columns: dict[str, str] = {}  # for a field, the name of its column, where that cannot be told
    encoding: str | None = None
    deletions: Path | None = Field(None, exclude=True)  # an index's list of the studies to leave out

    @field_validator("path", "reports")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.absolute()

    def read(
        self, skipped: Skipped, splits: Collection[str] | None = None, observer: Observer = unobserved
    ) -> list[Study]:
        """The studies, in order of id. Where a table has splits, no file of a split outside `splits` is opened."""
        if not self.path.exists():
            raise InputError(f"The corpus {self.path} does not exist. Give a table, or a folder of images.")
        if self.reports and not self.reports.exists():
            raise InputError(f"The reports {self.reports} do not exist. Give a table, or a folder of reports.")
        listed = self._layout(skipped) if _holds_files(self.path) else self._table(self.path, skipped)
        reports = self._reports(self.reports, skipped) if self.reports and not (listed and self.path.is_dir()) else []
        embedded: list[Row] = []
        if _holds_files(self.path) and not listed:
            read_already = {str(self.reports), *(row.where for row in reports)}
            files = [file for file in files_at(self.path, skipped) if file.locator not in read_already]
            exams = group_by_header(
                sort_files(track(files, len(files), "Reading headers", observer), embedded, skipped), self.path
            )
        else:
            listed = whole_reports(listed if splits is None else in_splits(listed, splits), skipped)
            exams = listed_exams(listed, self.path.parent, embedded, skipped)
        studies = pair(exams, whole_reports(reports, skipped), whole_reports(embedded, skipped), skipped)
        studies = self._less_deleted(studies, skipped)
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

    def _layout(self, skipped: Skipped) -> list[Row]:
        if not self.path.is_dir() or (self.reports and not self.reports.is_dir()):
            return []
        return layout_rows(
            list(dict.fromkeys(file for each in (self.path, self.reports) if each for file in files_in(each))), skipped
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
                others += [] if PurePath(file.locator).is_relative_to(self.path) else [file]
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
            if not self.path.is_relative_to(path):
                skipped.add(file.locator, "The file among the reports is an image.")
        return rows


def _holds_files(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip" or path.name.upper() == "DICOMDIR"
