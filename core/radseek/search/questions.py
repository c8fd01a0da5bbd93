"""What is asked of the indexes, for an image, a text, or both together."""

from radseek.query import Query
from radseek.reports import Report
from radseek.results import Side
from radseek.search.phrases import Phrase
from radseek.search.ranking import Question
from radseek.search.snapshot import Snapshot
from radseek.stages import stage
from radseek.vectors import Vectors

# Beside a text, an image says how the hits should look, and so the pixels count for most.
_PIXELS_BESIDE_A_TEXT = 0.7


def question(
    snapshot: Snapshot, study: Vectors | None, text: Report | None, among: Side, *, pixels_only: bool
) -> Question:
    model = snapshot.model
    if not text:
        assert study is not None
        return Question(model.like_study(study), None) if among is Side.IMAGES else Question(None, study)
    with stage("encode text"):
        body, with_history = model.encode_query(text)
        phrase = None if pixels_only else Phrase.of(text, snapshot.generation.full_text)
    if study is None:
        images = Query(with_history) if among is Side.IMAGES else None
        return Question(images, None if images and pixels_only else body, phrase)
    if among is Side.REPORTS:
        return Question(None, (body + study) / 2, phrase, image=Query(study))
    alike = model.like_study(study)
    both = Query((alike.vector + with_history) / 2, alike.twin)
    return Question(both, None if pixels_only else body, phrase, _PIXELS_BESIDE_A_TEXT, alike)


def question_of_report(
    snapshot: Snapshot, vector: Vectors, text: Report | None, among: Side, *, pixels_only: bool
) -> Question:
    """For a stored study that has no images."""
    asked = question(snapshot, vector, text, Side.REPORTS, pixels_only=pixels_only)
    assert asked.reports is not None
    if among is Side.REPORTS:
        return asked
    return Question(Query(asked.reports), None if pixels_only else asked.reports, asked.phrase)
