"""Each folder of `formats` is a release's index of phantoms, with its model, a query image and the answers."""

import json
import shutil
from pathlib import Path

import pytest

from helpers import index_rows, sample_rows
from radseek import Searcher
from radseek.errors import NewerFormatError
from radseek.index import generation
from radseek.model import Model, config

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=range(1, max(generation.FORMAT, config.FORMAT) + 1))
def stored(request, tmp_path):
    return shutil.copytree(FORMATS / str(request.param), tmp_path / "stored")


def test_it_gives_the_stored_answers(stored):
    with Searcher(stored / "index") as searcher:
        for answer in json.loads((stored / "answers.json").read_bytes()):
            query = stored / answer["query"] if answer["method"] == "by_image" else answer["query"]
            hits = getattr(searcher, answer["method"])(query, **answer["options"]).results
            # Processors round differently, which may swap near neighbours.
            assert {hit.study_id: hit.score for hit in hits} == pytest.approx(answer["scores"], abs=0.03)
            assert {hit.study_id: hit.match.verdict for hit in hits} == answer["verdicts"]


def test_its_studies_are_whole(stored):
    expected = json.loads((stored / "study.json").read_bytes())
    with Searcher(stored / "index") as searcher:
        study = searcher.study(expected["study_id"])
        assert study.model_dump(mode="json", include=set(expected)) == expected
        assert searcher.thumbnail(study.study_id, study.images[0].id).startswith(b"\xff\xd8")


def test_it_takes_a_new_generation_and_keeps_its_deletions(stored, sample):
    (model,) = (stored / "index" / "models").iterdir()
    assert index_rows(sample_rows(sample)[:20], Model(model), stored, allow_loss=True).studies == 19


@pytest.mark.parametrize("document", ["generations/*/manifest.json", "models/*/radseek.json", "deletions.json"])
def test_a_newer_format_is_refused(stored, document):
    (path,) = (stored / "index").glob(document)
    path.write_text(json.dumps({"format": 99}))
    with pytest.raises(NewerFormatError, match=r"has format 99.*Upgrade Radseek"):
        Searcher(stored / "index")
