"""The routes that return patient data."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from radseek.errors import InputError
from radseek.options import Filters, ImageOptions, Options
from radseek.results import IndexInfo, Ranking, Side, StudyView
from radseek_service import bodies
from radseek_service.auth import may_search
from radseek_service.bodies import NoOptions
from radseek_service.context import Context
from radseek_service.queues import timed
from radseek_service.uploads import read_upload

_MAY_REPEAT = {name for name, field in Filters.model_fields.items() if field.default == []}


class OfStudy(NoOptions):
    study: str


async def _each_option_once(request: Request) -> None:
    names = [name for name, _ in request.query_params.multi_items() if name not in _MAY_REPEAT]
    if len(set(names)) < len(names):
        raise InputError("A URL parameter that takes one value is given twice. Give it once.")


router = APIRouter(prefix="/v1", tags=["search"], dependencies=[Depends(may_search), Depends(_each_option_once)])
UrlOptions = Annotated[ImageOptions, Query()]
# Hidden, or the "try it" form would fill in their defaults beside a JSON body, and be refused.
PlainTextOptions = Annotated[Options, Query(include_in_schema=False)]
NoUrlOptions = Annotated[NoOptions, Query()]


def _body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_FILES = {"type": "array", "items": _FILE, "description": "DICOM, PNG, JPEG or zip: one study's views or slices."}
_FORM = {"file": _FILES, "text": {"type": "string", "default": "", "description": "What the hits should also show."}}
_IMAGE_BODY = _body(
    {
        "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": _FORM}},
        "application/octet-stream": {"schema": _FILE},
    }
)
_TEXT_BODY = _body(
    {
        "application/json": {
            "schema": bodies.TextQuery.model_json_schema(),
            "example": {"text": "Large left pleural effusion.", "k": 5},
        },
        "text/plain": {"schema": {"type": "string"}, "example": "The heart is enlarged."},
    }
)
_STUDY_BODY = _body(
    {"application/json": {"schema": bodies.StudyQuery.model_json_schema(), "example": {"study_id": "0012", "k": 5}}}
)
_PACS_BODY = _body(
    {"application/json": {"schema": bodies.PacsQuery.model_json_schema(), "example": {"study": "0012", "k": 5}}}
)


async def _by_image(request: Request, options: ImageOptions, service: Context, among: Side) -> Ranking:
    queue = service.queues.images
    with queue.place(), queue.memory() as hold:
        with timed("receive"):
            files, text = await read_upload(request, service.settings, hold)

        def search() -> Ranking:
            # A form sends an empty field for a box that nobody filled in.
            ranking = service.searcher.by_image(*files, text=text or None, among=among, **vars(options))
            return _seen(ranking, f"image-to-{among}", service)

        return await queue.run(request, search)


async def _by_text(request: Request, options: Options, service: Context, among: Side) -> Ranking:
    with service.queues.texts.place():
        query = await bodies.read_text(request, options, service.settings)

        def search() -> Ranking:
            return _seen(service.searcher.by_text(among=among, **vars(query)), f"text-to-{among}", service)

        return await service.queues.texts.run(request, search)


async def _by_study(request: Request, service: Context, among: Side) -> Ranking:
    with service.queues.texts.place():
        query = await bodies.read_options(request, bodies.StudyQuery, service.settings)

        def search() -> Ranking:
            ranking = service.searcher.by_study(among=among, **vars(query))
            return _seen(ranking, f"study-to-{among}", service, like=query.study_id)

        return await service.queues.texts.run(request, search)


async def _by_pacs_study(request: Request, service: Context, among: Side) -> Ranking:
    with service.queues.pacs.place():
        query = await bodies.read_options(request, bodies.PacsQuery, service.settings)

        def search() -> Ranking:
            ranking = service.searcher.by_pacs_study(among=among, **vars(query))
            return _seen(ranking, f"pacs-to-{among}", service, like=query.study)

        return await service.queues.pacs.run(request, search)


def _seen(ranking: Ranking, action: str, service: Context, **particulars: str) -> Ranking:
    studies = (hit.study_id for hit in ranking.results)
    service.audit.record(action, studies, generation=ranking.generation, **particulars)
    return ranking


async def _look_up[Found](
    request: Request, service: Context, action: str, study_id: str, find: Callable[[], Found]
) -> Found:
    def audited() -> Found:
        found = find()
        others = [each.study_id for each in found] if isinstance(found, list) else []
        service.audit.record(action, [study_id, *others])
        return found

    with service.queues.lookups.place():
        return await service.queues.lookups.run(request, audited)


@router.post("/search/image-to-text", openapi_extra=_IMAGE_BODY)
async def image_to_text(request: Request, options: UrlOptions, service: Context) -> Ranking:
    """Studies ranked by how well their report fits the image. Identical reports fold into one hit."""
    return await _by_image(request, options, service, Side.REPORTS)


@router.post("/search/text-to-image", openapi_extra=_TEXT_BODY)
async def text_to_image(request: Request, options: PlainTextOptions, service: Context) -> Ranking:
    """Studies ranked by how well their images and reports fit the text. With plain text, options go in the URL."""
    return await _by_text(request, options, service, Side.IMAGES)


@router.post("/search/image-to-image", openapi_extra=_IMAGE_BODY)
async def image_to_image(request: Request, options: UrlOptions, service: Context) -> Ranking:
    """Studies ranked by how like the image their images are."""
    return await _by_image(request, options, service, Side.IMAGES)


@router.post("/search/text-to-text", openapi_extra=_TEXT_BODY)
async def text_to_text(request: Request, options: PlainTextOptions, service: Context) -> Ranking:
    """Studies ranked by how like the text their report is. With plain text, options go in the URL."""
    return await _by_text(request, options, service, Side.REPORTS)


@router.post("/search/study-to-image", openapi_extra=_STUDY_BODY)
async def study_to_image(request: Request, service: Context) -> Ranking:
    """More like a study of the index: the others, ranked by how like its images theirs are."""
    return await _by_study(request, service, Side.IMAGES)


@router.post("/search/study-to-text", openapi_extra=_STUDY_BODY)
async def study_to_text(request: Request, service: Context) -> Ranking:
    """The other studies, ranked by how well their report fits this one's images."""
    return await _by_study(request, service, Side.REPORTS)


@router.post("/search/pacs-to-text", openapi_extra=_PACS_BODY)
async def pacs_to_text(request: Request, service: Context) -> Ranking:
    """As image-to-text, for a study in the PACS that RADSEEK_PACS_URL names."""
    return await _by_pacs_study(request, service, Side.REPORTS)


@router.post("/search/pacs-to-image", openapi_extra=_PACS_BODY)
async def pacs_to_image(request: Request, service: Context) -> Ranking:
    """As image-to-image, for a study in that PACS."""
    return await _by_pacs_study(request, service, Side.IMAGES)


@router.get("/same-patient")
async def same_patient(request: Request, of: Annotated[OfStudy, Query()], service: Context) -> list[StudyView]:
    """The other studies of a study's patient, the latest first."""
    return await _look_up(request, service, "patient", of.study, lambda: service.searcher.same_patient(of.study))


@router.get("/studies/{study_id:path}")
async def study(request: Request, study_id: str, _: NoUrlOptions, service: Context) -> StudyView:
    """One study's report and images."""
    return await _look_up(request, service, "study", study_id, lambda: service.searcher.study(study_id))


@router.get("/images/{image_id}/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
async def thumbnail(request: Request, image_id: str, of: Annotated[OfStudy, Query()], service: Context) -> Response:
    """The whole picture as a JPEG. Each image of a hit carries this URL."""
    jpeg = await _look_up(request, service, "image", of.study, lambda: service.searcher.thumbnail(of.study, image_id))
    return Response(jpeg, media_type="image/jpeg")


@router.get("/index")
def index(_: NoUrlOptions, service: Context) -> IndexInfo:
    """The generation that is being served: its counts, its model and where that runs."""
    return service.searcher.info()
