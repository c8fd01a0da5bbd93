"""Search a running service over HTTP."""

import os
import ssl
from pathlib import Path
from typing import Any

import httpx
from pydantic import ValidationError

from radseek.errors import InputError, RadseekError
from radseek.images.query import ImageInput, query_files
from radseek.results import Ranking, Side


class Client:
    """The searches of `Searcher`, answered by the service at `url`. The key defaults to RADSEEK_API_KEY."""

    def __init__(self, url: str, key: str | None = None) -> None:
        key = key or os.environ.get("RADSEEK_API_KEY")
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._certificates = ssl.create_default_context()  # the system's, which hold a hospital's own authority

    def by_image(self, *images: ImageInput, among: Side | str = Side.REPORTS, **options: Any) -> Ranking:
        files = [("file", (Path(file.locator).name, file.data)) for file in query_files(images)]
        return self._search(f"image-to-{among}", params=options, files=files)

    def by_text(self, text: str, *, among: Side | str = Side.IMAGES, **options: Any) -> Ranking:
        return self._search(f"text-to-{among}", json={"text": text, **options})

    def _search(self, route: str, **request: Any) -> Ranking:
        try:
            # A proxy named in the environment is meant for the internet, not for patients' data.
            response = httpx.post(
                f"{self._url}/v1/search/{route}",
                headers=self._headers,
                timeout=300,
                trust_env=False,
                verify=self._certificates,
                **request,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RadseekError(f"No answer from {self._url}: {error}") from error
        if response.headers.get("content-type") == "application/problem+json":
            raise (InputError if response.is_client_error else RadseekError)(response.json()["detail"])
        try:
            return Ranking.model_validate_json(response.content)
        except ValidationError as error:
            raise RadseekError(f"{self._url} answered {response.status_code}, and not as Radseek does.") from error
