import json
import random
import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from helpers import as_png, bearer, ending, index_rows, radseek, sample_rows, serving, stored_bytes, until, write_table
from radseek import NotFoundError, RadseekError, Searcher
from radseek.corpus import Corpus, Skipped
from radseek.index import upkeep
from radseek.index.clearing import keep_only
from radseek.index.folder import IndexFolder
from radseek.index.store import Store, StudyRecord
from radseek.reports.terms import hashed
from radseek.reports.words import units
from radseek_indexer.build import build_index
from radseek_training.splits import split_of

RARE = "Xylophonoma"


def everything(searcher):
    rankings = (searcher.by_text("nodule", among=side, k=999).results for side in ("image", "text"))
    return [[(hit.study_id, hit.stands_for) for hit in hits] for hits in rankings]


def ids(folder):
    with Searcher(folder.path) as searcher:
        return {study for hits in everything(searcher) for study, _ in hits}


def test_a_deleted_study_is_hidden_at_once_and_erased_while_what_it_shared_stays(model, sample, tmp_path):
    shared, own = (as_png(row["image"], tmp_path) for row in sample_rows(sample)[:2])
    rows = [{"study_id": study, "image": shared, "report": "A nodule."} for study in "abc"]
    rows += [{"study_id": "d", "image": own, "report": f"{RARE}."}]
    folder = IndexFolder(tmp_path / "index")
    for _ in range(2):
        index_rows(rows, model, tmp_path)
    with Searcher(folder.path) as searcher:
        picture = searcher.study("d").images[0].id
        with Store(folder.store) as store:
            vector = store.vectors(model.fingerprint, [picture])[picture]
        traces = [RARE.encode(), searcher.thumbnail("d", picture)[700:740], vector.tobytes()]
        traces += [model.pool(vector[None, : model.dimension]).tobytes(), vector[model.dimension :].tobytes()]
        traces.append(hashed(units(RARE)[0][0]).to_bytes(4, "little") + bytes(4))
        assert all(trace in stored_bytes(folder.path) for trace in traces)
        with folder.building(), folder.writing():
            assert [upkeep.delete(folder, study).erased for study in "ad"] == [False, False]
            assert not upkeep.erase(folder)
            hidden = everything(searcher)
        assert hidden == [[("b", 1), ("c", 1)], [("b", 2)]]
        assert (searcher.info().studies, searcher.info().images, searcher.info().reports) == (2, 2, 2)
        with pytest.raises(NotFoundError):
            searcher.thumbnail("d", picture)
        assert upkeep.erase(folder)
        assert not any(trace in stored_bytes(folder.path) for trace in traces)
        for change in (searcher.refresh, lambda: upkeep.roll_back(folder), lambda: index_rows(rows, model, tmp_path)):
            change()
            searcher.refresh()
            assert everything(searcher) == hidden
            assert searcher.thumbnail("b", searcher.study("b").images[0].id)
    assert [(each.study_id, each.erased) for each in upkeep.list_deletions(folder)] == [("a", True), ("d", True)]
    upkeep.lift(folder, "d")
    assert index_rows(rows, model, tmp_path).studies == 3
    for unknown in (upkeep.delete, upkeep.lift):
        with pytest.raises(NotFoundError):
            unknown(folder, "e")


def test_a_study_that_is_deleted_during_a_build_is_not_published(model, sample, tmp_path):
    rows, folder = sample_rows(sample)[:4], IndexFolder(tmp_path / "index")
    index_rows(rows[:3], model, tmp_path)
    rows[0]["report"] = f"{RARE}."
    corpus = Corpus(path=write_table(tmp_path / "corpus.csv", rows))

    def delete_late(progress):
        if progress.stage == "Writing the image index":
            upkeep.delete(folder, "0001")

    build_index(corpus, model, folder, Skipped(), delete_late)
    assert ids(folder) == {"0002", "0003", "0004"}
    assert RARE.encode() not in stored_bytes(folder.path)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([{"image": "blank.png", "report": "First."}], [{"image": "blank.png", "report": "Corrected."}]),
        ([{"accession": "A1", "report": "Seen."}], [{"accession": "A1", "study_uid": "1.2", "report": "Seen."}]),
        ([{"study_id": "1", "report": "Left."}], [{"study_id": "1", "report": each} for each in ("Left.", "Right.")]),
        (
            [{"accession": "A1", "report": "Seen."}],
            [{"study_id": "7", "accession": "A1", "patient_id": "P", "report": "Seen!"}],
        ),
    ],
    ids=["corrected", "given a UID", "in conflict", "given a patient"],
)
def test_it_stays_out_when_its_id_changes(model, sample, tmp_path, before, after):
    as_png(sample_rows(sample)[0]["image"], tmp_path).rename(tmp_path / "blank.png")
    other, folder = [{"study_id": "other", "report": "Normal."}], IndexFolder(tmp_path / "index")
    index_rows(before + other, model, tmp_path)
    (study,) = ids(folder) - {"other"}
    upkeep.delete(folder, study)
    index_rows(after + other, model, tmp_path)
    assert ids(folder) == {"other"}
    upkeep.lift(folder, study)
    index_rows(after + other, model, tmp_path)
    assert ids(folder) - {"other", study}


def test_one_of_two_conflicting_reports_goes_from_the_generation_before_the_conflict_too(model, tmp_path):
    rows = [{"study_id": "1", "report": text} for text in (f"{RARE}.", "Normal.")]
    index_rows(rows[:1], model, tmp_path)
    index_rows(rows, model, tmp_path)
    with Searcher((folder := IndexFolder(tmp_path / "index")).path) as searcher:
        (study,) = (each for each in ids(folder) if RARE in searcher.study(each).report)
    upkeep.delete(folder, study)
    assert upkeep.erase(folder)
    assert RARE.encode() not in stored_bytes(folder.path)
    assert index_rows(rows, model, tmp_path).studies == 1


def test_the_study_that_used_to_have_its_id_stays(model, tmp_path):
    def numbered(*patients):
        return [
            {"study_id": number, "accession": f"A{each}", "patient_id": each, "report": f"A nodule of {each}."}
            for number, each in enumerate(patients, 1)
        ]

    folder = IndexFolder(tmp_path / "index")
    for rows in (numbered("P", "Q"), numbered("Q", "P")):
        index_rows(rows, model, tmp_path)
    upkeep.delete(folder, "2")
    index_rows(rows, model, tmp_path)
    assert ids(folder) == {"1"}


def test_the_last_study_can_go_and_a_damaged_list_shows_nothing(model, tmp_path):
    index_rows([{"study_id": "1", "report": f"{RARE}."}], model, tmp_path)
    done = radseek("delete", tmp_path / "index", "1", "2")
    assert ("1 of 2: erased" in done.stdout, "no study 2" in done.stderr) == (True, True)
    assert RARE.encode() not in stored_bytes(tmp_path / "index")
    with Searcher(tmp_path / "index") as searcher:
        assert everything(searcher) == [[], []]
        (tmp_path / "index/deletions.json").write_text("{")
        with pytest.raises(RadseekError, match=r"deletions\.json is damaged"):
            searcher.by_text("nodule")


def test_no_stray_copy_outlives_years_of_change(tmp_path):
    """With DELETE in place of the store's emptying, SQLite leaves some."""
    rng, live = random.Random(0), {}
    for turn in range(40):
        texts = {str(n): f"<{n}>" * rng.choice([5, 30, 60, 100, 900]) for n in range(300 * turn, 300 * turn + 300)}
        records = [StudyRecord(study_id=n, patient_id="", pictures=(), report=n, body=n, marks=()) for n in texts]
        with Store(tmp_path / "store", create=True) as store:
            store.add_reports(texts)
            store.add_vectors("m", {n: np.frombuffer(f"<{n}>".ljust(128).encode(), "<f4") for n in texts})
            live |= dict(zip(store.add_studies(records), texts, strict=True))
            live = dict(rng.sample(sorted(live.items()), len(live) - 200))
            keep_only(store, {"m": live})
    assert set(re.findall(r"<(\d+)>", stored_bytes(tmp_path).decode("latin-1"))) == set(live.values())


def test_after_up_no_file_has_a_rare_word_of_a_deleted_study_that_it_trained_on(recipe, sample, tmp_path):
    rows, work = [row | {"split": ""} for row in sample_rows(sample)[:100]], tmp_path / "work"
    gone = next(row for row in rows if split_of(row["patient_id"]) == "train")
    gone["report"] += f" {RARE} is seen. {RARE} has grown."
    command = ("up", table := write_table(tmp_path / "corpus.csv", rows), "--dir", work, "--recipe", recipe)
    with serving(*command, RADSEEK_ADMIN_KEY="key") as http:
        http.headers.update(bearer("key"))
        assert RARE.encode() in stored_bytes(work)
        assert http.post("/v1/search/text-to-text", json={"text": RARE}).status_code == 200
        assert http.delete(f"/v1/admin/studies/{gone['study_id']}").status_code == 200
        assert http.get(f"/v1/studies/{gone['study_id']}").status_code == 404
        assert ending(http, http.post("/v1/admin/rebuild"))["state"] == "succeeded"
        assert http.post("/v1/admin/rollback").json()["studies"] == 99
        until(lambda: http.get("/v1/admin/deletions").json()[0]["erased"])
        assert RARE.lower().encode() not in stored_bytes(work).lower() + http.said().lower().encode()
        other = rows[-1]["study_id"]
        http.delete(f"/v1/admin/studies/{other}")
        until(lambda: http.get("/v1/admin/deletions").json()[1]["erased"])
        assert [http.delete(f"/v1/admin/deletions/{other}").status_code for _ in range(2)] == [204, 404]
    with closing(sqlite3.connect(work / "index/store.sqlite")) as store:
        assert RARE not in "".join(store.iterdump())
    trained = json.loads((work / "model/training.json").read_text())["studies"]
    shutil.rmtree(work / "model")
    with serving(*command) as http:
        assert http.get("/v1/index").json()["studies"] == 99
    assert json.loads((work / "model/training.json").read_text())["studies"] == trained - 1
    table.unlink()
    with serving(*command) as http:
        assert "served as it was" in http.said()
