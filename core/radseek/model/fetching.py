"""Take pretrained weights from a hub or a folder, with errors that say which."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import constants as hub
from huggingface_hub import get_session
from pydantic import JsonValue

from radseek.errors import RadseekError

log = logging.getLogger("radseek.model")
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
_PATIENCE_SECONDS = 5
_OFFLINE = (
    "huggingface.co cannot be reached. On a machine that reaches it, run `radseek fetch --out towers` with the same "
    "--recipe; copy that folder here, and set HF_HUB_CACHE to it."
)


@contextmanager
def fetching(name: str, *, remote: bool = True) -> Iterator[None]:
    log.info("Loading %s.", name)
    if remote and not Path(name.rpartition(":")[2]).is_dir() and not hub.HF_HUB_OFFLINE and not _hub_answers():
        hub.HF_HUB_OFFLINE = True  # else its client tries again for minutes, even for what it has already
    try:
        yield
    except RadseekError:
        raise
    except Exception as error:  # the hubs' clients and each architecture raise their own types
        cause = str(error).strip().partition("\n")[0][:300]
        remedy = _OFFLINE if hub.HF_HUB_OFFLINE else "Check its name and settings."
        raise RadseekError(f"{name} cannot be loaded: {cause.rstrip('.')}. {remedy}") from error


@cache
def _hub_answers() -> bool:
    # In a thread, since looking up a name knows no time limit.
    answered = threading.Event()

    def ask() -> None:
        with suppress(Exception):
            get_session().head(hub.ENDPOINT, timeout=_PATIENCE_SECONDS)
            answered.set()

    (thread := threading.Thread(target=ask, daemon=True)).start()
    thread.join(_PATIENCE_SECONDS)
    return answered.is_set()


def settings_of(model: Any) -> dict[str, JsonValue]:
    """A transformers model's settings, without the folder that they came from."""
    settings: dict[str, JsonValue] = json.loads(
        model.config.to_json_string(use_diff=False),
        object_hook=lambda table: {key: value for key, value in table.items() if key not in ("_name_or_path", "dtype")},
    )
    return settings
