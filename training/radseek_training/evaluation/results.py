"""What an evaluation finds. Every figure is in percent."""

from collections.abc import Iterator

from pydantic import BaseModel, computed_field


class Figures(BaseModel, frozen=True):
    recall_at_1: float
    recall_at_5: float
    recall_at_10: float
    mrr: float
    outranked: float  # the share of the pool that the right answer is above: the steadiest figure in a small pool


class Direction(BaseModel, frozen=True):
    pool: int
    model: Figures
    low: Figures  # the ends of the 95% interval
    high: Figures
    chance: Figures


class Retrieval(BaseModel, frozen=True):
    studies: int
    image_to_text: Direction  # from a study's first image, among the distinct reports
    study_to_text: Direction  # from all its images
    text_to_image: Direction  # from its report, among the studies

    def directions(self) -> Iterator[tuple[str, Direction]]:
        return ((name.replace("_", " "), value) for name, value in self if isinstance(value, Direction))

    @property
    def beats_chance(self) -> bool:
        """Both ways: always offering the commonest report beats chance from image to text, but not back."""
        return all(each.low.outranked > each.chance.outranked for each in (self.study_to_text, self.text_to_image))


class Precision(BaseModel, frozen=True):
    at_10: float
    chance: float


class Labelled(BaseModel, frozen=True):
    finding: Precision  # the mean over `by_label`
    similar_case: Precision
    by_label: dict[str, Precision]


class Evaluation(Retrieval, frozen=True):
    split: str
    normal: Retrieval | None  # these studies as queries, in the whole pool
    abnormal: Retrieval | None
    within: dict[str, Retrieval]  # each modality and body part as a pool of its own, where there are several
    margins_masked: Retrieval
    without_history: Retrieval | None  # with queries cut to their body, where the model reads more
    labels: Labelled | None

    def parts(self) -> Iterator[tuple[str, Retrieval]]:
        parts = {"all": self, "normal": self.normal, "abnormal": self.abnormal, "margins masked": self.margins_masked}
        parts["without history"] = self.without_history
        yield from ((name, part) for name, part in parts.items() if part)
        yield from ((f"within {name}", part) for name, part in self.within.items())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        if not self.beats_chance:
            return [
                f"On these {self.studies:,} studies the model is no better than chance. Do not rely on its rankings: "
                "check that images and reports are paired rightly, or train on more pairs."
            ]
        found = []
        ours, masked = self.text_to_image, self.margins_masked.text_to_image
        if masked.high.outranked < (ours.model.outranked + ours.chance.outranked) / 2:
            found.append(
                "With the images' margins masked, most of the lead over chance is gone. "
                "The model may be reading marks that are burned in there."
            )
        if self.within and not any(part.beats_chance for part in self.within.values()):
            found.append(
                "Within a modality and body part the model is no better than chance: it only tells them apart."
            )
        return found
