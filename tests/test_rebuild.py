import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import bearer, index_rows, sample_rows, serving, until, write_table
from radseek.index.folder import IndexFolder
from radseek_cli.sample import QUERY_IMAGE

REBUILD = "/v1/admin/rebuild"


@pytest.fixture
def http(model, sample, tmp_path):
    index_rows(sample_rows(sample)[:20], model, tmp_path)
    with serving("serve", tmp_path / "index", RADSEEK_ADMIN_KEY="key") as client:
        client.headers.update(bearer("key"))
        yield client


def ending(http, started):
    assert (started.status_code, started.json()["state"]) == (202, "running")
    return until(lambda: (job := http.get(started.headers["location"]).json())["state"] != "running" and job)


def test_a_rebuild_under_continuous_searching_adds_studies_and_fails_no_answer(http, sample, tmp_path):
    stop, dicom = threading.Event(), (sample / QUERY_IMAGE).read_bytes()

    def search(route, request):
        seen = set()
        while not stop.wait(0.02):
            answer = http.post(f"/v1/search/{route}", **request).raise_for_status().json()
            seen.add((answer["generation"], len(answer["results"])))
        return seen

    old = http.get("/v1/index").json()["generation"]
    write_table(tmp_path / "corpus.csv", sample_rows(sample)[:60])
    with ThreadPoolExecutor() as threads:
        searches = [
            threads.submit(search, "image-to-image?k=99", {"content": dicom}),
            threads.submit(search, "text-to-image", {"json": {"text": "nodule", "k": 99}}),
        ]
        try:
            started = http.post(REBUILD)
            assert http.post(REBUILD).status_code == 409
            job = ending(http, started)
            assert http.get("/v1/studies/0060").status_code == 200
            stop.wait(0.5)
        finally:
            stop.set()
    assert (job["state"], job["progress"]["done"]) == ("succeeded", 60)
    assert [each.result() for each in searches] == [{(old, 20), (job["generation"], 60)}] * 2


def test_a_failed_or_refused_rebuild_says_why_and_changes_nothing(http, tmp_path):
    before = http.get("/v1/index").json()
    assert http.post(REBUILD, json={"corpus": "other.csv"}).status_code == 422
    with IndexFolder(tmp_path / "index").writing():
        assert http.post(REBUILD).status_code == 409
    (tmp_path / "corpus.csv").unlink()
    job = ending(http, http.post(REBUILD))
    assert job["state"] == "failed"
    assert "corpus.csv does not exist" in job["error"]
    assert http.get("/v1/index").json() == before


def test_the_service_follows_an_indexer_that_was_started_by_hand(http, model, sample, tmp_path):
    for count in (21, 22, 23):
        index_rows(sample_rows(sample)[:count], model, tmp_path)
    until(lambda: http.get("/v1/index").json()["studies"] == 23)
    assert len(list((tmp_path / "index/generations").iterdir())) == 2
