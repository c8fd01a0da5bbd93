"""Take pretrained weights from a hub or a folder, with errors that say which."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import JsonValue

from radseek.errors import RadseekError

log = logging.getLogger("radseek.model")
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


@contextmanager
def fetching(name: str) -> Iterator[None]:
    log.info("Loading %s.", name)
    try:
        yield
    except RadseekError:
        raise
    except Exception as error:  # the hubs' clients and each architecture raise their own types
        cause = str(error).strip().partition("\n")[0][:300]
        raise RadseekError(
            f"{name} cannot be loaded: {cause.rstrip('.')}. "
            "Check its name and settings, and that huggingface.co can be reached the first time."
        ) from error


def settings_of(model: Any) -> dict[str, JsonValue]:
    """A transformers model's settings, without the folder that they came from."""
    settings: dict[str, JsonValue] = json.loads(
        model.config.to_json_string(use_diff=False),
        object_hook=lambda table: {key: value for key, value in table.items() if key not in ("_name_or_path", "dtype")},
    )
    return settings
