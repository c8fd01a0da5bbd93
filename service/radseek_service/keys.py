"""The keys that the operator gave, each with its name."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import SecretStr

from radseek.errors import InputError
from radseek_service.settings import Settings


@dataclass(frozen=True)
class Key:
    name: str
    is_admin: bool
    digest: bytes = field(repr=False)  # so that comparing does not tell a key's length either


class Keys:
    def __init__(self, settings: Settings) -> None:
        search = list(_named("api", settings.api_key, settings.api_key_file))
        admin = list(_named("admin", settings.admin_key, settings.admin_key_file))
        self.guard_searches, self.enable_admin = bool(search), bool(admin)
        self._keys = [Key(name, keys is admin, _hash(key.encode())) for keys in (admin, search) for name, key in keys]
        if len({(key.is_admin, key.digest) for key in self._keys}) < len(self._keys):
            raise InputError("Two names have the same key, so the audit log could not tell them apart. Change one.")

    def find(self, given: bytes) -> Key | None:
        """It compares with every key, in constant time."""
        digest = _hash(given)
        found = [key for key in self._keys if secrets.compare_digest(key.digest, digest)]
        return found[0] if found else None


def _hash(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _named(role: str, key: SecretStr | None, file: Path | None) -> Iterator[tuple[str, str]]:
    if key:
        if not (value := key.get_secret_value().strip()):
            raise InputError(f"RADSEEK_{role.upper()}_KEY is blank. Set it to a long random secret.")
        yield role, value
    if not file:
        return
    variable = f"RADSEEK_{role.upper()}_KEY_FILE"
    try:
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:  # the path is not repeated, since it may be a key in the wrong variable
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InputError(f"The file that {variable} names cannot be read: {cause}.") from None
    uncommented = (re.sub(r"(^|\s)#.*", "", line).split() for line in text.splitlines())
    lines = {number: words for number, words in enumerate(uncommented, 1) if words}
    if not lines:
        raise InputError(f"The file that {variable} names has no key.")
    for number, words in lines.items():
        if len(words) > 2:
            raise InputError(f"{variable}, line {number}: give a key, or a name and a key. Neither may have a space.")
        yield words[0].rstrip(":") if len(words) == 2 else f"{role}-{number}", words[-1]
