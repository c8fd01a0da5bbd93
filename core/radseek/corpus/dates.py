"""Read a column of dates. Whether the day or the month comes first is decided for all of it, or not at all."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = re.compile(r"(?:[\sT]|(?<=\d{4}):)(?:上午|下午)?\d{1,2}(?:[:时]\d|\.\d\d\.\d\d\b).*")
_ORDERS = ("dmy", "mdy", "ymd")


def read_dates(cells: Collection[str]) -> dict[str, str] | None:
    """Each readable cell as YYYYMMDD; or None, where the column could mean two things."""
    readings = {cell: found for cell in cells if (found := _readings(cell))}
    loose = [found for found in readings.values() if "" not in found]
    orders = [order for order in _ORDERS if all(order in found for found in loose)]
    if not orders or any(len({found[order] for order in orders}) > 1 for found in loose):
        return None
    # A spreadsheet of another country takes 03/04 for a date, the wrong way round, and leaves 13/04 as text.
    certain = [found[""] for found in readings.values() if "" in found]
    if loose and certain and all(int(day[6:]) <= 12 for day in certain) and all(len(found) == 1 for found in loose):
        return None
    return {cell: found.get("") or found[orders[0]] for cell, found in readings.items()}


def _readings(cell: str) -> dict[str, str]:
    """By the order that is assumed; under "" where none need be."""
    text = _TIME.sub("", cell).lower()
    if re.fullmatch(r"[2-7]\d{4}(\.\d+)?", text):  # a spreadsheet's count of days
        return {"": f"{date(1899, 12, 30) + timedelta(int(text[:5])):%Y%m%d}"}
    compact = re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:\d{4,6})?(?:\.\d+)?", text)
    parts = list(compact.groups()) if compact else re.findall(r"\d+", text)
    month = next((n for n, name in enumerate(_MONTHS, 1) if name in text), None)
    if month and len(parts) == 2:
        return _valid({"": "ydm" if len(parts[0]) == 4 else "dym"}, [*parts, str(month)])
    if len(parts) != 3:
        return {}
    return _valid({"": "ymd"} if len(parts[0]) == 4 or "年" in text else {order: order for order in _ORDERS}, parts)


def _valid(orders: dict[str, str], parts: list[str]) -> dict[str, str]:
    found = {}
    for name, order in orders.items():
        with suppress(ValueError, OverflowError):
            year, month, day = (int(parts[order.index(each)]) for each in "ymd")
            year += 2000 if year < 70 else 1900 if year < 100 else 0
            if year <= date.today().year:  # so 31/03/24 is not in 2031
                found[name] = f"{date(year, month, day):%Y%m%d}"
    return found
