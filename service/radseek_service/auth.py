"""Who may search, and who may administer."""

import ipaddress
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from radseek_service.context import Context
from radseek_service.keys import Key
from radseek_service.logs import visit

_bearer = HTTPBearer(auto_error=False, description="RADSEEK_API_KEY to search; RADSEEK_ADMIN_KEY for everything.")
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
_OF_PROXIES = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def local_unless_guarded(request: Request, service: Context) -> None:
    """A web page can send requests to 127.0.0.1, and can read the answers by pointing its own host name there."""
    if service.keys.guard_searches:
        return
    headers, host = request.headers, request.headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host
    except ValueError:
        local = False
    own_page = headers.get("origin", f"://{host}").partition("://")[2] == host
    own_page = own_page and headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if not local or not own_page or any(name in headers for name in _OF_PROXIES):
        raise HTTPException(
            403,
            "Without a key, only localhost is served: no proxy, and no other site. Set RADSEEK_API_KEY and restart.",
        )


async def may_search(request: Request, given: Bearer, service: Context) -> None:
    await local_unless_guarded(request, service)
    if not _identify(given, service) and service.keys.guard_searches:
        raise _unauthorised(given, "RADSEEK_API_KEY")


async def may_administer(given: Bearer, service: Context) -> None:
    if not service.keys.enable_admin:
        raise HTTPException(403, "The admin routes are off. Set RADSEEK_ADMIN_KEY and restart to enable them.")
    if not (key := _identify(given, service)) or not key.is_admin:
        raise _unauthorised(given, "RADSEEK_ADMIN_KEY")


def _identify(given: HTTPAuthorizationCredentials | None, service: Context) -> Key | None:
    # Starlette decodes headers as Latin-1, so this gives back the bytes that were sent.
    key = service.keys.find(given.credentials.encode("latin-1")) if given else None
    visit.get().key = key.name if key else None
    return key


def _unauthorised(given: HTTPAuthorizationCredentials | None, variable: str) -> HTTPException:
    detail = (
        f"The key is {'wrong' if given else 'missing'}. Send the value of {variable} as 'Authorization: Bearer KEY'."
    )
    return HTTPException(401, detail, headers={"WWW-Authenticate": "Bearer"})
