import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from helpers import LONG, bearer, ending, index_rows, metric, refusal, sample_rows, serving, until, write_table
from radseek import Searcher
from radseek.errors import BusyError
from radseek.index.folder import IndexFolder
from radseek.model import Model, config
from radseek.model.tensors import load_arrays, save_arrays
from radseek_cli.sample import QUERY_IMAGE

REBUILD = "/v1/admin/rebuild"


@contextmanager
def administering(folder):
    (folder / "models").mkdir(exist_ok=True)
    settings = {"RADSEEK_ADMIN_KEY": "key", "RADSEEK_ALLOWED_FOLDERS": str(folder / "models")}
    with serving("serve", folder / "index", **settings) as client:
        client.headers.update(bearer("key"))
        yield client


@pytest.fixture
def http(model, sample, tmp_path):
    index_rows(sample_rows(sample)[:20], model, tmp_path)
    with administering(tmp_path) as client:
        yield client


@contextmanager
def searching(http, dicom):
    """Yields a list that ends up with each route's distinct answers: the generation, and the hits with their scores."""
    stop, seen = threading.Event(), []

    def search(route, request):
        answers = set()
        while True:
            last = stop.wait(0.02)
            answer = http.post(f"/v1/search/{route}", **request).raise_for_status().json()
            answers.add((answer["generation"], tuple((hit["study_id"], hit["score"]) for hit in answer["results"])))
            if last:
                return answers

    with ThreadPoolExecutor() as threads:
        searches = [
            threads.submit(search, "image-to-image?k=999", {"content": dicom}),
            threads.submit(search, "text-to-image", {"json": {"text": "nodule", "k": 999}}),
        ]
        try:
            yield seen
        finally:
            stop.set()
    seen += [each.result() for each in searches]


def test_rebuilds_under_continuous_searching_fail_no_answer_and_mix_no_generations(http, sample, tmp_path):
    rows = sample_rows(sample)
    studies = {http.get("/v1/index").json()["generation"]: {row["study_id"] for row in rows[:20]}}
    with searching(http, (sample / QUERY_IMAGE).read_bytes()) as seen:
        for turn in range(1, 21 if LONG else 3):
            write_table(tmp_path / "corpus.csv", kept := rows[3 * turn : 20 + 10 * turn])
            started = http.post(REBUILD)
            assert http.post(REBUILD).status_code == 409
            job = ending(http, started)
            assert (job["state"], job["progress"]["done"]) == ("succeeded", job["progress"]["total"])
            assert http.get(f"/v1/studies/{kept[-1]['study_id']}").status_code == 200
            studies[job["generation"]] = {row["study_id"] for row in kept}
    for answers in seen:
        assert {generation for generation, _ in answers} == set(studies)
        assert all({study for study, _ in hits} == studies[generation] for generation, hits in answers)
    assert metric(http, 'radseek_rebuilds_total{state="succeeded"}') == len(studies) - 1


def test_a_rebuild_moves_to_a_model_in_an_allowed_folder_and_a_rollback_returns(http, model, sample, tmp_path):
    other = shutil.copytree(model.folder, tmp_path / "models/other")
    head = load_arrays(type(model.space.image_head), other / config.IMAGE_HEAD)
    save_arrays(type(head)(**vars(head) | {"projection": -head.projection}), other / config.IMAGE_HEAD)
    config.write_config(other, model.config)
    (tmp_path / "models/link").symlink_to(model.folder)
    for path in (model.folder, tmp_path / "models/link", tmp_path / "models/../index", "models/other", "hf:x", ""):
        assert "RADSEEK_ALLOWED_FOLDERS" in refusal(http.post(REBUILD, json={"model": str(path)}))[1]
    assert "not a Radseek model" in refusal(http.post(REBUILD, json={"model": str(tmp_path / "models")}))[1]

    def ranking():
        with Searcher(tmp_path / "index") as searcher:
            return searcher.by_image(sample / QUERY_IMAGE, among="image", k=999)

    before, rankings = http.get("/v1/index").json(), [ranking()]
    with searching(http, (sample / QUERY_IMAGE).read_bytes()) as seen:
        assert ending(http, http.post(REBUILD, json={"model": str(other)}))["state"] == "succeeded"
        assert http.get("/v1/index").json()["model"] == Model(other).fingerprint != before["model"]
        rankings.append(ranking())
        assert http.post("/v1/admin/rollback").json() == before
    scores = {each.generation: {hit.study_id: hit.score for hit in each.results} for each in rankings}
    assert {generation for generation, _ in seen[0]} == set(scores)
    assert all(dict(hits) == pytest.approx(scores[generation], abs=0.02) for generation, hits in seen[0])
    assert refusal(http.post("/v1/admin/rollback"))[0] == 409


def test_a_failed_or_refused_rebuild_says_why_and_changes_nothing(http, sample, tmp_path):
    before = http.get("/v1/index").json()
    assert http.post(REBUILD, json={"corpus": "other.csv"}).status_code == 422
    assert http.post("/v1/admin/rollback", json={"generation": "x"}).status_code == 422
    with IndexFolder(tmp_path / "index").building():
        assert [http.post(route).status_code for route in (REBUILD, "/v1/admin/rollback")] == [409, 409]
    (tmp_path / "corpus.csv").unlink()
    job = ending(http, http.post(REBUILD))
    assert job["state"] == "failed"
    assert "corpus.csv does not exist" in job["error"]
    write_table(tmp_path / "corpus.csv", sample_rows(sample)[:10])
    assert "lose 10 of 20" in ending(http, http.post(REBUILD))["error"]
    assert http.get("/v1/index").json() == before
    assert ending(http, http.post(REBUILD, json={"allow_loss": True}))["state"] == "succeeded"


def test_jobs_are_cancelled_and_outlive_the_service(http, model, sample, tmp_path):
    def indexer():
        children = psutil.Process(http.process.pid).children
        return until(lambda: next((each for each in children() if "radseek_indexer" in each.cmdline()), None))

    with IndexFolder(tmp_path / "index").writing():  # each job waits here
        cancelled = http.post(REBUILD).json()["id"]
        until(lambda: indexer().nice() > psutil.Process().nice())
        with pytest.raises(BusyError):
            index_rows(sample_rows(sample)[:20], model, tmp_path)
        assert http.post(f"/v1/admin/jobs/{cancelled}/cancel").json()["state"] == "cancelled"
        assert http.post(f"/v1/admin/jobs/{cancelled}/cancel").status_code == 409
        started = http.post(REBUILD)
        indexer().kill()
        assert "signal 9" in ending(http, started)["error"]
        http.post(REBUILD)
        children = [indexer(), *psutil.Process(http.process.pid).children()]
        http.process.kill()
        until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children))
    with administering(tmp_path) as again:
        jobs = again.get("/v1/admin/jobs").json()
        assert [job["state"] for job in jobs] == ["failed", "failed", "cancelled"]
        assert ("killed" in jobs[0]["error"], "signal 9" in jobs[1]["error"], jobs[2]["id"]) == (True, True, cancelled)
        assert ending(again, again.post(REBUILD))["state"] == "succeeded"


def test_the_service_follows_an_indexer_that_was_started_by_hand(http, model, sample, tmp_path):
    for count in (21, 22, 23):
        index_rows(sample_rows(sample)[:count], model, tmp_path)
    until(lambda: http.get("/v1/index").json()["studies"] == 23)
    assert len(list((tmp_path / "index/generations").iterdir())) == 2
