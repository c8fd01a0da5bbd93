"""The search page. Its files hold no patient data, and need no key."""

from pathlib import Path

from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from radseek.environment import from_environment
from radseek.pacs.settings import PacsSettings
from radseek_service.auth import may_search
from radseek_service.context import Context

_FILES = {file.name: file for file in Path(__file__).with_name("page").iterdir()}
# Not by mimetypes, which on Windows may call a script plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_POLICY = (
    "default-src 'self'; img-src blob: data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)

router = APIRouter(tags=["page"])


class PageSettings(BaseModel):
    viewer_url: str | None = Field(description="RADSEEK_VIEWER_URL.")
    pacs: bool = Field(description="Whether a query may name a study in a PACS.")


@router.get("/", include_in_schema=False)
async def home() -> FileResponse:
    return await page_file("index.html")


@router.get("/page/{name}", include_in_schema=False)
async def page_file(name: str) -> FileResponse:
    if not (file := _FILES.get(name)):
        raise HTTPException(404)
    return FileResponse(file, media_type=_MEDIA_TYPES.get(file.suffix), headers={"Content-Security-Policy": _POLICY})


@router.get("/v1/page", dependencies=[Depends(may_search)])
async def page_settings(service: Context) -> PageSettings:
    """What the page needs to know of this service."""
    return PageSettings(viewer_url=service.settings.viewer_url, pacs=bool(from_environment(PacsSettings).url))
