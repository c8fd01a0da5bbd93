"""What a search takes and gives, the same in Python, on the command line and over HTTP."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

MAX_RESULTS = 10_000


class Side(StrEnum):
    """What a search ranks studies by. The values are the last word of the routes."""

    IMAGES = "image"
    REPORTS = "text"


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    k: int = Field(10, ge=1, description="How many studies to return, at most.")


class StudyImage(BaseModel, frozen=True):
    id: str
    thumbnail_url: str = Field(description="A JPEG of the whole picture. It needs the key, like any other route.")


class StudyView(BaseModel, frozen=True):
    study_id: str
    report: str | None
    images: list[StudyImage]


class Hit(StudyView, frozen=True):
    rank: int
    score: float = Field(description="A similarity, from -1 to 1. It is not a probability.")
    stands_for: int = Field(description="In a ranking of reports, how many studies have this same text; else 1.")


class Ranking(BaseModel, frozen=True):
    generation: str
    results: list[Hit]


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
    key_frames: int = Field(description="How many frames of a series or a cine loop the model reads.")
    runtime: Runtime
    search_device: str = Field(description="Where FAISS searches.", examples=["cpu", "cuda"])
