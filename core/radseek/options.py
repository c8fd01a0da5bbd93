"""What a search takes beside its query, the same in Python, on the command line and over HTTP."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from radseek.errors import InputError, describe
from radseek.images.framing import Viewing
from radseek.results import Side

MAX_RESULTS = 10_000
Some = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=1024)]],
    Field(max_length=1000),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
Age = Annotated[int | None, Field(ge=0, le=200)]


class Filters(BaseModel):
    """A study must pass every filter, and needs one of a filter's values. One that lacks the fact does not pass."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    modality: Some = Field([], description="Such as CR or CT.")
    body_part: Some = Field([], description="Such as CHEST.")
    view: Some = Field([], description="Such as PA.")
    sex: Some = Field([], description="F, M or O.")
    date_from: date | None = Field(None, description="The earliest study date, as 2024-03-31.")
    date_to: date | None = Field(None, description="The latest.")
    age_min: Age = Field(None, description="The lowest age at the study, in years.")
    age_max: Age = Field(None, description="The highest.")
    has_report: bool | None = Field(None, description="Only studies with a report; if false, only those without.")
    abnormal_only: bool = Field(False, description="Leave out the studies whose report is normal.")
    exclude_patient: Some = Field([], description="Leave out the studies of this patient id.")
    exclude_study: Some = Field([], description="Leave out this study id.")

    @model_validator(mode="after")
    def _ranges_are_in_order(self) -> Self:
        for first, last in (("date_from", "date_to"), ("age_min", "age_max")):
            if None not in (ends := [getattr(self, first), getattr(self, last)]) and ends[0] > ends[1]:
                raise ValueError(f"{first} is after {last}")
        return self


class Options(Filters):
    k: int = Field(10, ge=1, description="How many studies to return, at most.")
    offset: int = Field(0, ge=0, description="How many to pass over first. A generation's pages never overlap.")
    pixels_only: bool = Field(False, description="Rank images by their pixels alone, and not by their reports too.")


class StudyOptions(Options):
    other_patients: bool = Field(False, description="Leave out the studies of the query's own patient.")


class ImageOptions(StudyOptions):
    frame: int | None = Field(None, ge=1, description="Use only this slice of a series, or this frame of a file.")
    window_center: float | None = Field(None, ge=-1e9, le=1e9, description="In place of the header's window.")
    window_width: float | None = Field(None, gt=0, le=1e9, description="Give it with window_center.")
    show_query: bool = Field(False, description="Return the query's pictures as the model saw them.")

    @property
    def viewing(self) -> Viewing:
        centre, width = self.window_center, self.window_width
        return Viewing(self.frame, (centre, width) if centre is not None and width else None)

    @model_validator(mode="after")
    def _window_is_whole(self) -> Self:
        if (self.window_center is None) != (self.window_width is None):
            raise ValueError("give both window_center and window_width, or neither")
        return self


def checked[Kind: Options](kind: type[Kind], among: Side | str, given: dict[str, Any]) -> tuple[Side, Kind]:
    if among not in tuple(Side):
        raise InputError(f"among: must be 'image' or 'text', not {among!r}.")
    try:
        options = kind(**given)
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error
    if options.pixels_only and among == Side.REPORTS:
        raise InputError("pixels_only: it is for a ranking of images, and this is one of reports.")
    return Side(among), options
