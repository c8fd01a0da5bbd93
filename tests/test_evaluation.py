import re
from itertools import permutations

import numpy as np
import pytest

from helpers import radseek, sample_rows, write_table
from radseek.corpus import Corpus, Skipped
from radseek.errors import InputError
from radseek.model import Model
from radseek.query import Query
from radseek_cli.phantom import Findings, draw
from radseek_cli.sample import TABLE, radiograph
from radseek_training.evaluation import metrics
from radseek_training.evaluation.evaluate import evaluate
from radseek_training.evaluation.labels import label_precision
from radseek_training.recipe_files import read_recipe
from radseek_training.train import train


def test_chunked_ranks_equal_sorting(monkeypatch):
    monkeypatch.setattr(metrics, "_SCORES_AT_ONCE", 200)
    rng = np.random.default_rng(0)
    queries, candidates, reports = rng.normal(size=(50, 4)), rng.normal(size=(50, 4)), rng.integers(30, size=50)
    naive = [1 + list(reports[np.argsort(-candidates @ q)]).index(r) for q, r in zip(queries, reports, strict=True)]
    assert metrics.rank(queries, reports, candidates, reports, np.arange(50)).first.tolist() == naive


def test_chance_is_the_mean_over_all_orders_and_a_constant_model_does_not_beat_it():
    reports, constant = np.array([0, 0, 0, 1, 1, 2, 3]), np.ones((7, 2), np.float32)
    ranks = np.array([1 + order.index(each) for order in permutations(reports) for each in reports])
    measured = metrics.rank(constant, reports, constant, reports, np.arange(7)).summary()
    expected = [np.mean(ranks <= 1), np.mean(ranks <= 5), 1, np.mean(1 / ranks), np.mean(7 - ranks) / 6]
    assert list(vars(measured.chance).values()) == pytest.approx(100 * np.array(expected), abs=0.06)
    assert measured.model.recall_at_1 == 0


def test_the_interval_is_wilsons_and_repeating_a_patient_does_not_narrow_it():
    hits, patients = (np.arange(100) < 20).astype(float), np.arange(100)
    assert metrics.interval(hits, patients) == pytest.approx((0.1334, 0.2888), abs=1e-4)
    assert metrics.interval(np.tile(hits, 5), np.tile(patients, 5)) == pytest.approx((0.1334, 0.2888), abs=1e-4)
    assert metrics.interval(hits * 0, patients) == pytest.approx((0, 0.037), abs=1e-4)


def test_label_precision_by_hand():
    class Oracle:
        like_study = Query

        def encode_reports(self, reports):
            return np.array([[1, 0]], np.float32)

    angles = np.arange(20) * 0.01 + (np.arange(20) >= 11)  # eleven studies lie together, and six have the label
    labels = [frozenset({"Mass" if n % 2 == 0 and n < 11 else "normal"}) for n in range(20)]
    found = label_precision(labels, np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32), Oracle())
    assert list(found.by_label) == ["Mass"]
    assert (found.finding.at_10, found.finding.chance) == (83.3, 50)
    assert (found.similar_case.at_10, found.similar_case.chance) == (50, 26.3)


def test_an_honest_model_gets_no_warning_and_its_normal_studies_are_told_apart(sample, model):
    outcome = evaluate(Corpus(path=sample / TABLE), model, "test", Skipped())
    assert outcome.figures.warnings == []
    assert outcome.figures.normal.studies == sum("Normal chest" in study.text for study in outcome.pairs.studies) > 0
    assert outcome.figures.normal.studies + outcome.figures.abnormal.studies == outcome.figures.studies


def test_a_split_that_shares_patients_with_training_is_refused(sample, model, tmp_path):
    corpus = Corpus(path=write_table(tmp_path / "t.csv", [row | {"split": "test"} for row in sample_rows(sample)[:20]]))
    with pytest.raises(InputError, match=r"trained on \d+ of the 20 patients"):
        evaluate(corpus, model, "test", Skipped())
    assert evaluate(corpus, model, "test", Skipped(), allow_overlap=True).figures.studies == 20


def train_and_evaluate(rows, recipe, folder, **options):
    rows = [row | {"split": "test" if place < len(rows) / 2 else "train"} for place, row in enumerate(rows)]
    corpus = Corpus(path=write_table(folder / "t.csv", rows))
    train(corpus, folder / "model", read_recipe(str(recipe)), Skipped(), **options)
    return evaluate(corpus, Model(folder / "model"), "test", Skipped()).figures


def test_the_control_on_shuffled_pairs_lands_at_chance(sample, recipe, tmp_path):
    (warning,) = train_and_evaluate(sample_rows(sample), recipe, tmp_path, shuffle_pairs=True).warnings
    assert "no better than chance" in warning


def planted(folder, plant):
    """Normal chests, whose reports say nothing true of them but the kind that `plant` marks and names."""
    rng, rows = np.random.default_rng(0), []
    for number in range(320):
        pixels, header = draw(Findings(), rng, 64), {}
        words = plant(number, pixels, header)
        dataset = radiograph(pixels, str(number))
        dataset.update(header)
        dataset.save_as(folder / f"{number}.dcm", enforce_file_format=True)
        rows.append({"image": f"{number}.dcm", "report": f"{words}, series {number}."})
    return rows


def test_a_scanner_mark_that_the_report_names_is_exposed_by_masking(recipe, tmp_path):
    def plant(number, pixels, header):
        pixels[:7, number % 8 * 8 :][:, :8] = 4095
        return f"Taken on scanner {'abcdefgh'[number % 8]}"

    figures = train_and_evaluate(planted(tmp_path, plant), recipe, tmp_path)
    assert figures.beats_chance
    assert not figures.margins_masked.beats_chance
    assert "margins masked" in figures.warnings[0]


def test_a_model_that_only_knows_the_modality_is_exposed_within_each(recipe, tmp_path):
    def plant(number, pixels, header):
        header["Modality"] = ("CR", "CT", "MR", "US")[number % 4]
        pixels[:] = np.rot90(pixels.copy(), number % 4)
        return f"{header['Modality']} of the chest"

    figures = train_and_evaluate(planted(tmp_path, plant), recipe, tmp_path)
    assert set(figures.within) == {"CR CHEST", "CT CHEST", "MR CHEST", "US CHEST"}
    assert figures.warnings == [
        "Within a modality and body part the model is no better than chance: it only tells them apart."
    ]


def test_the_page_stands_alone_and_report_text_stays_text(sample, model, tmp_path):
    rows = [row | {"report": row["report"] + " <script>x</script>", "labels": "<i>a"} for row in sample_rows(sample)]
    table, file = write_table(tmp_path / "t.csv", rows), tmp_path / "page.html"
    assert "P@10 over 1 labels" in radseek("evaluate", table, "--model", model.folder, "--html", file).stdout
    page = file.read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<i>|https?:", page)
    assert page.count('src="data:image/jpeg') == 64
    assert "the worst failures" in page
