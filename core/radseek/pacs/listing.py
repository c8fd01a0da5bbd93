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
from operator import attrgetter
from typing import Any

from radseek.errors import PacsError
from radseek.pacs.address import Pacs
from radseek.pacs.connection import INSTANCE_UID, STUDY_UID, Connection, DeclinedError, Entry

log = logging.getLogger("radseek.pacs")
ACCESSION, NAME, BORN, INSTANCES = "00080050", "00100010", "00100030", "00201208"
_DATE, _MODALITIES, _PATIENT_ID = "00080020", "00080061", "00100020"
_PAGE, _SHORT_PAGE = 1000, 100
_FOR_STUDIES = attrgetter("search_for_studies")
_Rows = list[tuple[str, Entry]]  # each with its UID


def value(entry: Entry, tag: str) -> str:
    return "".join(_values(entry, tag)[:1])


def list_studies(connection: Connection, pacs: Pacs) -> list[Entry]:
    """Modalities are chosen here: in a search by modality, Orthanc's cap counts series, and cannot be seen."""
    found = _Search(connection).whole(pacs.date_from, pacs.date_to)
    return [entry for _, entry in sorted(found.items()) if _is_wanted(entry, pacs)]


def find_studies(connection: Connection, filters: dict[str, str]) -> dict[str, Entry]:
    return dict(_studies(connection, filters))


def list_instances(connection: Connection, study_uid: str) -> set[str]:
    """It may be capped."""
    found = _pages(connection, lambda client: partial(client.search_for_instances, study_uid), INSTANCE_UID, {})
    return set(dict(found))


def _studies(connection: Connection, filters: dict[str, str]) -> _Rows:
    try:
        return _pages(connection, _FOR_STUDIES, STUDY_UID, filters)
    except DeclinedError as error:
        raise connection.error(f"cannot be searched. Check that the URL is its DICOMweb root. {error}"[:-1]) from None


def _pages(connection: Connection, search: Callable[[Any], Any], tag: str, filters: dict[str, str]) -> _Rows:
    """Until a page is empty: a short one may only be capped. A study that arrives meanwhile may repeat a row."""
    rows, seen = _Rows(), set[str]()

    def page(limit: int, client: Any) -> _Rows:
        entries = search(client)(limit=limit, offset=len(rows) or None, search_filters=filters)
        return [(entry[tag]["Value"][0], entry) for entry in entries or []]

    try:
        more = connection.ask(next_page := partial(page, _PAGE))
    except DeclinedError:  # some refuse a long page, where the standard has them cap it
        more = connection.ask(next_page := partial(page, _SHORT_PAGE))
    while not seen.issuperset(dict(more)):  # or it passes over `offset`, so this is all that it gives
        rows += more
        seen.update(dict(more))
        more = connection.ask(next_page)
    return rows


class _Search:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._found, self._longest = connection, dict[str, Entry](), 0
        self._undivided = dict[int, str]()  # by the length of their listing, studies that may be capped

    def whole(self, first: date | None, last: date | None) -> dict[str, Entry]:
        self._list(first, last)
        # Those that arrived meanwhile are no sign of a cap.
        capped = self._longest < len(self._found) > len(_studies(self._connection, _between(first, last)))
        if capped and self._longest in self._undivided:
            raise self._capped(f"may have more {self._undivided[self._longest]}")
        # No range of dates reaches a study that lacks one.
        if not first and not last and (capped or not all(map(_date, self._found.values()))):
            self._probe({}, "without a date, which --date-from would leave out")
            if capped:
                log.warning("The PACS caps its searches, so studies without a date may be missing. Raise its limit.")
        return self._found

    def _list(self, first: date | None, last: date | None) -> None:
        listed = _studies(self._connection, filters := _between(first, last))
        self._found |= listed
        self._longest = max(self._longest, len(listed))
        if listed and len(listed) == self._longest:
            parts = list(_parts(first, last, [day for _, each in listed if (day := _date(each))]))
            for part in parts:
                self._list(*part)
            which = f"of {first}" if first and first == last else "without a date"
            if not parts and not self._probe(filters, which).issuperset(dict(listed)):
                self._undivided[len(listed)] = which

    def _probe(self, filters: dict[str, str], which: str) -> set[str]:
        """Raise if narrower searches, by the end of the patient's id, show more. Gives what the short ones show."""
        found, surely = set[str](), set[str]()
        with suppress(DeclinedError):  # not every server has wildcards
            for end in string.digits + string.ascii_letters:
                rows = _pages(self._connection, _FOR_STUDIES, STUDY_UID, filters | {_PATIENT_ID: f"*{end}"})
                found.update(dict(rows))
                surely.update(dict(rows) if len(rows) < self._longest else ())
        # Those that have just arrived are in the listing by now.
        if (new := found - self._found.keys()) and new - find_studies(self._connection, filters).keys():
            raise self._capped(f"has more {which}")
        return surely

    def _capped(self, more: str) -> PacsError:
        return self._connection.error(
            f"lists no more than {self._longest:,} studies for a search, and {more}. "
            "Raise its limit (LimitFindResults, in Orthanc)"
        )


def _between(first: date | None, last: date | None) -> dict[str, str]:
    return {_DATE: f"{_day(first)}-{_day(last)}"} if first or last else {}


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
