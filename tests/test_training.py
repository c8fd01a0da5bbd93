import json
import re

import pytest

from helpers import png, sample_rows, write_table
from radseek import Searcher
from radseek.corpus import Corpus, Skipped
from radseek.errors import InputError, RadseekError
from radseek.index.folder import IndexFolder
from radseek.model import Model
from radseek.reports import Report
from radseek_cli.sample import TABLE, write_sample
from radseek_indexer.build import build_index
from radseek_training.evaluation.evaluate import evaluate
from radseek_training.pretrained import choose_text_tower
from radseek_training.recipe_files import read_recipe
from radseek_training.splits import read_pairs
from radseek_training.train import train


def train_rows(rows, recipe, folder, skipped=None):
    corpus = Corpus(path=write_table(folder / "corpus.csv", rows))
    return train(corpus, folder / "model", read_recipe(str(recipe)), skipped or Skipped())


def test_the_model_ranks_unseen_studies_far_above_chance(sample, model):
    figures = evaluate(Corpus(path=sample / TABLE), model, "test", Skipped()).figures
    for direction in (figures.image_to_text, figures.text_to_image):
        assert direction.model.mrr > 2.5 * direction.chance.mrr


def test_the_same_seed_gives_the_same_model_whatever_the_order_of_rows(sample, recipe, model, tmp_path):
    train_rows(sample_rows(sample)[::-1], recipe, tmp_path)
    assert Model(tmp_path / "model").fingerprint == model.fingerprint


def test_chinese_reports_train_and_are_searched(recipe, tmp_path):
    write_sample(tmp_path / "sample", 150, side=128, language="zh")
    corpus = Corpus(path=tmp_path / "sample" / TABLE)
    train(corpus, tmp_path / "model", read_recipe(str(recipe)), Skipped())
    build_index(corpus, Model(tmp_path / "model"), IndexFolder(tmp_path / "index"), Skipped())
    with Searcher(tmp_path / "index") as searcher:
        assert all("左侧" in hit.report for hit in searcher.by_text("左侧胸腔积液", k=5).results)


@pytest.mark.parametrize(
    ("texts", "tower"),
    [
        (["The heart is large.", "Normal chest."], "english"),
        (["心影增大，CT示结节。"], "multilingual"),
        (["The heart is large."] * 9 + ["心影增大。"], "multilingual"),
        (["Kein Nachweis eines Pleuraergusses."], "multilingual"),
    ],
)
def test_the_text_tower_suits_the_language(texts, tower):
    recipe = read_recipe("quick").text
    assert choose_text_tower(recipe, texts) == getattr(recipe, tower)


def test_without_a_split_column_no_patient_is_in_two_splits(sample, tmp_path):
    rows = [{"image": png(tmp_path), "report": f"Case {n}.", "patient_id": f"P{n % 60}"} for n in range(250)]
    studies = read_pairs(Corpus(path=write_table(tmp_path / "t.csv", rows)), ["train", "val", "test"], Skipped())
    assert len({(study.patient_id, study.split) for study in studies}) == 60
    assert {study.split for study in studies} == {"train", "val", "test"}


def test_without_a_patient_column_the_header_names_the_patient(sample, tmp_path):
    table = write_table(tmp_path / "t.csv", [sample_rows(sample)[0] | {"patient_id": ""}])
    assert read_pairs(Corpus(path=table), ["train", "val", "test"], Skipped())[0].patient_id == "P0001"


def test_training_opens_no_test_image_and_counts_unreadable_ones(sample, recipe, tmp_path):
    rows = [row | {"split": "train"} for row in sample_rows(sample)[:30]]
    rows += [
        {"study_id": split, "image": f"{split}.dcm", "report": "Gone.", "split": split} for split in ("train", "test")
    ]
    card = train_rows(rows, recipe, tmp_path, skipped := Skipped())
    assert (card.studies, card.validation) == (30, None)
    assert skipped.counts == {"The file does not exist": 1}


@pytest.mark.parametrize(
    ("count", "change", "cause"),
    [
        (8, {}, "too small to learn from"),
        (60, {"image": "missing.dcm"}, "too small to learn from"),
        (60, {"report": "Normal."}, "too uniform"),
        (60, {"patient_id": "P7", "split": "train", "image": "../blank.png"}, "1 patients"),
    ],
)
def test_a_corpus_that_cannot_teach_is_refused_and_leaves_nothing(sample, recipe, tmp_path, count, change, cause):
    (folder := png(tmp_path).parent / "corpus").mkdir()
    with pytest.raises(InputError, match=cause):
        train_rows([row | change for row in sample_rows(sample)[:count]], recipe, folder)
    assert [each.name for each in folder.iterdir()] == ["corpus.csv"]


def test_training_never_replaces_a_folder_that_holds_other_files(sample, recipe, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "thesis.txt").touch()
    with pytest.raises(InputError, match="holds more than a Radseek model"):
        train_rows(sample_rows(sample), recipe, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("grid =", "gird =", "closed_form.gird"), ("[text]", "[text", "not valid TOML"), ("test_vit", "no_net", "no_net")],
)
def test_a_faulty_recipe_is_explained(sample, recipe, tmp_path, old, new, cause):
    (tmp_path / "r.toml").write_text(recipe.read_text().replace(old, new))
    with pytest.raises(RadseekError, match=cause):
        train_rows(sample_rows(sample), tmp_path / "r.toml", tmp_path)


def test_the_model_folder_holds_no_word_of_the_reports_and_anyone_who_may_read_one_file_may_read_all(model):
    files = [file for file in model.folder.rglob("*") if file.is_file()]
    assert not any(b"cardiomegaly" in file.read_bytes() for file in files)
    assert len({file.stat().st_mode for file in files}) == 1
    assert json.loads((model.folder / "training.json").read_text())["validation"]["studies"] > 10


def test_a_query_for_images_reads_the_history_but_no_date_or_signature(sample, recipe, tmp_path):
    rows = sample_rows(sample)
    for place, row in enumerate(rows):
        impression = Report(row["report"]).impression.lower()  # from here on, only the history tells of the heart
        history = "heart failure" if re.search("cardiomegaly|enlarged", impression) else "cough"
        body = "FINDINGS: Nodule." if "nodule" in impression else "FINDINGS: No nodule."
        row["report"] = f"HISTORY: {history}, since 03/{place % 3 + 10}/2020.\n{body}"
    train_rows(rows, recipe, tmp_path)
    model, corpus = Model(tmp_path / "model"), Corpus(path=tmp_path / "corpus.csv")
    build_index(corpus, model, IndexFolder(tmp_path / "index"), Skipped())
    with Searcher(tmp_path / "index") as searcher:

        def large_hearts(text, **options):
            hits = searcher.by_text(text, k=250, **options).results
            return [hit.rank for hit in hits if "heart failure" in hit.report]

        known, cough = (f"HISTORY: {each}\nFINDINGS: No nodule." for each in ("heart failure", "cough"))
        assert sum(large_hearts(known)) < 0.5 * sum(large_hearts(cough))
        assert large_hearts(known, among="text") == large_hearts(cough, among="text")
        dated = cough.replace("cough", "cough 03/11/2020") + "\nSigned by: heart failure"
        assert searcher.by_text(dated) == searcher.by_text(cough)
    assert evaluate(corpus, model, "test", Skipped()).figures.without_history
