"""Requests to a PACS: a bounded number at once, with time-outs and retries, and errors that hold no secret."""

import logging
import re
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from http import HTTPStatus
from queue import LifoQueue
from typing import Any
from urllib.parse import unquote

from radseek.environment import from_environment
from radseek.errors import InputError, PacsError, RadseekError, TooLargeError
from radseek.extras import require
from radseek.images.source import MAX_FILE_BYTES
from radseek.pacs.settings import PacsSettings
from radseek.stages import checkpoint

_PASSING, _OF_THE_ITEM = {408, 429, 500, 502, 503, 504}, {400, 404, 406, 410, 415, 501}
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 600
_CONTROLS = 3
Entry = dict[str, Any]  # a dataset in DICOM's JSON
STUDY_UID, SERIES_UID, INSTANCE_UID = "0020000D", "0020000E", "00080018"
UID = re.compile(r"[0-9A-Za-z][0-9A-Za-z._-]{0,127}")  # what may go into a URL's path; real ones bend the standard
logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL)  # it quotes UIDs, and the server's warnings


class DeclinedError(InputError):
    """The PACS does not give this one thing."""


class FaultError(PacsError):
    """It keeps answering 500, as it also does for one file that its storage has lost."""


class Connection:
    """Threads may share it. Each request has a client of dicomweb-client to itself."""

    def __init__(self, url: str) -> None:
        self.url, self.settings = url, from_environment(PacsSettings)
        self._idle = LifoQueue[Any]()
        for _ in range(self.settings.connections):
            self._idle.put(self._client())

    def ask[Answer](self, request: Callable[[Any], Answer]) -> Answer:
        """`request` is given a client, whose `response` is the latest."""
        client = self._idle.get()
        try:
            return self._persist(request, client)
        finally:
            client.response = None
            self._idle.put(client)

    def fetch[Answer](self, request: Callable[[Any], Answer]) -> Answer:
        """As `ask`, for a study or an instance. That is blamed for a refusal only if the PACS gives another."""
        try:
            return self.ask(request)
        except (DeclinedError, FaultError) as error:
            if self._gives_files():
                raise DeclinedError(_declined(500) if isinstance(error, FaultError) else str(error)) from None
            if isinstance(error, FaultError):
                raise
            raise self.error(f"lists studies, but gives none by WADO-RS. {error}"[:-1]) from None

    def _gives_files(self) -> bool:
        def first_file(study: Entry, client: Any) -> bool:
            instances = client.retrieve_study_metadata(*_uids(study, STUDY_UID))
            return bool(
                instances and client.retrieve_instance(*_uids(instances[0], STUDY_UID, SERIES_UID, INSTANCE_UID))
            )

        with suppress(DeclinedError):
            for study in self.ask(lambda client: client.search_for_studies(limit=_CONTROLS))[:_CONTROLS]:
                with suppress(InputError, FaultError):
                    if self.ask(partial(first_file, study)):
                        return True
        return False

    def _persist[Answer](self, request: Callable[[Any], Answer], client: Any) -> Answer:
        import requests

        for attempt in range(self.settings.attempts):
            checkpoint()
            client.response, wait = None, _FIRST_WAIT * 2**attempt
            try:
                return request(client)
            except requests.HTTPError:
                cause, wait = self._refusal(client.response), _retry_after(client.response) or wait
            except requests.TooManyRedirects:
                raise self.error("redirects, which is never followed. Give the URL that it leads to") from None
            except requests.Timeout:
                cause = f"did not answer within {self.settings.timeout_seconds:g} s"
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError) as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise self.error(
                        "has a certificate that is not trusted. Name its authority in SSL_CERT_FILE"
                    ) from None
                cause = "cannot be reached, or broke off"
            except RadseekError:
                raise
            except Exception:  # not with its words, which may quote the answer
                raise self.error("does not answer as DICOMweb does. Check that the URL is its DICOMweb root") from None
            if wait > _LONGEST_WAIT and client.response is not None and _retry_after(client.response):
                raise self.error(f"{cause}, and asks to be left alone for {wait:,.0f} s. Run again then")
            if attempt + 1 < self.settings.attempts:
                _sleep(min(wait, _LONGEST_WAIT))
        kind = FaultError if client.response is not None and client.response.status_code == 500 else PacsError
        raise self.error(f"{cause}, in {self.settings.attempts} attempts. Run again once it is back", kind)

    def error(self, cause: str, kind: type[PacsError] = PacsError) -> PacsError:
        return kind(f"The PACS at {self.url} {cause}.")

    def _refusal(self, response: Any) -> str:
        """Raises where another attempt would be of no use."""
        if (status := response.status_code) in _OF_THE_ITEM:
            raise DeclinedError(_declined(status)) from None
        if status in (401, 403):
            remedy = "Check RADSEEK_PACS_USER and RADSEEK_PACS_PASSWORD, or RADSEEK_PACS_TOKEN"
            raise self.error(f"refuses access ({status}). {remedy}") from None
        if status not in _PASSING:
            raise self.error(f"answered {status}") from None
        return f"answered {status}"

    def _client(self) -> Any:
        library, session = require("dicomweb_client", "dicomweb"), require("requests", "dicomweb").Session()
        # A proxy named in the environment is meant for the internet; the system's certificates hold a hospital's own.
        trusted = ssl.get_default_verify_paths()
        session.trust_env, session.verify = False, trusted.cafile or trusted.capath or True
        session.max_redirects, session.auth = 0, self._prepare
        client: Any = library.DICOMwebClient(
            self.url,
            session,
            callback=lambda response, **_: _receive(client, response),
            permissive_uid=True,
            timeout=self.settings.timeout_seconds,
        )
        client.set_http_retry_params(retry=False)  # its own retries pass over Retry-After
        return client

    def _prepare(self, request: Any) -> Any:
        request.headers.pop("Host", None)  # dicomweb-client leaves out the port
        # Orthanc 1.10 does not decode a query's escapes, and these characters need none there.
        path, mark, query = request.url.partition("?")
        request.url = path + mark + re.sub("%(2A|2F|3A|40)", lambda escape: unquote(escape[0]), query)
        if header := self.settings.authorization():
            request.headers["Authorization"] = header
        return request


@cache
def connect(url: str) -> Connection:
    """One for a process, so that the bound holds for all its work."""
    return Connection(url)


def _receive(client: Any, response: Any) -> None:
    """Before the body is read."""
    client.response = response
    if int(response.headers.get("content-length", 0)) > MAX_FILE_BYTES:
        response.close()
        raise TooLargeError(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes.")


def _uids(entry: Entry, *tags: str) -> list[str]:
    if not all(map(UID.fullmatch, uids := [str(*entry.get(tag, {}).get("Value", [])[:1]) for tag in tags])):
        raise InputError("A UID is missing or malformed.")
    return uids


def _declined(status: int) -> str:
    return f"The PACS does not give it ({status}, {HTTPStatus(status).phrase})."


def _retry_after(response: Any) -> float:
    from urllib3 import Retry, exceptions

    with suppress(exceptions.InvalidHeader):
        return Retry().get_retry_after(response) or 0
    return 0


def _sleep(seconds: float) -> None:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        checkpoint()
        time.sleep(min(left, 0.5))
