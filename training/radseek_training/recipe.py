"""A recipe: which towers a model starts from, and how they are aligned."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt, PositiveInt, model_validator

from radseek.images.framing import KEY_FRAMES, MAX_VIEWS
from radseek.model.config import LongReports

LSTM = "lstm"
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TimmTower(_Table):
    tower: str
    arguments: dict[str, JsonValue] = {}
    pretrained: bool = True


class ClosedForm(TimmTower):
    blocks: tuple[PositiveInt, ...] = Field(min_length=1)
    grid: PositiveInt
    codes: NonNegativeInt
    dimension: PositiveInt
    image_ridges: tuple[Positive, ...] = Field(min_length=1)
    text_ridges: tuple[Positive, ...] = Field(min_length=1)
    max_studies: PositiveInt
    max_pictures: PositiveInt


class Image(TimmTower):
    depth: PositiveInt | None = None
    attention_heads: NonNegativeInt = 0
    standardise: bool = False
    members: int = Field(1, ge=1, le=16)
    margin: Annotated[float, Field(ge=0, le=0.25)] = 0


class Text(_Table):
    english: str
    multilingual: str
    tokens: int = Field(128, ge=8)
    long_reports: LongReports = "pieces"


class Projection(_Table):
    layers: PositiveInt = 1
    dimension: PositiveInt = 256


class Loop(_Table):
    epochs: PositiveInt
    max_steps: PositiveInt | None = None
    max_studies: PositiveInt | None = None
    keep: Literal["best", "last"] = "best"
    batch: int = Field(ge=2)
    accumulation: PositiveInt = 1
    pictures: PositiveInt = 1
    image_rate: Weight
    text_rate: Weight = 0
    head_rate: Positive
    layer_decay: Share = 1
    frozen_layers: NonNegativeInt = 0
    weight_decay: Weight = 0.01
    warm_up: Annotated[float, Field(ge=0, lt=1)] = 0
    decay: Literal["none", "linear", "cosine"] = "none"
    temperature: Positive = 0.07
    learn_temperature: bool = False
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    augmentation: Annotated[float, Field(ge=0, le=2)] = 0
    tuned_share: Annotated[float, Field(gt=0, le=1)] = 0.5


class Sampling(_Table):
    one_per_patient: bool = False
    normal_ratio: Positive | None = None


class Negatives(_Table):
    hardness: Annotated[float, Field(ge=0, le=20)] = 0
    queue: NonNegativeInt = 0
    momentum: Share = 0.99
    archive: NonNegativeInt = 0


class Targets(_Table):
    """The weight of each alignment: a grain of the images, then a grain of the text."""

    study_report: Weight = 1
    study_impression: Weight = 0
    study_sentence: Weight = 0
    image_report: Weight = 0
    image_sentence: Weight = 0
    region_report: Weight = 0
    region_sentence: Weight = 0
    regression: Weight = 0

    def grains(self) -> Iterator[tuple[str, str, float]]:
        for name, weight in self:
            image, _, text = name.partition("_")
            if text and weight:
                yield image, text, weight


class ViewSwitches(_Table):
    projection: bool = False
    alignment: Weight = 0


class PairWeighting(_Table):
    learned: bool = False


class Reconstruction(_Table):
    weight: Weight = 0
    rebuilds: Literal["own", "other", "both"] = "both"


class Series(_Table):
    frames: int = Field(KEY_FRAMES, ge=1, le=64)
    attended: NonNegativeInt = 0
    temporal: bool = False


class Recipe(_Table):
    start: str | None = None
    side: int | None = Field(None, ge=16)
    closed_form: ClosedForm | None = None
    image: Image | None = None
    text: Text | None = None
    projection: Projection = Projection()
    loop: Loop | None = None
    sampling: Sampling = Sampling()
    negatives: Negatives = Negatives()
    targets: Targets = Targets()
    views: ViewSwitches = ViewSwitches()
    pair_weights: PairWeighting = PairWeighting()
    autoencoder: Reconstruction = Reconstruction()
    series: Series = Series()

    def architecture(self) -> dict[str, Any]:
        """The settings that a model keeps for good."""
        fitting = {"image_ridges", "text_ridges", "max_studies", "max_pictures"}
        kept = {"side", "closed_form", "image", "text", "projection", "series"}
        return self.model_dump(include=kept, exclude={"closed_form": fitting})

    @model_validator(mode="after")
    def _honoured(self) -> Self:
        needed = ["loop"] if self.start else ["side", "text"]
        needed += ["image", "loop"] if not self.start and (self.loop or not self.closed_form) else []
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"it lacks {' and '.join(missing)}")
        changed = set(_changed(self))
        for applies, names, reason in self._limits():
            if applies and (found := sorted(key for key in changed if names & {key, key.partition(".")[0]})):
                raise ValueError(f"{found[0]} cannot be honoured: {reason}")
        if self.text and self.closed_form and LSTM in (self.text.english, self.text.multilingual):
            raise ValueError("the LSTM starts from nothing, so the closed form cannot use it")
        if self.text and self.loop and LSTM in (self.text.english, self.text.multilingual) and not self.loop.text_rate:
            raise ValueError("the LSTM starts from nothing, so it needs a loop.text_rate")
        if self.loop and not any(weight for _, weight in self.targets):
            raise ValueError("every target has a weight of 0")
        return self

    def _limits(self) -> Iterator[tuple[bool, set[str], str]]:
        """When which switches must stay as they are, and why."""
        gradients = {"image", "projection", "sampling", "negatives", "targets", "views", "pair_weights", "autoencoder"}
        learned_pooling = {"series.attended", "series.temporal"}
        pictures = self.loop.pictures if self.loop else 0
        yield not self.loop, gradients | learned_pooling, "it needs gradients, and the recipe has no [loop]"
        yield bool(self.start), {"side", "closed_form", "image", "text", "projection"}, "the towers come from `start`"
        yield (
            bool(self.closed_form),
            {"loop.text_rate", "text.long_reports", "projection.dimension"},
            "the closed form fixes the text side, and reads all of a report",
        )
        yield (
            not self.closed_form,
            {"targets.regression", "negatives.archive", "loop.tuned_share", "image.members"},
            "it needs the text side of a [closed_form]",
        )
        yield bool(self.image and self.image.members > 1), learned_pooling, "image.members must be 1 for it"
        yield not self.negatives.queue, {"negatives.momentum"}, "there is no queue"
        yield not self.autoencoder.weight, {"autoencoder.rebuilds"}, "autoencoder.weight is 0"
        yield (
            not self.targets.study_report,
            {"negatives.queue", "negatives.archive", "pair_weights"},
            "it works on targets.study_report, which is 0",
        )
        yield pictures < 2, {"views.alignment", *learned_pooling}, "loop.pictures shows one picture of a study"
        yield pictures <= MAX_VIEWS, {"series.temporal"}, f"loop.pictures must be over {MAX_VIEWS} to show an order"
        yield self.series.attended == 1, {"series.attended"}, "attention learns nothing from a single frame"


def _changed(table: BaseModel, prefix: str = "") -> Iterator[str]:
    """The keys whose values are not the defaults."""
    for name, value in table:
        if isinstance(value, BaseModel):
            yield from _changed(value, f"{name}.")
        elif value != type(table).model_fields[name].default:
            yield prefix + name
