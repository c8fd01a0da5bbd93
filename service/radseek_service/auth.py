"""Who may search, and who may administer."""

import ipaddress
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import SecretStr

from radseek_service.context import Context

_bearer = HTTPBearer(auto_error=False, description="RADSEEK_API_KEY to search; RADSEEK_ADMIN_KEY for everything.")
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def may_search(request: Request, given: Bearer, service: Context) -> None:
    settings = service.settings
    if settings.api_key is None:
        # A web page can point its own host name at 127.0.0.1, and would then read the answers.
        if not is_loopback(request.url.hostname or ""):
            raise HTTPException(403, "Without a key, only localhost is served. Set RADSEEK_API_KEY and restart.")
    elif not _matches(given, settings.api_key) and not _matches(given, settings.admin_key):
        raise _unauthorised(given, "RADSEEK_API_KEY")


async def may_administer(given: Bearer, service: Context) -> None:
    if service.settings.admin_key is None:
        raise HTTPException(403, "The admin routes are off. Set RADSEEK_ADMIN_KEY and restart to enable them.")
    if not _matches(given, service.settings.admin_key):
        raise _unauthorised(given, "RADSEEK_ADMIN_KEY")


def _matches(given: HTTPAuthorizationCredentials | None, key: SecretStr | None) -> bool:
    if given is None or key is None:
        return False
    # Starlette decodes headers as Latin-1, so this gives back the bytes that were sent.
    return secrets.compare_digest(given.credentials.encode("latin-1"), key.get_secret_value().encode())


def _unauthorised(given: HTTPAuthorizationCredentials | None, variable: str) -> HTTPException:
    detail = (
        f"The key is {'wrong' if given else 'missing'}. Send the value of {variable} as 'Authorization: Bearer KEY'."
    )
    return HTTPException(401, detail, headers={"WWW-Authenticate": "Bearer"})
