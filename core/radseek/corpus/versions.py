"""From the rows that a RIS keeps for a study to the report that stands."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum

from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.texts import kept
from radseek.errors import InputError
from radseek.reports import Report


class Status(IntEnum):
    """Of the last three, a later one supersedes an earlier."""

    CANCELLED = 0
    ADDENDUM = 1
    PRELIMINARY = 2
    FINAL = 3
    CORRECTED = 4


# Words, and HL7's letters.
_STATUSES = {
    Status.CANCELLED: re.compile("cancel|delet|void|retract|in.error|取消|作废|撤销|^[xd]$"),
    Status.ADDENDUM: re.compile("addendum|补充"),
    Status.PRELIMINARY: re.compile(
        "prelim|draft|unverif|unsign|partial|provisional|dictated|transcribed|pending|^p$|初|[未待]审|草稿"
    ),
    Status.CORRECTED: re.compile("correct|amend|addended|revis|更正|修[正订改]|^c$"),
}
_ADDENDUM = re.compile(r"\W*(?:addendum|补充)", re.IGNORECASE)


def status(row: Row) -> Status:
    found = next((each for each, pattern in _STATUSES.items() if pattern.search(row.status.lower())), Status.FINAL)
    # Whatever it is called, a text that begins so does not hold the report.
    return Status.ADDENDUM if found > Status.ADDENDUM and _ADDENDUM.match(row.report) else found


def whole_reports(rows: Sequence[Row], skipped: Skipped) -> list[Row]:
    """With numbered lines put together, and without the text of a report that is cancelled or cannot be used."""
    whole, spread = [], defaultdict(list)
    above = Row("")
    for row in rows:
        study = replace(row, where="", text="", line="")
        if (
            study == Row("")
            and row.line.isdecimal()
            and above.line.isdecimal()
            and int(row.line) == int(above.line) + 1
        ):
            row = replace(above, where=row.where, text=row.text, line=row.line)  # only the first line has the ids
            study = replace(row, where="", text="", line="")
        above = row
        if row.line.isdecimal() and (row.accession or row.study_uid or row.study_id or row.patient_id):
            spread[study].append(row)
        else:
            whole.append(row)
    for lines in spread.values():
        whole += _assemble(lines)
    cancelled = {_version(row) for row in whole if status(row) is Status.CANCELLED}
    return [_usable(row, skipped, cancelled=bool(cancelled) and _version(row) in cancelled) for row in whole]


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
        yield replace(lines[0], text=kept("\n".join(text for _, text in sorted(report.items())).strip()))


def _version(row: Row) -> Row:
    """A cancelled row cancels an earlier one that says the same."""
    return replace(row, where="", status="")


def _usable(row: Row, skipped: Skipped, *, cancelled: bool) -> Row:
    try:
        if row.report and Report(row.report) and cancelled:
            raise InputError("The report is cancelled.")
    except InputError as error:
        skipped.add(row.where, str(error))
        return replace(row, text="")
    return row


def _distinct(rows: list[Row]) -> list[str]:
    return sorted({" ".join(text.split()): text for text in sorted(row.report for row in rows)}.values())


def _with_addenda(text: str, addenda: list[str]) -> str:
    for addendum in addenda:
        if text in addendum:  # some systems repeat the report in it
            text = addendum
        elif addendum not in text:
            text += "\n" + (addendum if _ADDENDUM.match(addendum) else f"ADDENDUM: {addendum}")
    return text
