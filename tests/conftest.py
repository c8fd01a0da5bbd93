import os
from pathlib import Path

import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from radseek.corpus import Corpus, Skipped
from radseek.index.folder import IndexFolder
from radseek.model import Model
from radseek_cli.sample import TABLE, write_sample
from radseek_indexer.build import build_index
from radseek_training.recipe_files import read_recipe
from radseek_training.train import train

RECIPE = """
side = 64

[closed_form]
tower = "test_vit"
pretrained = false
arguments = {{ img_size = 64, patch_size = 8 }}
blocks = [1, 2]
grid = 8
codes = 16
dimension = 16
image_ridges = [0.1, 1.0]
text_ridges = [2.0]
max_studies = 1000
max_pictures = 2000

[text]
english = '{tower}'
multilingual = '{tower}'
"""


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RADSEEK_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("RADSEEK_API_KEY", raising=False)
        patch.delenv("RADSEEK_ADMIN_KEY", raising=False)
        yield


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    """A recipe file whose towers are tiny and random, so that nothing is downloaded."""
    folder = tmp_path_factory.mktemp("recipe")
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    BertTokenizer(vocab={token: row for row, token in enumerate(tokens)}).save_pretrained(folder / "bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder / "bert")
    (folder / "tiny.toml").write_text(RECIPE.format(tower=folder / "bert"))
    return folder / "tiny.toml"


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive") / "sample"
    write_sample(folder, 250, side=128)
    return folder


@pytest.fixture(scope="session")
def model(sample, recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "model"
    train(Corpus(path=sample / TABLE), folder, read_recipe(str(recipe)), Skipped())
    return Model(folder)


@pytest.fixture(scope="session")
def index(sample, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed") / "index"
    build_index(Corpus(path=sample / TABLE), model, IndexFolder(folder), Skipped())
    return folder


@pytest.fixture(scope="session")
def outside_data():
    if not os.environ.get("RADSEEK_TEST_DATA"):
        pytest.skip("RADSEEK_TEST_DATA names no folder of real data")
    return Path(os.environ["RADSEEK_TEST_DATA"])
