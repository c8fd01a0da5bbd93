"""From the rows that a RIS keeps for a study to the report that stands."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum

from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.errors import InputError
from radseek.reports import Report


class Status(IntEnum):
    """Of the last three, a later one supersedes an earlier."""

    CANCELLED = 0
    ADDENDUM = 1
    PRELIMINARY = 2
    FINAL = 3
    CORRECTED = 4


# HL7's letters, and the beginnings of words.
_LETTERS = {"x": Status.CANCELLED, "d": Status.CANCELLED, "p": Status.PRELIMINARY, "c": Status.CORRECTED}
_WORDS = {
    Status.CANCELLED: (
        "cancel",
        "delet",
        "void",
        "retract",
        "entered",
        "取消",
        "已取消",
        "作废",
        "已作废",
        "撤销",
        "已撤销",
    ),
    Status.ADDENDUM: ("addendum", "补充"),
    Status.PRELIMINARY: (
        "prelim",
        "draft",
        "unverif",
        "unsigned",
        "partial",
        "provisional",
        "初",
        "未审",
        "待审",
        "草稿",
    ),
    Status.CORRECTED: ("correct", "amend", "addended", "revis", "更正", "已更正", "修正", "已修正", "修订", "已修改"),
}


def status(row: Row) -> Status:
    word = row.status.lower()
    return next((each for each, starts in _WORDS.items() if word.startswith(starts)), _LETTERS.get(word, Status.FINAL))


def whole_reports(rows: Sequence[Row], skipped: Skipped) -> list[Row]:
    """With numbered lines put together, and without the text of a report that is cancelled or cannot be used."""
    whole, spread = [], defaultdict(list)
    for row in rows:
        if row.line.isdecimal() and (row.accession or row.study_uid or row.study_id or row.patient_id):
            spread[replace(row, where="", report="", line="")].append(row)
        else:
            whole.append(row)
    for lines in spread.values():
        whole += _assemble(lines)
    return [_usable(row, skipped) for row in whole]


def settle(rows: Sequence[Row]) -> list[str]:
    """The texts that stand. More than one is a conflict."""
    written = [row for row in rows if row.report]
    latest = max(map(status, written), default=Status.FINAL)
    texts, addenda = (_distinct([row for row in written if status(row) is each]) for each in (latest, Status.ADDENDUM))
    if latest is Status.ADDENDUM:
        return ["\n".join(addenda)]
    return [_with_addenda(text, addenda) for text in texts]


def _assemble(lines: list[Row]) -> Iterator[Row]:
    """Where a number has two texts, there are two reports: each begins where the numbers start again."""
    reports: list[dict[int, str]] = [{}]
    for row in lines:
        if reports[-1].get(int(row.line), row.report) != row.report:
            reports.append({})
        reports[-1][int(row.line)] = row.report
    for report in reports:
        yield replace(lines[0], report="\n".join(text for _, text in sorted(report.items())).strip())


def _usable(row: Row, skipped: Skipped) -> Row:
    try:
        if row.report and Report(row.report) and status(row) is Status.CANCELLED:
            raise InputError("The report is cancelled.")
    except InputError as error:
        skipped.add(row.where, str(error))
        return replace(row, report="")
    return row


def _distinct(rows: list[Row]) -> list[str]:
    return sorted({" ".join(text.split()): text for text in sorted(row.report for row in rows)}.values())


def _with_addenda(text: str, addenda: list[str]) -> str:
    for addendum in addenda:
        if text in addendum:  # some systems repeat the report in it
            text = addendum
        elif addendum not in text:
            text += "\n" + (addendum if addendum.upper().startswith(("ADDENDUM", "补充")) else f"ADDENDUM: {addendum}")
    return text
