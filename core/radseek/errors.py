"""Errors that a user can act on. Each message names the thing, the cause and the remedy."""

from collections.abc import Iterable, Mapping
from typing import Any


class RadseekError(Exception):
    """Shown to the user as it is, without a traceback."""


class InputError(RadseekError):
    """A query, a file or a table cannot be used as it is."""


class TooLargeError(InputError):
    """An input is past a stated limit."""


class NotFoundError(RadseekError):
    """The index has no such study or image."""


class ConflictError(RadseekError):
    """The index is in no state for this change."""


class BusyError(ConflictError):
    """Another process is writing to the index."""


class ReadOnlyError(ConflictError):
    """The index is mounted read-only."""


class UnavailableError(RadseekError):
    """The machine cannot do this now, but may soon."""


class PacsError(UnavailableError):
    """The PACS is down, refuses, or cannot be trusted to list all that it has. No file is to blame."""


class DamagedError(RadseekError):
    """A file that Radseek wrote is not as it was."""


class NewerFormatError(RadseekError):
    """A later version of Radseek wrote this model or index."""


def describe(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's validation errors in a line, without the values, which may be patients' data."""
    return " ".join(f"{'.'.join(map(str, each['loc'])) or 'input'}: {each['msg']}." for each in problems)
