"""The routes that return patient data."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Request, Response

from radseek.errors import InputError
from radseek.results import IndexInfo, Options, Ranking, Side, StudyView
from radseek_service import bodies
from radseek_service.auth import may_search
from radseek_service.bodies import NoOptions
from radseek_service.context import Context
from radseek_service.queues import timed

Found = TypeVar("Found")


class OfStudy(NoOptions):
    study: str


async def _each_option_once(request: Request) -> None:
    if len(request.query_params) < len(request.query_params.multi_items()):
        raise InputError("A URL parameter is given twice. Give each once.")


router = APIRouter(prefix="/v1", tags=["search"], dependencies=[Depends(may_search), Depends(_each_option_once)])
UrlOptions = Annotated[Options, Query()]
# Hidden, or the "try it" form would fill in their defaults beside a JSON body, and be refused.
PlainTextOptions = Annotated[Options, Query(include_in_schema=False)]
NoUrlOptions = Annotated[NoOptions, Query()]


def _body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_FILES = {"type": "array", "items": _FILE, "description": "DICOM, PNG, JPEG or zip: one study's views or slices."}
_IMAGE_BODY = _body(
    {
        "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {"file": _FILES}}},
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


async def _by_image(request: Request, options: Options, service: Context, among: Side) -> Ranking:
    queue = service.queues.images
    with queue.place(), queue.memory() as hold:
        with timed("receive"):
            files = await bodies.read_files(request, service.settings, hold)

        def search() -> Ranking:
            return _seen(service.searcher.by_image(*files, among=among, **vars(options)), f"image-to-{among}", service)

        return await queue.run(request, search)


async def _by_text(request: Request, options: Options, service: Context, among: Side) -> Ranking:
    with service.queues.texts.place():
        query = await bodies.read_text(request, options, service.settings)

        def search() -> Ranking:
            return _seen(service.searcher.by_text(among=among, **vars(query)), f"text-to-{among}", service)

        return await service.queues.texts.run(request, search)


def _seen(ranking: Ranking, action: str, service: Context) -> Ranking:
    service.audit.record(action, (hit.study_id for hit in ranking.results), generation=ranking.generation)
    return ranking


async def _look_up(request: Request, service: Context, action: str, study_id: str, find: Callable[[], Found]) -> Found:
    def audited() -> Found:
        found = find()
        service.audit.record(action, [study_id])
        return found

    with service.queues.lookups.place():
        return await service.queues.lookups.run(request, audited)


@router.post("/search/image-to-text", openapi_extra=_IMAGE_BODY)
async def image_to_text(request: Request, options: UrlOptions, service: Context) -> Ranking:
    """Studies ranked by how well their report fits the image. Identical reports fold into one hit."""
    return await _by_image(request, options, service, Side.REPORTS)


@router.post("/search/text-to-image", openapi_extra=_TEXT_BODY)
async def text_to_image(request: Request, options: PlainTextOptions, service: Context) -> Ranking:
    """Studies ranked by how well their images fit the text. With plain text, `k` is a URL parameter."""
    return await _by_text(request, options, service, Side.IMAGES)


@router.post("/search/image-to-image", openapi_extra=_IMAGE_BODY)
async def image_to_image(request: Request, options: UrlOptions, service: Context) -> Ranking:
    """Studies ranked by how like the image their images are."""
    return await _by_image(request, options, service, Side.IMAGES)


@router.post("/search/text-to-text", openapi_extra=_TEXT_BODY)
async def text_to_text(request: Request, options: PlainTextOptions, service: Context) -> Ranking:
    """Studies ranked by how like the text their report is. With plain text, `k` is a URL parameter."""
    return await _by_text(request, options, service, Side.REPORTS)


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
