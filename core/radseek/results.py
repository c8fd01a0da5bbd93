"""What a search gives, the same in Python, on the command line and over HTTP."""

from datetime import date as day
from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field


class Side(StrEnum):
    """What a search ranks studies by. The values are the last word of the routes."""

    IMAGES = "image"
    REPORTS = "text"


class StudyImage(BaseModel, frozen=True):
    id: str
    thumbnail_url: str = Field(description="A JPEG of the whole picture. It needs the key, like any other route.")


class StudyView(BaseModel, frozen=True):
    study_id: str
    report: str | None
    impression: str | None = Field(description="That section of the report, where it has one.")
    images: list[StudyImage]
    accession: str | None
    study_uid: str | None
    date: day | None
    modalities: list[str]
    body_parts: list[str]
    views: list[str]
    sex: str | None
    age: int | None = Field(description="In years, at the study.")


class Verdict(StrEnum):
    """What a report says of a short query. From `denies` on it is no match, and comes after all else."""

    AFFIRMS = "affirms"
    DOUBTS = "doubts"
    PARTLY = "partly"  # some of the words, or not the side
    SIMILAR = "similar"  # by the vectors alone
    DENIES = "denies"
    ASKS = "asks"  # "evaluate for effusion"
    OTHER_SIDE = "other side"
    CONTRADICTS = "contradicts"  # it has what the query denies

    @property
    def is_match(self) -> bool:
        return self in (Verdict.AFFIRMS, Verdict.DOUBTS, Verdict.PARTLY, Verdict.SIMILAR)


class Match(BaseModel, frozen=True):
    by: list[Literal["report", "image"]] = Field(description="What of this study the query was compared with.")
    verdict: Verdict | None = Field(None, description="Null where the report was not compared.")
    sentence: str | None = Field(None, description="Of the report: the one that decided, or that fits best.")
    start: int | None = Field(None, description="Where it begins in the report, in characters.")


class Hit(StudyView, frozen=True):
    rank: int
    score: float = Field(description="From -1 to 1. It orders this answer's hits, and is not a probability.")
    stands_for: int = Field(description="In a ranking of reports, how many studies have this same text; else 1.")
    match: Match


class QueryPicture(BaseModel, frozen=True):
    """One that the model was shown. Numbers count from 1."""

    image: int = Field(description="Its file's place in the series, or among the views.")
    images: int
    frame: int = Field(description="Its frame within that file.")
    frames: int
    data_url: str | None = Field(description="With `show_query`: the picture as the model saw it.")


class Ranking(BaseModel, frozen=True):
    generation: str
    results: list[Hit]
    judged: bool = Field(False, description="Whether the text was short enough to be matched word by word.")
    pictures: list[QueryPicture] = Field([], description="Of an uploaded query.")
    out_of_archive: bool | None = Field(
        None, description="Whether an upload is unlike anything indexed. Null where there are too few images to tell."
    )
    patient_left_out: bool | None = Field(
        None, description="With `other_patients`: false where the query's patient cannot be told."
    )


class FilterValues(BaseModel, frozen=True):
    """What the index has."""

    modality: list[str]
    body_part: list[str]
    view: list[str]
    sex: list[str]
    dates: tuple[day, day] | None = Field(description="The first and the last.")
    ages: tuple[int, int] | None


class Runtime(BaseModel, frozen=True):
    """Where the towers run."""

    device: str = Field(examples=["cpu", "cuda"])
    engine: str = Field(examples=["openvino", "torch"])
    precision: str = Field(examples=["bfloat16", "float16", "float32"])

    def __str__(self) -> str:
        return f"{self.device} ({self.engine}, {self.precision})"


class IndexInfo(BaseModel, frozen=True):
    generation: str
    created: datetime
    studies: int
    images: int
    reports: int = Field(description="Studies that have a report.")
    skipped: dict[str, int] = Field(description="What the indexer could not use, counted by reason.")
    unpaired: dict[str, int] = Field(description="Images and reports that are indexed alone, counted by reason.")
    model: str = Field(description="The model's fingerprint.")
    filters: FilterValues
    key_frames: int = Field(description="How many frames of a series or a cine loop the model reads.")
    runtime: Runtime
    search_device: str = Field(description="Where FAISS searches.", examples=["cpu", "cuda"])
