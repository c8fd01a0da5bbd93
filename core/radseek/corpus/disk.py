"""The images and reports that lie on a disk: in tables, folders and zips."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from radseek.corpus import documents
from radseek.corpus.exams import Exam, files_at, group_by_header, sort_files
from radseek.corpus.layouts import layout_rows
from radseek.corpus.listed import in_splits, listed_exams
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.table import read_table
from radseek.corpus.versions import whole_reports
from radseek.errors import InputError
from radseek.images.source import Source, files_in
from radseek.pacs.address import Pacs
from radseek.progress import Observer, track


@dataclass(frozen=True)
class Disk:
    """The fields are those of a `Corpus`."""

    path: Path | Pacs
    reports: Path | None
    columns: dict[str, str]
    encoding: str | None

    def exams(
        self, path: Path, embedded: list[Row], splits: Collection[str] | None, skipped: Skipped, observer: Observer
    ) -> tuple[list[Exam], list[Row]]:
        listed = self._layout(path, skipped) if _holds_files(path) else self._table(path, skipped)
        reports = self.rows(self.reports, skipped) if self.reports and not (listed and path.is_dir()) else []
        if listed or not _holds_files(path):
            listed = whole_reports(listed if splits is None else in_splits(listed, splits), skipped)
            return listed_exams(listed, path.parent, embedded, skipped), reports
        read_already = {str(self.reports), *(row.where for row in reports)}
        files = [file for file in files_at(path, skipped) if file.locator not in read_already]
        images = sort_files(track(files, len(files), "Reading headers", observer), embedded, skipped)
        return group_by_header(images, path), reports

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

    def rows(self, path: Path, skipped: Skipped) -> list[Row]:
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
