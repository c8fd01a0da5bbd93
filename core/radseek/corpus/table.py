"""Read a table's rows, as people save them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from radseek.corpus.columns import TEXTS, Places, place_columns, recognise
from radseek.corpus.dates import read_dates
from radseek.corpus.grids import TITLE_ROWS, Grid, read_grids
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.texts import kept
from radseek.errors import InputError

# How databases, R and pandas write an empty cell. As an id, one of these would join unrelated rows.
_MISSING = {"NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "-"}
# ="0012" and '0012 keep a spreadsheet from taking an id for a number; pandas writes 12 as 12.0.
_DRESSED = re.compile(r'="(.*)"|\'(.*)|(\d+)\.0')
_FOOTER = re.compile(r"\(?(?:total|合计|共)?\W*\d+\s*(?:rows?|records?|条\w*)(?: \w+)?\W*", re.IGNORECASE)
_IDS = ("study_id", "study_uid", "accession", "patient_id", "line")
_SPLIT_NAMES = {"training": "train", "valid": "val", "validate": "val", "validation": "val", "testing": "test"}


def read_table(path: Path, chosen: Mapping[str, str], encoding: str | None, skipped: Skipped) -> list[Row]:
    """Every cell stays text. Columns that Radseek does not know are not read, nor are sheets without a header."""

    def fit(cells: Sequence[str]) -> int:
        return len({each[0] for each in recognise(cells, chosen) if each})

    def likeness(cells: Sequence[str]) -> tuple[int, int]:
        return fit(cells), sum(map(bool, cells))  # a title may be a column's name too

    rows, refusals, sheets = list[Row](), [], 0
    for sheets, grid in enumerate(read_grids(path, encoding, fit), 1):  # noqa: B007
        above = list(islice(grid, TITLE_ROWS))
        place = max(range(len(above)), key=lambda place: likeness(above[place][1]), default=0)
        try:
            # Where no cell is a known name, the row may be a patient's, and must not be quoted.
            if not above or not fit(header := above[place][1]):
                cause = "none of its first rows names a known column" if above else "it is empty"
                raise InputError(
                    f"{path.name} has no column of report text or of images ({cause}). "
                    "Give it a row of column names, and name its columns with --column, as in --column report=Befund."
                )
            places = place_columns(header, chosen, path.name)
        except InputError as error:
            refusals += [(above[place][0], error)] if above else [("", error)]
        else:
            rows += _rows(chain(above[place + 1 :], grid), header, places)
    if len(refusals) == sheets:
        raise max(refusals, key=lambda each: bool(each[0]))[1]
    for where, refusal in refusals:
        if where:
            skipped.add(where, f"The sheet is not read: {refusal}")
    return _dated(rows, path.name, skipped)


def split_name(spelling: str) -> str:
    return _SPLIT_NAMES.get(spelling.lower(), spelling.lower())


def _rows(grid: Grid, header: list[str], places: Places) -> Iterator[Row]:
    ends = {1, *(places[field][0] + 1 for field in TEXTS if field in places)}
    for where, cells in grid:
        if len(cells) == 1 < len(header) and _FOOTER.fullmatch(cells[0].strip()):
            continue
        if any(map(str.strip, cells[len(header) :])):
            raise InputError(
                f"{where}: {len(cells)} cells under {len(header)} columns. "
                "Put double quotes around text that contains the separator."
            )
        # What an unquoted line break leaves: a row that stops at its report, or one of a single cell.
        if len(cells) < len(header) and len(cells) in ends and cells[-1].strip():
            raise InputError(
                f"{where}: {len(cells)} cells under {len(header)} columns. "
                "Put double quotes around text that has line breaks, and give every row all its cells."
            )
        values = {
            field: " ".join(
                _value(cells[place], field, numbered="line" in places) for place in each if place < len(cells)
            ).strip()
            for field, each in places.items()
        }
        if any(values.values()) and cells != header:
            texts, name = {field: values.pop(field, "") for field in TEXTS}, values.pop("name", "")
            values["split"] = split_name(values.get("split", ""))
            yield Row(where, text=kept(_report(texts)), names=(name,) * bool(name), **values)


def _value(cell: str, field: str, *, numbered: bool) -> str:
    text = cell.strip().replace("\r\n", "\n").replace("\r", "\n")
    if field in _IDS and (dressed := _DRESSED.fullmatch(text)):
        text = next(filter(None, dressed.groups()), "")
    # As a line of a report, "None" is an answer.
    return "" if text in _MISSING and not (numbered and field in TEXTS and text == "None") else text


def _report(texts: dict[str, str]) -> str:
    """The parts that have columns of their own, under headings; unless the report's column has them already."""
    if not any(texts[field] for field in TEXTS[1:]):
        return ""
    whole = " ".join(texts["report"].split())
    return "\n".join(
        text if field == "report" or text.upper().startswith(f"{field.upper()}:") else f"{field.upper()}: {text}"
        for field, text in texts.items()
        # Above text without a heading, a history would run into it.
        if text and (field == "report" or (" ".join(text.split()) not in whole and not (field == "history" and whole)))
    )


def _dated(rows: list[Row], table: str, skipped: Skipped) -> list[Row]:
    if (days := read_dates({row.date for row in rows})) is None:
        skipped.add(table, "The dates are not used: day and month cannot be told apart. Write them as 2024-03-31.")
    return [replace(row, date=(days or {}).get(row.date, "")) if row.date else row for row in rows]
