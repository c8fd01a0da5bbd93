"""Log lines as JSON, each with the request that it belongs to."""

import json
import logging
import sys
import traceback
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass
class Visit:
    request_id: str
    client: str | None  # its address
    key: str | None = None  # its name


visit: ContextVar[Visit] = ContextVar("visit")


def json_line(**fields: object) -> str:
    about = vars(current) if (current := visit.get(None)) else {}
    return json.dumps({"time": datetime.now(UTC).isoformat(timespec="milliseconds"), **about, **fields})


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"level": record.levelname.lower(), "log": record.name, "message": record.getMessage().strip()}
        if record.exc_info and record.exc_info[0]:  # without the exception's own words, which may quote a query
            fields |= {"error": record.exc_info[0].__name__, "stack": "".join(traceback.format_tb(record.exc_info[2]))}
        return json_line(**fields, **getattr(record, "fields", {}))


def log_as_json() -> None:
    """The libraries' warnings and errors too."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json())
    logging.getLogger().handlers = logging.getLogger("radseek").handlers = [handler]
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bytes of a malformed body
    logging.captureWarnings(True)
