import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from helpers import as_png, radseek, sample_rows, write_table
from radseek import Searcher
from radseek.corpus import Corpus, Skipped
from radseek.errors import InputError, RadseekError
from radseek.index.folder import IndexFolder
from radseek.model import Model
from radseek.model.networks.image import Ensemble
from radseek.model.networks.parts import load_weights
from radseek.model.tokens import Tokens
from radseek.reports import Report
from radseek_cli.sample import TABLE
from radseek_indexer.build import build_index
from radseek_training.ablation import Trial, show_trials
from radseek_training.evaluation.evaluate import evaluate
from radseek_training.gradient import loop
from radseek_training.gradient.trainer import Trainer
from radseek_training.recipe_files import read_recipe
from radseek_training.train import train
from recipes import END_TO_END, EVERYTHING, TUNED


@pytest.fixture(scope="module")
def recipes(recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    (folder / "tuned.toml").write_text(recipe.read_text() + TUNED)
    (folder / "both.toml").write_text(END_TO_END)
    return folder


@pytest.fixture(scope="module")
def series(sample, tmp_path_factory):
    """The sample, with four more pictures in every tenth study."""
    rows = sample_rows(sample)
    folder = tmp_path_factory.mktemp("series")
    for n in range(4):
        Image.new("L", (8, 8), 60 * n).save(folder / f"{n}.png")
    return write_table(folder / "t.csv", rows + [row | {"image": f"{n}.png"} for row in rows[::10] for n in range(4)])


@pytest.fixture(scope="module")
def few(sample, tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("few") / "t.csv", sample_rows(sample)[:40])


@pytest.fixture
def run(sample, recipes, tmp_path):
    def run(name, *switches, out="model", table=sample / TABLE, **options):
        recipe = read_recipe(str(recipes / f"{name}.toml"), switches)
        return train(Corpus(path=table), tmp_path / out, recipe, Skipped(), **options), Model(tmp_path / out)

    return run


def test_two_towers_learn_from_nothing_and_the_served_model_ranks_as_the_best_epoch_did(run, sample):
    card, model = run("both", "loop.epochs=12")
    assert card.validation.beats_chance
    history = card.gradients.history
    best = min(history.epochs, key=lambda epoch: epoch.validation.typical_rank)
    assert card.gradients.best_epoch == best.number
    ranks = evaluate(Corpus(path=sample / TABLE), model, "val", Skipped()).ranks
    served = np.exp(np.log([ranks.study_to_text.first, ranks.text_to_image.first]).mean())
    assert served == pytest.approx(best.validation.typical_rank, rel=0.1)
    assert (model.folder / "curves.html").read_text().count("stroke-dasharray") == 4


@pytest.mark.parametrize("name", ["both", "tuned"])
def test_a_killed_run_with_every_technique_goes_on_to_the_same_model(run, series, name, tmp_path, monkeypatch):
    run = partial(run, table=series)
    switches = EVERYTHING + ["negatives.archive=64", "targets.regression=1"] * (name == "tuned")
    whole, expected = run(name, *switches, out="whole")
    steps = []

    def interrupt(progress):
        steps.append(progress.stage)
        if (progress.stage, progress.done) == ("Training", 10) and "Decoding train images" in steps:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_SAVE_EVERY_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run(name, *switches, observer=interrupt)
    assert not (tmp_path / "model").exists()
    with monkeypatch.context() as outage:  # an error that passes costs no checkpoint
        outage.setattr("timm.create_model", None)
        with pytest.raises(RadseekError, match="cannot be loaded"):
            run(name, *switches)
    steps.clear()
    card, model = run(name, *switches, observer=interrupt)
    assert steps.count("Training") == len(whole.gradients.history.losses) - 9
    assert "Encoding images" not in steps
    if not torch.cuda.is_available():  # a GPU adds up in no fixed order
        assert (card.gradients, model.fingerprint) == (whole.gradients, expected.fingerprint)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["model", "whole"]


def test_members_differ_and_the_model_gives_their_mean_also_when_it_is_continued(run, few):
    run = partial(run, table=few)
    _, first = run("tuned", "image.members=2", "loop.keep=last", "loop.tuned_share=1", out="first")
    _, model = run("tuned", "image.members=2", "loop.keep=last", "loop.tuned_share=1", start=first)
    towers = load_weights(Ensemble.of(model.config.image_tower, model.folder), model.folder / "image_tower.safetensors")
    squares = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    one, other = (tower(torch.from_numpy(squares)).detach().numpy() for tower in towers)
    error = np.linalg.norm(model.encode_pictures(list(squares)) - (one + other) / 2)
    assert error < 0.1 * np.linalg.norm(one - other)


def test_with_a_margin_the_picture_is_also_read_from_closer(run, few):
    _, model = run("tuned", "image.margin=0.125", "loop.keep=last", "loop.tuned_share=1", table=few)
    (tower,) = load_weights(
        Ensemble.of(model.config.image_tower, model.folder), model.folder / "image_tower.safetensors"
    )
    square = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    closer = np.asarray(Image.fromarray(square[8:-8, 8:-8]).resize((64, 64), Image.Resampling.BILINEAR))
    one, other = tower(torch.from_numpy(np.stack([square, closer]))).detach().numpy()
    assert np.linalg.norm(model.encode_pictures([square]) - (one + other) / 2) < 0.1 * np.linalg.norm(one - other)


def test_a_disk_without_room_for_the_pictures_is_refused_before_decoding(run, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000))
    with pytest.raises(InputError, match="another disk"):
        run("both")


def test_accumulation_in_the_loop_gives_the_gradients_of_one_large_batch(run, series, monkeypatch):
    run = partial(run, table=series)
    gradients, step = [], Trainer.step

    def record(trainer, *arguments):
        loss = step(trainer, *arguments)
        gradients.append(torch.cat([each.grad.flatten() for each in trainer.parameters() if each.grad is not None]))
        return loss

    monkeypatch.setattr(Trainer, "step", record)
    switches = (*EVERYTHING, "loop.max_steps=1", "loop.augmentation=0")  # it is drawn for each chunk
    run("both", *switches, "loop.batch=24", "loop.accumulation=1")
    run("both", *switches, "loop.batch=8", "loop.accumulation=3")
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[0].norm()


@pytest.mark.parametrize(
    ("tower", "arguments"),
    [("test_resnet", "{}"), ("swin_tiny_patch4_window7_224", "{img_size=64, embed_dim=12, window_size=2}")],
)
def test_other_kinds_of_tower_train_and_are_served(recipe, sample, few, tmp_path, tower, arguments):
    bert = recipe.parent / "bert"
    switches = [f"image.tower={tower}", f"image.arguments={arguments}", "image.pretrained=false", "side=64"]
    switches += [f"text.english='{bert}'", "loop.max_steps=2", "targets.region_report=1"]
    corpus = Corpus(path=few)
    train(corpus, tmp_path / "model", read_recipe("textbook", switches), Skipped())
    build_index(corpus, Model(tmp_path / "model"), IndexFolder(tmp_path / "index"), Skipped())
    with Searcher(tmp_path / "index") as searcher:
        assert searcher.by_image(sample / "images/0007.dcm", among="image").results[0].study_id == "0007"
        assert len(searcher.by_text("effusion").results) == 10


def test_only_temporal_pooling_tells_a_rising_spot_from_a_falling_one(run, tmp_path):
    rng, rows = np.random.default_rng(0), []
    for study in range(160):
        for frame, row in enumerate([0, 16, 32, 48][:: 1 if study % 2 else -1]):
            pixels = rng.integers(40, size=(64, 64), dtype=np.uint8)
            pixels[row : row + 16] = 255
            Image.fromarray(pixels).save(tmp_path / f"{study}-{frame}.png")
            report, split = "It falls." if study % 2 else "It rises.", "train" if study < 120 else "val"
            rows.append({"study_id": study, "image": f"{study}-{frame}.png", "report": report, "split": split})
    table, common = write_table(tmp_path / "t.csv", rows), ("loop.pictures=4", "loop.epochs=6")
    ordered, plain = (run("both", *common, *more, table=table)[0] for more in (["series.temporal=true"], []))
    assert ordered.validation.study_to_text.model.recall_at_1 == 100
    assert plain.validation.study_to_text.model.recall_at_1 < 80


def test_labels_never_reach_training(run, sample, tmp_path):
    rows = sample_rows(sample)[:60]
    tables = [
        write_table(tmp_path / f"{n}.csv", [row | {"labels": n * row["study_id"]} for row in rows]) for n in (0, 1)
    ]
    first, second = (run("tuned", "loop.max_steps=2", table=table)[0] for table in tables)
    assert first.closed_form == second.closed_form
    assert first.gradients.history.losses == pytest.approx(second.gradients.history.losses, abs=1e-3)


def test_tuning_that_does_harm_leaves_the_closed_form(run, model, few):
    card, kept = run("tuned", "loop.head_rate=10", "loop.max_steps=2", "loop.tuned_share=1")
    assert card.gradients.best_epoch == 0
    assert kept.fingerprint == model.fingerprint
    assert (
        run("tuned", "loop.head_rate=10", "loop.max_steps=2", "loop.keep=last", table=few)[1].config.tuned_share == 0.5
    )


def test_a_long_report_keeps_its_impression_and_findings(model):
    report = Report("FINDINGS: " + "No effusion is seen. " * 50 + "Old rib fracture.\nIMPRESSION: Large heart.")
    settings = model.config.text_tower
    essentials = Tokens(model.folder, settings.model_copy(update={"long_reports": "essentials"}))
    assert essentials.reading(report) == "Large heart.\nOld rib fracture"
    assert essentials.reading(Report("No effusion. Large heart.")) == "No effusion. Large heart."
    pieces = Tokens(model.folder, settings).pieces(report.body)
    whole = Tokens(model.folder, settings.model_copy(update={"piece_tokens": 10**6})).pieces(report.body)
    assert max(map(len, pieces)) <= settings.piece_tokens
    assert [token for piece in pieces for token in piece[1:-1]] == whole[0][1:-1]


@pytest.mark.parametrize(
    ("switch", "cause"),
    [
        ("targets.study_impression=1", "no training report has an impression"),
        ("series.temporal=true", "no training study has 4 pictures"),
        ("sampling.normal_ratio=2", "0 of the reports read as abnormal"),
        ("loop.frozen_layers=1", "would freeze all of a tower"),
    ],
)
def test_a_switch_with_nothing_to_work_on_is_refused_and_leaves_no_picture(run, sample, tmp_path, switch, cause):
    rows = [row | {"report": f"Normal, as on film {row['study_id']}."} for row in sample_rows(sample)[:40]]
    with pytest.raises(InputError, match=cause):
        run("both", switch, "loop.pictures=4", table=write_table(tmp_path / "t.csv", rows))
    assert [each.name for each in tmp_path.iterdir()] == ["t.csv"]


@pytest.fixture
def other_site(sample, tmp_path):
    """Other patients, whose reports name the opposite side."""
    rows = [
        row
        | {"patient_id": f"other {row['patient_id']}", "image": as_png(row["image"], tmp_path)}
        | {"report": row["report"].replace("left", "#").replace("right", "left").replace("#", "right")}
        for row in sample_rows(sample)
    ]
    return write_table(tmp_path / "other.csv", rows)


def test_a_closed_form_is_continued_on_new_pairs_and_remembers_its_patients(model, sample, other_site, tmp_path):
    out = shutil.copytree(model.folder, tmp_path / "model")
    done = radseek("train", other_site, "--from", out, "--out", out)
    assert done.returncode == 0, done.stderr
    assert json.loads((out / "training.json").read_text())["continues"] == model.fingerprint
    before, after = (evaluate(Corpus(path=other_site), each, "test", Skipped()).figures for each in (model, Model(out)))
    assert after.text_to_image.model.outranked > before.text_to_image.model.outranked + 3
    for table in (sample / TABLE, other_site):
        with pytest.raises(InputError, match="trained on"):
            evaluate(Corpus(path=table), Model(out), "train", Skipped())


def test_towers_are_continued_from_their_weights_and_never_by_a_recipe_for_others(run, model):
    first, start = run("both", "loop.epochs=3", out="first")
    second, _ = run("both", "loop.max_steps=3", start=start)
    assert np.mean(second.gradients.history.losses) < np.mean(first.gradients.history.losses[:3]) - 0.3
    for name, earlier in (("tuned", start), ("both", model)):
        with pytest.raises(InputError, match="closed_form cannot be honoured"):
            run(name, start=earlier)


def test_an_ablation_prints_a_row_for_each_change_and_does_not_train_twice(recipes, sample, tmp_path):
    table = write_table(tmp_path / "t.csv", sample_rows(sample)[:80])
    command = ["ablate", table, "--recipe", recipes / "both.toml", "--set", "loop.max_steps=1", "--dir", tmp_path / "a"]
    command += ["--try", "negatives.queue=8;negatives.hardness=2", "--seeds", "1"]
    first, second = radseek(*command), radseek(*command, "--json")
    heading, _, _, changed = first.stdout.splitlines()
    assert "peak GB" in heading
    assert changed.startswith("| `negatives.queue=8;negatives.hardness=2` |")
    one, other = map(Trial.model_validate_json, second.stdout.splitlines())
    assert show_trials([one, other.model_copy(update={"variant": one.variant, "seed": 1})]).count("±") == 4
    assert "Epoch" in first.stderr
    assert "Epoch" not in second.stderr
