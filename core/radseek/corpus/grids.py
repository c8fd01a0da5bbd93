"""A table's file as rows of text cells, whatever its format."""

import csv
import gzip
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from radseek.errors import InputError

Grid = Iterator[tuple[str, list[str]]]  # where each row is, and its cells
TITLE_ROWS = 20
_SEPARATORS = ",;\t|"
csv.field_size_limit(2**24)  # above the limit on a report, which has the better message


def read_grids(path: Path, encoding: str | None, fit: Callable[[Sequence[str]], int]) -> Iterator[Grid]:
    """A grid for each sheet. `fit` says how much a row looks like the header, which tells the separator."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        yield from _sheets(path)
    elif suffix == ".parquet":
        yield _parquet(path)
    elif suffix in (".jsonl", ".ndjson"):
        yield _text(path, encoding, _json_lines)
    else:
        yield _text(path, encoding, partial(_delimited, fit=fit))


def _text(path: Path, encoding: str | None, parse: Callable[[TextIO, str], Grid]) -> Grid:
    codec = "utf-8-sig" if (encoding or "utf8").lower().replace("-", "") == "utf8" else encoding
    try:
        opened = gzip.open if path.suffix.lower() == ".gz" else open
        with opened(path, "rt", encoding=codec, newline="") as file:
            yield from parse(file, path.name)
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, such as gb18030, "
            'cp1252 or utf-16, or save it as "CSV UTF-8".'
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path.name} is damaged or cut off. Copy it again.") from error


def _delimited(file: TextIO, name: str, fit: Callable[[Sequence[str]], int]) -> Grid:
    start = 1
    try:
        splits = [
            (fit(cells := next(csv.reader([line], delimiter=separator), [])), -above, len(cells), separator)
            for above, line in enumerate(islice(file, TITLE_ROWS))
            for separator in _SEPARATORS
        ]
        _, above, _, separator = max(splits, key=lambda split: split[:3], default=(0, 0, 0, ","))
        file.seek(0)
        start += len(list(islice(file, -above)))  # a title need not be valid CSV
        reader = csv.reader(file, delimiter=separator, strict=True)
        for cells in reader:
            yield f"{name}, line {start}", cells
            start = reader.line_num + 1 - above
    except csv.Error as error:
        raise InputError(f"{name}, line {start}: a double quote is unmatched or misplaced ({error}).") from error


def _json_lines(file: TextIO, name: str) -> Grid:
    def records() -> Iterator[tuple[str, dict[str, object]]]:
        file.seek(0)
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield f"{name}, line {number}", dict(json.loads(line, parse_int=str, parse_float=str).items())
            except (json.JSONDecodeError, AttributeError, RecursionError) as error:
                raise InputError(f"{name}, line {number}: this is no JSON object. Give one on each line.") from error

    keys = list(dict.fromkeys(key for _, record in records() for key in record))
    yield name, keys
    yield from ((where, [_cell(record.get(key)) for key in keys]) for where, record in records())


def _sheets(path: Path) -> Iterator[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            if not book.sheet_names:
                raise CalamineError
            for sheet in book.sheet_names:
                cells = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
                rows = enumerate(cells, 1)
                yield ((f"{path.name}, {sheet}, row {number}", list(map(_cell, row))) for number, row in rows)
    except CalamineError as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook: it is damaged, has a password, or is text under that name."
        ) from error


def _parquet(path: Path) -> Grid:
    import polars

    try:
        table = polars.read_parquet(path, glob=False)
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException) as error:
        raise InputError(f"{path.name} cannot be read as Parquet. Copy it again.") from error
    yield path.name, table.columns
    yield from ((f"{path.name}, row {n}", list(map(_cell, row))) for n, row in enumerate(table.iter_rows(), 1))


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # a spreadsheet keeps 15 digits
        return f"{value:.0f}" if value < 1e15 else f"{value:.14E}"
    if isinstance(value, list):
        return ";".join(map(_cell, value))
    if isinstance(value, date):
        return f"{value:%Y-%m-%d}"
    return "" if value is None or isinstance(value, dict) else str(value).replace("_x000D_", "")
