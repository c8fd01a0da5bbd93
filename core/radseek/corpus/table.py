"""Read a corpus table: CSV or TSV, as people save it."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from typing import TextIO

from radseek.errors import InputError

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
# How databases, R and pandas write an empty cell. As an id, one of these would join unrelated rows.
_MISSING = {"NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None"}
csv.field_size_limit(2**24)  # above the limit on a report, which has the better message


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    image: str = ""
    report: str = ""
    study_id: str = ""
    patient_id: str = ""
    split: str = ""
    labels: str = ""


_COLUMNS = {field.name.replace("_", ""): field.name for field in fields(Row)[1:]}


def read_table(path: Path) -> Iterator[Row]:
    """Every cell stays text. Columns that Radseek does not know are not read."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from _rows(file, path.name)
    except UnicodeDecodeError as error:
        raise InputError(f'{path.name} is not UTF-8 text. Give a table saved as "CSV UTF-8", or a folder.') from error


def _rows(file: TextIO, name: str) -> Iterator[Row]:
    line, separator, header = _find_header(file, name)
    places = _place_columns(header, name)
    reader = csv.reader(file, delimiter=separator, strict=True)
    above, start = line, line + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells[len(header) :])):
                raise InputError(
                    f"{name}, line {start}: {len(cells)} cells under {len(header)} columns. "
                    f"Put double quotes around text that contains {separator!r}."
                )
            # What an unquoted line break leaves: a row that stops at its report, or one of a single cell.
            if len(cells) < len(header) and len(cells) in (1, places.get("report", 0) + 1) and cells[-1].strip():
                raise InputError(
                    f"{name}, line {start}: {len(cells)} cells under {len(header)} columns. "
                    "Put double quotes around text that has line breaks, and give every row all its cells."
                )
            values = {column: _value(cells[place]) for column, place in places.items() if place < len(cells)}
            if any(values.values()) and cells != header:
                yield Row(start, **values)
            start = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {start}: a double quote is unmatched or misplaced ({error}).") from error


def _find_header(file: TextIO, name: str) -> tuple[int, str, list[str]]:
    """The first line that names an image or report column: its number, separator and cells."""
    first = ""
    for number, line in enumerate(islice(file, _TITLE_LINES), 1):
        first = first or line.strip()
        splits = ((separator, next(csv.reader([line], delimiter=separator), [])) for separator in _SEPARATORS)
        separator, cells = max(splits, key=lambda split: sum(_column(cell) is not None for cell in split[1]))
        if {"image", "report"} & set(map(_column, cells)):
            return number, separator, cells
    found = f"its first line is {first[:200]!r}" if first else "it is empty"
    raise InputError(f"{name} has no column named image or report ({found}). Name the columns in its first row.")


def _value(cell: str) -> str:
    return "" if cell.strip() in _MISSING else cell.strip()


def _column(cell: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\s_-]", "", cell).lower())


def _place_columns(header: list[str], name: str) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, column in enumerate(map(_column, header)):
        if column and places.setdefault(column, place) != place:
            raise InputError(f"{name} has two columns named {column}. Remove or rename one.")
    return places
