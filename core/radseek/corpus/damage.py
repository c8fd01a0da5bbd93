"""What spreadsheets do to ids that look like numbers."""

import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Context, Decimal

_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+?\d{1,2}", re.IGNORECASE)
_THOUSANDS = re.compile(r"\d{1,3}(?:[, ]\d{3})+")
_BETWEEN = re.compile(r"[\s,;|，；、]+")
_KEPT_DIGITS = 15


def as_number(identifier: str) -> str:
    """The id without its leading zeros, and with zeros for the digits that a spreadsheet does not keep."""
    if not identifier.isdecimal():
        return identifier
    digits = identifier.lstrip("0")
    return digits[:_KEPT_DIGITS].ljust(len(digits), "0")


def is_rounded(cell: str) -> bool:
    return bool(_ROUNDED.fullmatch(cell)) or (len(cell) > _KEPT_DIGITS and cell.isdecimal() and as_number(cell) == cell)


def could_be(cell: str, identifier: str) -> bool:
    """Whether the cell is that id, whole or damaged."""
    if _ROUNDED.fullmatch(cell) and identifier.isdecimal():
        shown = Decimal(cell.replace(",", "."))
        rounding = Context(max(len(shown.as_tuple().digits), 6), ROUND_HALF_UP)  # 1.2E+15 is short for 1.20000E+15
        return shown in (rounding.plus(Decimal(identifier)), rounding.plus(Decimal(as_number(identifier))))
    return cell.casefold() in (identifier.casefold(), as_number(identifier))


def split_ids(cell: str) -> list[str]:
    """The ids of a cell that lists several, which look alike. "CT 1001" and "1,234" are one each."""
    pieces = _BETWEEN.split(cell)
    alike = all(any(map(str.isdigit, each)) and abs(len(each) - len(pieces[0])) < 2 for each in pieces)
    return pieces if alike and not _ROUNDED.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) else [cell]


def has_any(identifiers: Sequence[str], cells: Sequence[str]) -> bool:
    """True also where there are no identifiers to contradict them."""
    return not identifiers or any(could_be(cell, each) for cell in cells for each in identifiers)
