"""The default recipe with its real towers, which are downloaded. Set RADSEEK_TEST_TOWERS=1 to run this."""

import os

import pytest

from radseek import Searcher
from radseek.corpus import Corpus, Skipped
from radseek.index.folder import IndexFolder
from radseek.model import Model
from radseek_cli.sample import TABLE
from radseek_indexer.build import build_index
from radseek_training.recipe_files import read_recipe
from radseek_training.train import train

pytestmark = pytest.mark.skipif(not os.environ.get("RADSEEK_TEST_TOWERS"), reason="RADSEEK_TEST_TOWERS is not set")


def test_words_that_no_report_used_find_their_meaning(sample, tmp_path):
    corpus, reports = Corpus(path=sample / TABLE), (sample / TABLE).read_text().lower()
    train(corpus, tmp_path / "model", read_recipe("quick"), Skipped())
    build_index(corpus, Model(tmp_path / "model"), IndexFolder(tmp_path / "index"), Skipped())
    with Searcher(tmp_path / "index") as searcher:
        for query, signs in {
            "ventricular hypertrophy": ("enlarged", "cardiomegaly"),
            "intravenous cannula": ("venous",),
            "tumour": ("nodule",),
        }.items():
            assert not any(word in reports for word in query.split())
            for options, least in (({"pixels_only": True}, 8), ({"k": 3}, 3)):
                impressions = [hit.impression.lower() for hit in searcher.by_text(query, **options).results]
                assert sum(any(sign in each for sign in signs) for each in impressions) >= least, query
