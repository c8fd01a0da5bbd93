import sqlite3
import sys
import time
import zlib
from base64 import b64encode
from contextlib import closing
from copy import deepcopy
from datetime import date
from io import BytesIO

import httpx
import numpy as np
import pydicom
import pytest
from pydicom import uid

from exports import item, save_structured_report
from helpers import (
    as_bytes,
    bearer,
    ending,
    free_port,
    loopback_only,
    radseek,
    refusal,
    sample_rows,
    serving,
    slices,
    stored_bytes,
    write_table,
)
from orthanc import PASSWORD, USER, orthanc, relayed
from radseek import Client, Searcher
from radseek.corpus import Corpus, Skipped
from radseek.errors import PacsError, RadseekError
from radseek.images.framing import Framing
from radseek.images.render import render_squares
from radseek.images.series import key_files
from radseek.images.source import MemoryFile
from radseek.index import upkeep
from radseek.index.folder import IndexFolder
from radseek.pacs import connection
from radseek.pacs.address import Pacs
from radseek.pacs.study import named_study
from radseek_cli.sample import radiograph
from radseek_indexer.build import build_index

BASIC = b64encode(f"{USER}:{PASSWORD}".encode())


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with loopback_only(), orthanc(tmp_path_factory.mktemp("pacs")) as http:
        yield http


@pytest.fixture
def pacs(running, monkeypatch):
    """It is empty."""
    for patient in running.get("/patients").json():
        running.delete(f"/patients/{patient}")
    monkeypatch.setenv("RADSEEK_PACS_USER", USER)
    monkeypatch.setenv("RADSEEK_PACS_PASSWORD", PASSWORD)
    monkeypatch.setattr(connection, "_FIRST_WAIT", 0.01)
    connection.connect.cache_clear()
    return running


@pytest.fixture
def relay(pacs):
    with relayed(pacs) as relay:
        yield relay


def store(pacs, data):
    """Gives Orthanc's id of the instance."""
    return pacs.post("/instances", content=data if isinstance(data, bytes) else as_bytes(data)).json()["ID"]


def small(name, **header):
    image = radiograph(np.random.default_rng(zlib.crc32(name.encode())).integers(4096, size=(16, 16), dtype="u2"), name)
    image.update({"StudyDate": "20240331"} | header)
    return image


def report(image, text):
    ids = {"SOPInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid(), "Modality": "SR"}
    save_structured_report(file := BytesIO(), deepcopy(image), item("Findings", text), **ids)
    return file.getvalue()


def read(url, skipped=None, **choices):
    return Corpus(path=Pacs(url=url, **choices)).read(skipped or Skipped())


def accessions(studies):
    return sorted(study.facts.accession for study in studies)


def fetched(relay):
    """What was asked for by WADO-RS, since the last call."""
    paths, relay.seen[:] = [path for path in relay.seen if "?" not in path], []
    return paths


def ranked(ranking):
    return [(hit.study_id, round(hit.score, 4), hit.report) for hit in ranking.results]


def test_a_study_is_named_by_an_accession_number_with_punctuation(pacs, relay, monkeypatch):
    monkeypatch.setenv("RADSEEK_PACS_URL", relay.url)
    for name in ("24/7:a", "24/8:a"):
        store(pacs, small(name))
    (file,) = named_study("24/7:a")
    assert pydicom.dcmread(BytesIO(file.read())).AccessionNumber == "24/7:a"


def test_an_archive_in_orthanc_is_trained_on_searched_and_rebuilt(pacs, relay, sample, recipe, tmp_path):
    rows, folder = sample_rows(sample)[:61], tmp_path / "folder"
    folder.mkdir()
    images = [pydicom.dcmread(row["image"]) for row in rows]
    for number, (image, row) in enumerate(zip(images[:60], rows, strict=False)):
        for kind, data in (("image", as_bytes(image)), ("report", report(image, row["report"]))):
            store(pacs, data)
            (folder / f"{kind}{number}").write_bytes(data)
    work, keys = tmp_path / "work", {"RADSEEK_ADMIN_KEY": "admin", "RADSEEK_PACS_URL": relay.url}
    with serving("up", relay.url, "--dir", work, "--recipe", recipe, **keys) as http:
        assert "60 paired" in http.said()
        http.headers.update(bearer("admin"))
        assert radseek("index", folder, "--model", work / "model", "--out", tmp_path / "twin").returncode == 0
        with Client(str(http.base_url)) as client, Searcher(tmp_path / "twin") as twin:
            assert ranked(client.by_text("effusion", k=60)) == ranked(twin.by_text("effusion", k=60))
            fetched(relay)
            store(pacs, images[60])
            expected = ranked(twin.by_image(rows[60]["image"], among="image"))
            assert ranked(client.by_pacs_study("0061", among="image")) == expected
            assert ranked(client.by_pacs_study(images[60].StudyInstanceUID, among="image")) == expected

            def rebuilt():
                return ending(http, http.post("/v1/admin/rebuild"))

            fetched(relay)
            assert rebuilt()["state"] == "succeeded"
            assert [images[60].StudyInstanceUID in path for path in fetched(relay)] == [True, True]
            before = client.info()
            assert before.studies == 61
            relay.answer = lambda request: httpx.Response(403)
            assert "refuses access (403)" in rebuilt()["error"]
            assert client.info().generation == before.generation
        assert refusal(http.post("/v1/search/pacs-to-text", json={"study": "0001"}))[0] == 503
        relay.answer, relay.seen[:] = lambda request: None, []
        for study, status in (("000*", 422), ("nobody", 404), ("../../system", 404), (f"{relay.url}/x", 404)):
            assert refusal(http.post("/v1/search/pacs-to-text", json={"study": study}))[0] == status
        assert all(path.startswith("/dicom-web/studies?") for path in relay.seen)
        kept = stored_bytes(work) + http.said().encode()
    assert not any(secret in kept for secret in (PASSWORD.encode(), BASIC, b"Demo^Subject"))


def test_a_rebuild_sees_a_replaced_report_and_a_deletion_erases_the_notes(pacs, relay, model, tmp_path):
    images = [small(name, PatientName="Zebedee^Quill") for name in "abc"]
    drafts = [store(pacs, each) for image in images for each in (image, report(image, "Mr Zebedee has a nodule."))]
    folder, corpus = IndexFolder(tmp_path / "index"), Corpus(path=Pacs(url=relay.url))

    def reports():
        build_index(corpus, model, folder, Skipped())
        with Searcher(folder.path) as searcher:
            return {hit.study_id: hit.report for hit in searcher.by_text("lungs").results}

    def notes():
        with closing(sqlite3.connect(folder.store)) as database:
            return [data for (data,) in database.execute("SELECT data FROM notes WHERE data NOT NULL")]

    first = reports()
    assert len(fetched(relay)) == 9
    assert (reports(), fetched(relay)) == (first, [])
    assert not any(b"Zebedee" in zlib.decompress(each) for each in notes())
    pacs.delete(f"/instances/{drafts[1]}")
    store(pacs, report(images[0], "The lungs are clear."))
    study = images[0].StudyInstanceUID
    assert reports() == first | {study: "Findings: The lungs are clear."}
    assert len(fetched(relay)) == 2  # its metadata and its report, and not its image
    own = [each for each in notes() if study.encode() in zlib.decompress(each)]
    upkeep.delete(folder, study)
    assert upkeep.erase(folder)
    assert study not in reports()
    assert len(own) == 2
    assert not any(each in stored_bytes(folder.path) for each in own)
    assert study.encode() not in folder.store.read_bytes()


def test_a_name_that_the_listing_garbles_is_masked_in_every_build(pacs, relay, model, tmp_path):
    store(pacs, image := small("a", SpecificCharacterSet="GB18030", PatientName="张三丰"))
    table = write_table(tmp_path / "ris.csv", [{"accession": "a", "report": "张三丰右肺可见结节。"}])
    for _ in range(2):
        build_index(Corpus(path=Pacs(url=relay.url), reports=table), model, IndexFolder(tmp_path / "index"), Skipped())
        with Searcher(tmp_path / "index") as searcher:
            assert searcher.study(image.StudyInstanceUID).report.endswith("右肺可见结节。")
        assert "张三丰".encode() not in stored_bytes(tmp_path / "index")


def test_only_key_slices_and_key_frames_are_fetched(pacs, relay):
    rng, framing = np.random.default_rng(0), Framing(16, 4)
    loops = {name: radiograph(rng.integers(4096, size=(20, 16, 16), dtype="u2"), name) for name in ("plain", "packed")}
    loops["colour"] = radiograph(np.zeros((2, 2), "u2"), "colour")
    loops["colour"].set_pixel_data(rng.integers(256, size=(20, 16, 16, 3), dtype="u1"), "RGB", 8)
    for name in ("packed", "colour"):
        loops[name].compress(uid.RLELossless, generate_instance_uid=False)
    files = {name: [as_bytes(each)] for name, each in loops.items()} | {"series": slices(30)}
    for data in (data for each in files.values() for data in each):
        store(pacs, data)

    def squares(sources):
        return [square for file in key_files(sources, 4) for square in render_squares(file, framing)]

    studies = read(relay.url)
    assert accessions(studies) == sorted(files)
    for study in studies:
        fetched(relay)
        expected = squares([MemoryFile("", data) for data in files[study.facts.accession]])
        assert np.array_equal(squares(study.images), expected)
        asked = [path.rpartition("/")[2] for path in fetched(relay)]
        assert asked == (
            ["metadata", "3,8,13,18"] if len(study.images) == 1 else ["1.2.4", "1.2.12", "1.2.19", "1.2.27"]
        )
    relay.answer = lambda request: httpx.Response(406) if "/frames/" in request.path else None
    loop = next(study for study in studies if study.facts.accession == "plain")
    assert np.array_equal(squares(loop.images), squares([MemoryFile("", files["plain"][0])]))


def test_dates_and_modalities_choose_the_studies(pacs, relay):
    for name, day, modality in (
        ("a", "20200101", "CR"),
        ("b", "20210101", "CT"),
        ("c", "20220101", "DX"),
        ("d", "", "CR"),
    ):
        store(pacs, small(name, StudyDate=day, Modality=modality))
    assert accessions(read(relay.url)) == list("abcd")
    assert accessions(read(relay.url, date_to=date(2021, 1, 1))) == list("ab")
    assert accessions(read(relay.url, modality=("cr", "DX"))) == list("acd")
    told = radseek("check", relay.url, "--date-from", "2020-01-02", "--modality", "CR,DX")
    assert "Found 1 studies" in told.stdout


def test_a_cap_on_the_whole_search_is_passed_or_named(pacs, tmp_path):
    with orthanc(tmp_path, LimitFindResults=4, LimitFindInstances=2) as capped:
        url, names = f"{capped.base_url}/dicom-web", [f"{number:02}" for number in range(1, 26)]
        for name in names:
            store(capped, small(name, StudyDate=f"2020{1 + int(name) * 5 % 12:02}01" if name != "20" else ""))
        for number in range(9):
            store(capped, small("series", SOPInstanceUID=f"1.2.{number}"))
        assert len(capped.get("/dicom-web/studies", params={"offset": 5, "limit": 99}).json()) == 0
        studies = read(url)
        assert accessions(studies) == [*names, "series"]
        assert max(len(study.images) for study in studies) == 9
        assert len(read(url, modality=("CR",))) == 26
        for number in range(6):
            store(capped, slices(1, f"undated {number}")[0])
        with pytest.raises(PacsError, match="more without a date"):
            read(url)
        assert len(read(url, date_from=date(1900, 1, 1))) == 25
        for number in range(30, 36):
            store(capped, small(str(number), StudyDate="20200301"))
        with pytest.raises(PacsError, match=r"no more than 5 studies .* more of 2020-03-01"):
            read(url)


def test_a_capped_day_that_cannot_be_divided_is_named(pacs, tmp_path):
    with orthanc(tmp_path, LimitFindResults=2) as capped:
        for number in range(7):
            store(capped, small(str(number), PatientID=f"{number}-MGH", StudyDate=f"2020010{min(number + 1, 3)}"))
        with pytest.raises(PacsError, match="may have more of 2020-01-03"):
            read(f"{capped.base_url}/dicom-web", date_from=date(2020, 1, 1))


@pytest.mark.parametrize("pages", [True, False])
def test_short_pages_and_empty_answers(pacs, relay, pages):
    for number in range(12):
        store(pacs, small(f"{number:02}", StudyDate=f"2020010{1 + number // 2}"))

    def capped(request):
        if "limit=1000" in request.path:
            return httpx.Response(400)
        if "?" in request.path:
            url = httpx.URL(request.path)
            found = request.forward(url if pages else url.copy_remove_param("offset")).json()[:3]
            return httpx.Response(200, json=found) if found else httpx.Response(204)
        return None

    relay.answer = capped
    assert len(read(relay.url)) == 12


def test_retries_wait_as_told_and_connections_are_bounded(pacs, relay, monkeypatch):
    monkeypatch.setenv("RADSEEK_PACS_CONNECTIONS", "2")
    for name in "abcdefgh":
        store(pacs, small(name))
    cut = httpx.Response(200, content=b"[", headers={"Content-Length": "9"})
    troubles = [httpx.Response(429, headers={"Retry-After": "1"}), httpx.Response(503), cut]
    relay.answer = lambda request: troubles.pop(0) if troubles else time.sleep(0.05 * ("metadata" in request.path))
    assert len(read(relay.url)) == 8
    assert relay.times[1] - relay.times[0] >= 1
    assert relay.busiest == 2


@pytest.mark.parametrize(
    ("where", "answer", "said"),
    [
        ("?", httpx.Response(404), "DICOMweb root"),
        ("?", httpx.Response(200, html="<p>Log in</p>"), "does not answer as DICOMweb does"),
        ("?", httpx.Response(302, headers={"Location": "/elsewhere"}), "redirects"),
        ("?", httpx.Response(503, headers={"Retry-After": "7200"}), "left alone for 7,200 s"),
        ("metadata", httpx.Response(401), "refuses access"),
        ("metadata", httpx.Response(204), "gives none by WADO-RS"),
        ("/instances/", httpx.Response(404), "gives none by WADO-RS"),
        ("/instances/", httpx.Response(500), "answered 500, in 2 attempts"),
        ("/instances/", httpx.Response(200, html="<p>Log in</p>"), "does not answer as DICOMweb does"),
        ("/instances/", None, "did not answer within"),
    ],
)
def test_a_failing_pacs_leaves_the_index_as_it_was(pacs, relay, model, tmp_path, monkeypatch, where, answer, said):
    store(pacs, small("a"))
    folder, corpus = IndexFolder(tmp_path / "index"), Corpus(path=Pacs(url=relay.url))
    first = build_index(corpus, model, folder, Skipped())
    store(pacs, small("b"))
    monkeypatch.setenv("RADSEEK_PACS_ATTEMPTS", "2")
    monkeypatch.setenv("RADSEEK_PACS_TIMEOUT_SECONDS", "60" if answer else "1")
    connection.connect.cache_clear()
    relay.answer = lambda request: (answer or time.sleep(1.5)) if where in request.path else None
    with pytest.raises(PacsError, match=said):
        build_index(corpus, model, folder, Skipped())
    assert folder.kept() == [first.generation]
    assert "/elsewhere" not in relay.seen


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (httpx.Response(404), "The PACS does not give it"),
        (httpx.Response(500), "The PACS does not give it"),
        (httpx.Response(200, headers={"Content-Length": str(2**40)}), "The file is larger"),
    ],
)
def test_one_instance_that_is_not_given_is_skipped(pacs, relay, model, tmp_path, answer, reason):
    store(pacs, small("a"))
    store(pacs, gone := small("b"))
    relay.answer = lambda request: answer if request.path.endswith(gone.SOPInstanceUID) else None
    built = build_index(Corpus(path=Pacs(url=relay.url)), model, IndexFolder(tmp_path / "index"), Skipped())
    assert (built.studies, [each.startswith(reason) for each in built.skipped]) == (1, [True])


def test_credentials(pacs, relay, tmp_path, monkeypatch):
    store(pacs, small("a"))
    monkeypatch.setenv("RADSEEK_PACS_PASSWORD", "wrong")
    with pytest.raises(PacsError, match="refuses access"):
        read(relay.url)
    with pytest.raises(PacsError, match="cannot be reached"):
        read(f"http://127.0.0.1:{free_port()}")
    for name in ("USER", "PASSWORD"):
        monkeypatch.delenv(f"RADSEEK_PACS_{name}")
    monkeypatch.setenv("RADSEEK_PACS_TOKEN_FILE", str(tmp_path / "token"))
    connection.connect.cache_clear()
    sent = []
    relay.answer = lambda request: sent.append(request.headers["Authorization"]) or httpx.Response(204)
    for token in ("first", "renewed"):
        (tmp_path / "token").write_text(f"\ufeff{token}\r\n")
        assert read(relay.url) == []
    assert sent == ["Bearer first", "Bearer renewed"]
    refused = radseek("check", relay.url.replace("//", "//me:hunter2@"))
    assert "RADSEEK_PACS_PASSWORD" in refused.stderr
    assert "hunter2" not in refused.stderr


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "dicomweb_client", None)
    with pytest.raises(RadseekError, match=r"\[dicomweb\]"):
        read("http://127.0.0.1:1/missing")
