"""List a PACS's studies by QIDO-RS, whatever it caps.

By the standard, a server caps a page, and `offset` reaches the rest. Orthanc 1.10 caps the whole search,
and does not say so. A listing is therefore trusted only if a longer one has been seen; else its dates are halved.
"""

import logging
import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from typing import Any

from radseek.errors import PacsError
from radseek.pacs.address import Pacs
from radseek.pacs.connection import Connection, DeclinedError

log = logging.getLogger("radseek.pacs")
Entry = dict[str, Any]  # a dataset in DICOM's JSON
STUDY_UID, INSTANCE_UID, INSTANCES = "0020000D", "00080018", "00201208"
ACCESSION, NAME, BORN = "00080050", "00100010", "00100030"
_DATE, _MODALITIES, _PATIENT_ID = "00080020", "00080061", "00100020"
_PAGE = 1000


def value(entry: Entry, tag: str) -> str:
    return "".join(_values(entry, tag)[:1])


def list_studies(connection: Connection, pacs: Pacs) -> list[Entry]:
    found: dict[str, Entry] = {}
    for modality in pacs.modality or [""]:
        found |= _Search(connection, {_MODALITIES: modality} if modality else {}).whole(pacs.date_from, pacs.date_to)
    return [entry for _, entry in sorted(found.items()) if _is_wanted(entry, pacs)]


def find_studies(connection: Connection, filters: dict[str, str]) -> dict[str, Entry]:
    try:
        return _pages(connection, lambda client: client.search_for_studies, STUDY_UID, filters)
    except DeclinedError as error:
        raise connection.error(f"cannot be searched. Check that the URL is its DICOMweb root. {error}"[:-1]) from None


def list_instances(connection: Connection, study_uid: str) -> set[str]:
    """It may be capped."""
    return set(_pages(connection, lambda client: partial(client.search_for_instances, study_uid), INSTANCE_UID, {}))


def _pages(connection: Connection, search: Callable[[Any], Any], tag: str, filters: dict[str, str]) -> dict[str, Entry]:
    """Until a page is empty: a short one may only be capped."""
    found, offset = dict[str, Entry](), 0

    def page(client: Any) -> list[tuple[str, Entry]]:
        entries = search(client)(limit=_PAGE, offset=offset or None, search_filters=filters)
        return [(entry[tag]["Value"][0], entry) for entry in entries or []]

    while entries := connection.ask(page):
        if found.keys() >= dict(entries).keys():  # it passes over `offset`, so this is all that it gives
            break
        found |= entries
        offset += len(entries)
    return found


class _Search:
    def __init__(self, connection: Connection, filters: dict[str, str]) -> None:
        self._connection, self._filters = connection, filters
        self._found, self._longest = dict[str, Entry](), 0

    def whole(self, first: date | None, last: date | None) -> dict[str, Entry]:
        self._list(first, last)
        # No range of dates reaches a study that lacks one. Those that arrived meanwhile are no sign of a cap.
        if not first and not last and self._longest < len(self._found) > self._count():
            if self._probe(self._filters):
                raise self._capped("without a date", ", or give --date-from to leave those out")
            log.warning("The PACS caps its searches, so studies without a date may be missing. Raise its limit.")
        return self._found

    def _list(self, first: date | None, last: date | None) -> None:
        filters = self._filters | ({_DATE: f"{_day(first)}-{_day(last)}"} if first or last else {})
        listed = find_studies(self._connection, filters)
        self._found |= listed
        self._longest = max(self._longest, len(listed))
        if listed and len(listed) == self._longest:
            parts = list(_parts(first, last, [day for each in listed.values() if (day := _date(each))]))
            for part in parts:
                self._list(*part)
            if not parts and self._probe(filters):
                raise self._capped(f"of {first}" if first and first == last else "without a date")

    def _count(self) -> int:
        return len(find_studies(self._connection, self._filters))

    def _probe(self, filters: dict[str, str]) -> bool:
        """Whether narrower searches, by the end of the patient's id, show a study that no date has."""
        more = set[str]()
        with suppress(DeclinedError):  # not every server has wildcards
            for end in string.digits + string.ascii_letters:
                narrower = filters | {_PATIENT_ID: f"*{end}"}
                more |= _pages(self._connection, lambda client: client.search_for_studies, STUDY_UID, narrower).keys()
        # Those that have just arrived are in the listing by now.
        return bool((new := more - self._found.keys()) and new - find_studies(self._connection, filters).keys())

    def _capped(self, which: str, remedy: str = "") -> PacsError:
        return self._connection.error(
            f"lists no more than {self._longest:,} studies for a search, and has more {which}. "
            f"Raise its limit (LimitFindResults, in Orthanc){remedy}"
        )


def _parts(first: date | None, last: date | None, days: list[date]) -> Iterator[tuple[date | None, date | None]]:
    """Before the middle day, that day, and after it. An end stays open where it was, for odd dates and none."""
    days, one = sorted(day for day in days if (first or date.min) <= day <= (last or date.max)), timedelta(1)
    if days and (first is None or first != last):
        middle = days[len(days) // 2]
        yield from [(first, middle - one)] if middle != first else []
        yield middle, middle
        yield from [(middle + one, last)] if middle != last else []


def _is_wanted(entry: Entry, pacs: Pacs) -> bool:
    """A server may pass over a filter, or let a study without a date through it."""
    day, modalities = _date(entry), _values(entry, _MODALITIES)
    if (pacs.date_from or pacs.date_to) and not (
        day and (pacs.date_from or date.min) <= day <= (pacs.date_to or date.max)
    ):
        return False
    return not (pacs.modality and modalities) or not set(pacs.modality).isdisjoint(modalities)


def _values(entry: Entry, tag: str) -> list[str]:
    def text(each: Any) -> str:
        if not isinstance(each, dict):
            return str(each)
        return "=".join(each.get(group, "") for group in ("Alphabetic", "Ideographic", "Phonetic")).rstrip("=")

    return [text(each).strip() for each in entry.get(tag, {}).get("Value") or [] if each is not None]


def _date(entry: Entry) -> date | None:
    with suppress(ValueError):
        if 1000 < (day := date.fromisoformat(value(entry, _DATE))).year < 9999:
            return day
    return None


def _day(day: date | None) -> str:
    return day.isoformat().replace("-", "") if day else ""
