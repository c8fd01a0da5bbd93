"""Search a running service over HTTP."""

import os
import ssl
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from radseek.errors import InputError, RadseekError, UnavailableError
from radseek.images.query import ImageInput, query_files
from radseek.results import IndexInfo, Ranking, Side

Answer = TypeVar("Answer", bound=BaseModel)


class Client:
    """The searches of `Searcher`, answered by the service at `url`. The key defaults to RADSEEK_API_KEY."""

    def __init__(self, url: str, key: str | None = None) -> None:
        key = key or os.environ.get("RADSEEK_API_KEY")
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._certificates = ssl.create_default_context()  # the system's, which hold a hospital's own authority

    def by_image(self, *images: ImageInput, among: Side | str = Side.REPORTS, **options: Any) -> Ranking:
        # Of a long series, only the slices that the service's model reads are sent.
        chosen = query_files(images, lambda: self._ask("GET", "index", IndexInfo).key_frames)
        files = [("file", (Path(file.locator).name, file.data)) for file in chosen]
        return self._ask("POST", f"search/image-to-{among}", Ranking, params=options, files=files)

    def by_text(self, text: str, *, among: Side | str = Side.IMAGES, **options: Any) -> Ranking:
        return self._ask("POST", f"search/text-to-{among}", Ranking, json={"text": text, **options})

    def _ask(self, method: str, route: str, answer: type[Answer], **request: Any) -> Answer:
        try:
            # A proxy named in the environment is meant for the internet, not for patients' data.
            response = httpx.request(
                method,
                f"{self._url}/v1/{route}",
                headers=self._headers,
                timeout=300,
                trust_env=False,
                verify=self._certificates,
                **request,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RadseekError(f"No answer from {self._url}: {error}") from error
        if response.headers.get("content-type") == "application/problem+json":
            kind = InputError if response.is_client_error else RadseekError
            raise (UnavailableError if "retry-after" in response.headers else kind)(response.json()["detail"])
        try:
            return answer.model_validate_json(response.content)
        except ValidationError as error:
            raise RadseekError(f"{self._url} answered {response.status_code}, and not as Radseek does.") from error
