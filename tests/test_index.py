import shutil

import numpy as np
import pytest

from helpers import as_png, index_rows, sample_rows, stored_bytes
from radseek import InputError, NotFoundError, RadseekError, Searcher
from radseek.corpus import Skipped
from radseek.errors import BusyError, ConflictError
from radseek.images.framing import Framing
from radseek.index.folder import IndexFolder
from radseek.index.upkeep import roll_back
from radseek.model import config
from radseek.model.cpu import CompiledTower
from radseek_cli.sample import QUERY_IMAGE


@pytest.fixture(scope="module")
def searcher(index):
    with Searcher(index) as searcher:
        yield searcher


def test_an_unseen_radiograph_finds_reports_of_what_was_drawn(searcher, sample):
    for hit in searcher.by_image(sample / QUERY_IMAGE, k=3).results:
        impression = hit.report.partition("IMPRESSION:")[2].lower()
        assert "left pleural" in impression or "left lung base" in impression
        assert "enlarged" in impression or "cardiomegaly" in impression


def test_a_denial_finds_the_opposite_of_an_affirmation(searcher):
    def effusions(text):
        impressions = (hit.report.partition("IMPRESSION:")[2] for hit in searcher.by_text(text).results)
        return sum("effusion" in each or "Fluid" in each for each in impressions)

    assert (effusions("Right pleural effusion."), effusions("No pleural effusion.")) == (10, 0)


def test_an_indexed_image_finds_itself_as_a_path_or_as_bytes(searcher, sample):
    file = sample / "images/0003.dcm"
    for query in (file, str(file), file.read_bytes()):
        hit = searcher.by_image(query, among="image", k=1).results[0]
        assert (hit.study_id, hit.score) == ("0003", pytest.approx(1, abs=1e-3))


def test_a_large_k_returns_everything_once_and_identical_reports_fold(searcher, sample):
    by_image, by_report = (searcher.by_text("nodule", among=side, k=10**9).results for side in ("image", "text"))
    assert sorted(hit.study_id for hit in by_image) == [row["study_id"] for row in sample_rows(sample)]
    assert [hit.rank for hit in by_image] == list(range(1, 251))
    assert [hit.score for hit in by_image] == sorted((hit.score for hit in by_image), reverse=True)
    assert len({hit.report for hit in by_report}) == len(by_report) < 250
    assert sum(hit.stands_for for hit in by_report) == 250


@pytest.mark.parametrize(("options", "cause"), [({"k": 0}, "k: "), ({"kk": 3}, "kk: "), ({"among": "both"}, "among")])
def test_a_bad_option_is_named(searcher, options, cause):
    with pytest.raises(InputError, match=cause):
        searcher.by_text("nodule", **options)


def test_the_best_matching_image_of_a_study_comes_first(model, sample, tmp_path):
    files = [as_png(row["image"], tmp_path) for row in sample_rows(sample)[:3]]
    index_rows([{"study_id": "all", "image": file} for file in [*files, files[0]]], model, tmp_path)
    with Searcher(tmp_path / "index") as searcher:
        stored = [image.id for image in searcher.study("all").images]
        assert [searcher.by_image(file, among="image").results[0].images[0].id for file in files] == stored
        assert searcher.by_image(files[0]).results == []


def test_an_index_may_hold_reports_alone(model, tmp_path):
    index_rows([{"study_id": "1", "report": "A nodule."}], model, tmp_path)
    with Searcher(tmp_path / "index") as searcher:
        assert searcher.by_text("nodule").results == []
        assert searcher.by_text("nodule", among="text").results[0].images == []


def test_unreadable_files_are_skipped_with_their_reasons_and_no_path_is_stored(model, sample, tmp_path):
    (tmp_path / "Doe_John.dcm").write_text("<html>")
    shutil.copy(sample / QUERY_IMAGE, tmp_path / "Doe_Jane.dcm")
    rows = [{"image": name} for name in ("Doe_Jane.dcm", "Doe_John.dcm", "Doe_Jim.dcm")]
    manifest = index_rows(rows, model, tmp_path, skipped := Skipped())
    assert (manifest.studies, manifest.images) == (1, 1)
    assert manifest.skipped == {
        "The file is not DICOM, PNG or JPEG: it is an HTML or XML page": 1,
        "The file does not exist": 1,
    }
    assert "Doe_John.dcm: The file is not DICOM, PNG or JPEG: it is an HTML" in str(skipped)
    stored = stored_bytes(tmp_path / "index")
    assert b"Doe_J" not in stored
    assert b"Demo^Subject" not in stored


def test_a_run_that_finds_nothing_usable_changes_nothing(model, sample, tmp_path):
    def contents():
        return {file: file.read_bytes() for file in (tmp_path / "index").rglob("*") if file.is_file()}

    with pytest.raises(InputError, match="no usable image or report"):
        index_rows([{"image": "gone.dcm"}], model, tmp_path)
    assert not (tmp_path / "index").exists()
    index_rows(sample_rows(sample)[:2], model, tmp_path)
    before = contents()
    with pytest.raises(InputError, match="1 x The file does not exist"):
        index_rows([{"image": "gone.dcm"}], model, tmp_path)
    assert contents() == before


def test_a_second_run_encodes_what_changed_and_drops_what_is_gone(model, sample, tmp_path, monkeypatch):
    rows = sample_rows(sample)[:6]
    rows = [row | {"patient_id": ""} for row in rows]  # a file is replaced by another patient's
    rows[1]["image"] = shutil.copy(rows[1]["image"], tmp_path / "changing.dcm")
    index_rows(rows[:5], model, tmp_path)
    encoded, encode = [], model.describe_pictures
    monkeypatch.setattr(model, "describe_pictures", lambda squares: encoded.extend(squares) or encode(squares))
    with Searcher(tmp_path / "index") as searcher:
        shutil.copy(sample / QUERY_IMAGE, rows[1]["image"])
        rows[2]["report"] = "Corrected."
        index_rows(rows[1:], model, tmp_path)
        assert len(encoded) == 2
        assert searcher.study("0001").report == rows[0]["report"]
        searcher.refresh()
        assert searcher.study("0003").report == "Corrected."
        assert searcher.by_image(sample / QUERY_IMAGE, among="image").results[0].study_id == "0002"
        with pytest.raises(NotFoundError):
            searcher.study("0001")


def test_one_writer_at_a_time_and_never_into_a_stranger_folder(model, sample, tmp_path):
    with IndexFolder(tmp_path / "index").building(), pytest.raises(BusyError):
        index_rows(sample_rows(sample)[:2], model, tmp_path)
    (tmp_path / "other/index/generations").mkdir(parents=True)
    with pytest.raises(InputError, match="not a Radseek index"):
        index_rows(sample_rows(sample)[:2], model, tmp_path / "other")


def test_an_index_can_be_moved(searcher, index, tmp_path):
    with Searcher(shutil.copytree(index, tmp_path / "moved 目录 #1?")) as moved:
        assert moved.by_text("nodule") == searcher.by_text("nodule")


def test_a_model_that_does_not_belong_to_the_index_is_refused(index, tmp_path):
    (folder,) = (shutil.copytree(index, tmp_path / "index") / "models").iterdir()
    stored = config.read_config(folder)
    config.write_config(folder, stored.model_copy(update={"framing": Framing(32)}))
    with pytest.raises(RadseekError, match="does not belong to this index"):
        Searcher(tmp_path / "index")


def test_a_damaged_generation_is_refused(index, tmp_path):
    (file,) = shutil.copytree(index, tmp_path / "index").rglob("images.faiss")
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    with pytest.raises(RadseekError, match=r"images\.faiss is damaged"):
        Searcher(tmp_path / "index")


@pytest.mark.parametrize(
    ("change", "loss"),
    [
        (lambda rows: [row | {"image": row["image"] + ".gone"} for row in rows], "the images of 6 of 6"),
        (lambda rows: [row | {"report": ""} for row in rows], "the reports of 6 of 6"),
        (
            lambda rows: [row | {"report": ""} for row in rows] + [{"report": f"New {n}."} for n in range(6)],
            "the reports of 6 of 6",
        ),
        (lambda rows: rows[:3], "lose 3 of 6"),
        (lambda rows: [{"study_id": f"other {n}", "report": "Normal."} for n in range(6)], "lose 6 of 6"),
    ],
)
def test_a_large_loss_must_be_asked_for(model, sample, tmp_path, change, loss):
    rows = sample_rows(sample)[:6]
    served = index_rows(rows, model, tmp_path)
    with pytest.raises(InputError, match=loss):
        index_rows(change(rows), model, tmp_path)
    assert IndexFolder(tmp_path / "index").kept() == [served.generation]
    assert index_rows(change(rows), model, tmp_path, allow_loss=True).generation != served.generation


def test_older_generations_go_with_what_only_they_use_and_a_searcher_left_behind_moves_on(model, tmp_path):
    def build(word):
        return index_rows([{"study_id": "1", "report": f"{word} nodule."}], model, tmp_path).generation

    build("Primero")
    with Searcher(tmp_path / "index") as searcher, Searcher(tmp_path / "index") as other:
        second, third = build("Segundo"), build("Tercero")
        assert other.study("1").report == "Tercero nodule."
        assert searcher.by_text("nodule", among="text").generation == third
    assert [word in stored_bytes(tmp_path / "index") for word in (b"Primero", b"Segundo")] == [False, True]
    assert roll_back(IndexFolder(tmp_path / "index")).generation == second
    with Searcher(tmp_path / "index") as searcher:
        assert searcher.study("1").report == "Segundo nodule."
    with pytest.raises(ConflictError, match="no previous"):
        roll_back(IndexFolder(tmp_path / "index"))


@pytest.mark.parametrize("name", ["manifest.json", "study_items.npy", "reports.faiss", "SHA256SUMS"])
def test_the_previous_generation_stands_in_for_a_damaged_one_until_a_build_mends_it(model, tmp_path, name):
    rows = [{"study_id": "1", "report": "A nodule."}]
    first, second = (index_rows(rows, model, tmp_path).generation for _ in range(2))
    file = tmp_path / "index/generations" / second / name
    file.write_bytes(b" " + file.read_bytes())
    with Searcher(tmp_path / "index") as searcher:
        assert searcher.info().generation == first
        with pytest.raises(RadseekError, match="damaged"):
            searcher.refresh()
    assert [index_rows(rows, model, tmp_path).generation, first] == IndexFolder(tmp_path / "index").kept()


def test_no_nan_reaches_an_index_or_an_answer(model, index, sample, tmp_path, monkeypatch):
    with Searcher(index) as searcher:
        monkeypatch.setattr(
            CompiledTower, "__call__", lambda *inputs, run=CompiledTower.__call__: run(*inputs) * np.nan
        )
        for attempt in (
            lambda: searcher.by_image(sample / QUERY_IMAGE),
            lambda: searcher.by_text("nodule"),
            lambda: index_rows(sample_rows(sample)[:2], model, tmp_path),
        ):
            with pytest.raises(RadseekError, match="not a number"):
                attempt()
    assert not IndexFolder(tmp_path / "index").exists()


def test_a_folder_is_a_query_whatever_else_it_holds(searcher, sample, tmp_path):
    shutil.copy(sample / QUERY_IMAGE, tmp_path)
    (tmp_path / "Thumbs.db").write_bytes(b"stray")
    assert searcher.by_image(tmp_path) == searcher.by_image(sample / QUERY_IMAGE)


def test_after_the_store_is_lost_no_old_generation_is_kept(model, sample, tmp_path):
    index_rows((rows := sample_rows(sample))[:8], model, tmp_path)
    (folder := IndexFolder(tmp_path / "index")).store.unlink()
    built = index_rows(rows[20:30], model, tmp_path)
    assert (folder.kept(), built.studies) == ([built.generation], 10)
