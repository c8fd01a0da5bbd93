"""Search a running service over HTTP."""

import os
import ssl
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from radseek.errors import InputError, NotFoundError, RadseekError, UnavailableError
from radseek.images.query import ImageInput, query_files
from radseek.options import ImageOptions, Options, StudyOptions, checked
from radseek.results import IndexInfo, Ranking, Side, StudyView

_RANKING, _INFO, _STUDY, _STUDIES = (
    TypeAdapter(Ranking),
    TypeAdapter(IndexInfo),
    TypeAdapter(StudyView),
    TypeAdapter(list[StudyView]),
)


class Client:
    """The methods of `Searcher`, answered by the service at `url`. The key defaults to RADSEEK_API_KEY."""

    def __init__(self, url: str, key: str | None = None) -> None:
        key = key or os.environ.get("RADSEEK_API_KEY")
        self._url = url.rstrip("/")
        self._http = httpx.Client(
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
            timeout=300,
            trust_env=False,  # a proxy named in the environment is meant for the internet, not for patients' data
            verify=ssl.create_default_context(),  # the system's certificates, which hold a hospital's own authority
            limits=httpx.Limits(keepalive_expiry=2),  # sooner than the service, which would race with a request
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def by_image(
        self, *images: ImageInput, text: str | None = None, among: Side | str = Side.REPORTS, **options: Any
    ) -> Ranking:
        side, chosen = checked(ImageOptions, among, options)
        # Of a long series, only the slices that the service's model reads are sent.
        files = query_files(images, lambda: self.info().key_frames, chosen.frame)
        parameters = _given(chosen if files.count == 1 else chosen.model_copy(update={"frame": None}))
        form: list[Any] = [("file", (Path(file.locator).name, file.data)) for file, _ in files.read()]
        form += [] if text is None else [("text", (None, text.encode(errors="surrogatepass")))]
        ranking = self._ask(_RANKING, "POST", f"search/image-to-{side}", params=parameters, files=form)
        places = list(files.chosen.values())
        pictures = [
            each.model_copy(update={"image": places[each.image - 1], "images": files.count})
            for each in ranking.pictures
        ]
        return ranking.model_copy(update={"pictures": pictures})

    def by_pacs_study(
        self, study: str, *, text: str | None = None, among: Side | str = Side.REPORTS, **options: Any
    ) -> Ranking:
        side, chosen = checked(ImageOptions, among, options)
        return self._ask(
            _RANKING, "POST", f"search/pacs-to-{side}", json={"study": study, "text": text, **_given(chosen)}
        )

    def by_text(self, text: str, *, among: Side | str = Side.IMAGES, **options: Any) -> Ranking:
        side, chosen = checked(Options, among, options)
        return self._ask(_RANKING, "POST", f"search/text-to-{side}", json={"text": text, **_given(chosen)})

    def by_study(
        self, study_id: str, *, text: str | None = None, among: Side | str = Side.IMAGES, **options: Any
    ) -> Ranking:
        side, chosen = checked(StudyOptions, among, options)
        body = {"study_id": study_id, "text": text, **_given(chosen)}
        return self._ask(_RANKING, "POST", f"search/study-to-{side}", json=body)

    def study(self, study_id: str) -> StudyView:
        return self._ask(_STUDY, "GET", f"studies/{quote(study_id, '').replace('.', '%2E')}")

    def same_patient(self, study_id: str) -> list[StudyView]:
        return self._ask(_STUDIES, "GET", "same-patient", params={"study": study_id})

    def thumbnail(self, study_id: str, image_id: str) -> bytes:
        return self._send("GET", f"images/{quote(image_id, '')}/thumbnail", params={"study": study_id}).content

    def info(self) -> IndexInfo:
        return self._ask(_INFO, "GET", "index")

    def _ask[Answer](self, answer: TypeAdapter[Answer], method: str, route: str, **request: Any) -> Answer:
        try:
            return answer.validate_json(self._send(method, route, **request).content)
        except ValidationError as error:
            raise RadseekError(f"{self._url} answered 200, and not as Radseek does.") from error

    def _send(self, method: str, route: str, **request: Any) -> httpx.Response:
        try:
            response = self._http.request(method, f"{self._url}/v1/{route}", **request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RadseekError(f"No answer from {self._url}: {error}") from error
        if response.headers.get("content-type") == "application/problem+json":
            detail = response.json()["detail"]
            if "retry-after" in response.headers:
                raise UnavailableError(detail)
            if response.status_code == 404:
                raise NotFoundError(detail)
            raise InputError(detail) if response.is_client_error else RadseekError(detail)
        if response.status_code != 200:
            raise RadseekError(f"{self._url} answered {response.status_code}, and not as Radseek does.")
        return response


def _given(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude_defaults=True)
