from datetime import date
from io import BytesIO
from urllib.parse import quote

import pytest
from PIL import Image
from pydicom import dcmread

from helpers import as_bytes, as_png, bearer, index_rows, refusal, sample_rows, serving, slices
from radseek import Client, InputError, NotFoundError, Searcher
from radseek_cli.sample import QUERY_IMAGE

KEY, ADMIN_KEY = "search-key", "admin-key"
ODD_ID = "a/b?c#d %e 号"
IMAGE, TEXT = "/v1/search/image-to-text", "/v1/search/text-to-image"


@pytest.fixture(scope="module")
def folder(model, sample, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("served"), sample_rows(sample)[:30]
    rows[0]["study_id"], rows[1]["report"], rows[2]["image"] = ODD_ID, "", ""
    index_rows(rows, model, folder)
    return folder / "index"


@pytest.fixture(scope="module")
def http(folder):
    keys = {"RADSEEK_API_KEY": KEY, "RADSEEK_ADMIN_KEY": ADMIN_KEY}
    with serving("serve", folder, RADSEEK_MAX_UPLOAD_MB="1", **keys) as client:
        client.headers.update(bearer(KEY))
        yield client


@pytest.fixture(scope="module")
def dicom(sample):
    return (sample / QUERY_IMAGE).read_bytes()


@pytest.mark.parametrize("among", ["image", "text"])
def test_every_way_of_asking_gives_the_answer_of_the_library(http, folder, sample, dicom, among, tmp_path):
    other, client = as_png(sample / "images/0009.dcm", tmp_path).read_bytes(), Client(str(http.base_url), KEY)
    by_image, by_text = f"/v1/search/image-to-{among}?k=4", f"/v1/search/text-to-{among}"
    with Searcher(folder) as searcher:
        one, two = (searcher.by_image(*files, among=among, k=4) for files in ([dicom], [dicom, other]))
        text = searcher.by_text("心 heart", among=among, k=4)
    assert len(one.results) == 4
    assert one != two
    for response, expected in [
        (http.post(by_image, content=dicom), one),
        (http.post(by_image, content=iter([dicom[:99], dicom[99:]])), one),
        (http.post(by_image, files={"file": dicom}), one),
        (http.post(by_image, files=[("file", dicom), ("file", other)]), two),
        (http.post(by_text, json={"text": "心 heart", "k": 4}), text),
        (http.post(by_text + "?k=4", content="心 heart".encode(), headers={"Content-Type": "text/plain"}), text),
    ]:
        assert response.json() == expected.model_dump(mode="json")
    assert (client.by_image(dicom, other, among=among, k=4), client.by_text("心 heart", among=among, k=4)) == (
        two,
        text,
    )


def test_the_client_has_every_method_and_option_of_the_library(http, folder, dicom):
    filters = {"modality": ["CR", "DX"], "date_from": date(2021, 1, 1), "sex": "F", "offset": 1}
    questions = [
        lambda it: it.by_image(dicom, text="左 effusion", other_patients=True, show_query=True, **filters),
        lambda it: it.by_image(*slices(20), window_center=1000, window_width=2500, among="image", has_report=False),
        lambda it: it.by_image(*slices(20), frame=7),
        lambda it: it.by_text("effusion", pixels_only=True, **filters),
        lambda it: it.by_study(ODD_ID, text="nodule", among="text", **filters),
        lambda it: (study := it.study(ODD_ID), it.thumbnail(ODD_ID, study.images[0].id), it.same_patient(ODD_ID)),
        lambda it: it.info(),
    ]
    with Searcher(folder) as searcher, Client(str(http.base_url), KEY) as client:
        assert [ask(client) for ask in questions] == [ask(searcher) for ask in questions]
        with pytest.raises(NotFoundError):
            client.by_study("..")


def test_a_compressed_upload_goes_through_a_worker(http, dicom):
    dataset = dcmread(BytesIO(dicom))
    dataset.compress("1.2.840.10008.1.2.5")
    assert http.post(IMAGE, content=as_bytes(dataset)).json() == http.post(IMAGE, content=dicom).json()


def test_studies_thumbnails_and_counts(http):
    study = http.get(f"/v1/studies/{quote(ODD_ID, '')}").json()
    assert (study["study_id"], "rank" in study, "score" in study) == (ODD_ID, False, False)
    url = study["images"][0]["thumbnail_url"]
    assert Image.open(BytesIO(http.get(url).content)).size == (128, 128)
    assert http.get(url, headers=bearer("wrong")).status_code == 401
    assert refusal(http.get(url.partition("?")[0] + "?study=0004"))[0] == 404
    assert http.get("/v1/studies/0002").json()["report"] is None
    assert http.get("/v1/studies/0003").json()["images"] == []
    assert refusal(http.get("/v1/studies/3"))[0] == 404
    assert refusal(http.get("/v1/index?k=3"))[0] == 422
    info = http.get("/v1/index").json()
    assert (info["studies"], info["images"], info["reports"]) == (30, 29, 29)
    assert "{device} ({engine}, {precision})".format(**info["runtime"]) in http.said()


FORM = {"Content-Type": "multipart/form-data; boundary=b"}


@pytest.mark.parametrize(
    ("url", "request_", "status", "cause"),
    [
        (IMAGE, {"files": {"file": ("login.dcm", b"<html>")}}, 422, "login.dcm: The file is not DICOM"),
        (IMAGE, {"files": {"file": b""}}, 422, "empty"),
        (IMAGE, {}, 422, "empty"),
        (IMAGE, {"content": bytes(128) + b"DICM"}, 422, "no pixel data"),
        (IMAGE, {"content": b"\x89PNG\r\n\x1a\n\0"}, 422, "damaged or cut off"),
        (IMAGE, {"files": {"image": b"x"}}, 422, "'image' is unknown"),
        (IMAGE, {"files": {"file": b"x"}, "data": {"k": "3"}}, 422, "options in the URL"),
        (IMAGE, {"content": b"--b--\r\n", "headers": FORM}, 422, "no image"),
        (IMAGE, {"content": b"--b\r\n", "headers": FORM}, 422, "cut off"),
        (IMAGE, {"content": b"--b\r\n\0\0\r\n", "headers": FORM}, 422, "malformed"),
        (IMAGE, {"content": bytes(2**20 + 1)}, 413, "limit"),
        (IMAGE + "?k=0", {"content": b"x"}, 422, "k: "),
        (IMAGE + "?k=0&k=1", {"content": b"x"}, 422, "twice"),
        (IMAGE + "?top_k=3", {"content": b"x"}, 422, "top_k"),
        (TEXT, {"json": {"text": " \n"}}, 422, "blank"),
        (TEXT, {"json": {}}, 422, "text: "),
        (TEXT, {"json": {"text": "x", "k": 0}}, 422, "k: "),
        (TEXT, {"json": {"text": "x", "k": True}}, 422, "k: "),
        (TEXT, {"json": {"text": "x", "kk": 3}}, 422, "kk: "),
        (TEXT, {"json": {"text": "x" * 100_001}}, 422, "limit"),
        (TEXT + "?k=3", {"json": {"text": "x"}}, 422, "options are its fields"),
        (TEXT, {"content": b"{", "headers": {"Content-Type": "application/json"}}, 422, "Invalid JSON"),
        (TEXT, {"content": b"\xff", "headers": {"Content-Type": "text/plain"}}, 422, "UTF-8"),
        (TEXT, {"data": {"text": "x"}}, 415, "Content-Type"),
        ("/v1/search/nothing", {}, 404, "/docs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause_and_the_service_goes_on(http, url, request_, status, cause):
    found, detail = refusal(http.post(url, **request_))
    assert found == status
    assert cause in detail
    assert http.post(TEXT, json={"text": "nodule"}).status_code == 200


@pytest.mark.parametrize("text", ['"heart" OR NEAR(a* -b)', "'; DROP TABLE studies; --", "<b>{0}%s\\\0", "🫁 x"])
def test_quotes_and_operators_stay_text(http, text):
    assert len(http.post(TEXT, json={"text": text}).json()["results"]) == 10


def test_each_key_opens_only_its_routes(http):
    paths = http.get("/openapi.json").json()["paths"]
    for path, methods in paths.items():
        for method in methods:
            keys = ({"Authorization": ""}, bearer("wrong"), bearer(KEY))
            refused = [http.request(method, path, headers=key).status_code == 401 for key in keys]
            assert refused == [path.startswith("/v1")] * 2 + [path.startswith("/v1/admin")], path
    assert refusal(http.get("/v1/admin/jobs/none", headers=bearer(ADMIN_KEY)))[0] == 404
    with pytest.raises(InputError, match="RADSEEK_API_KEY"):
        Client(str(http.base_url)).by_text("nodule")


def test_without_keys_admin_is_off_and_only_localhost_is_answered(folder):
    with serving("serve", folder) as http:
        assert http.get("/v1/index").status_code == 200
        assert refusal(http.get("/v1/index", headers={"Host": "other.example"}))[0] == 403
        for headers in ({"Host": "["}, {"Origin": "http://other.example"}, {"X-Forwarded-For": "192.0.2.1"}):
            assert refusal(http.post(TEXT, json={"text": "nodule"}, headers=headers))[0] == 403
        own = http.post(TEXT, json={"text": "nodule"}, headers={"Origin": str(http.base_url).rstrip("/")})
        assert (own.status_code, own.headers["cache-control"]) == (200, "no-store")
        assert "access-control-allow-origin" not in own.headers
        status, detail = refusal(http.post("/v1/admin/rebuild", headers=bearer("anything")))
        assert status == 403
        assert "RADSEEK_ADMIN_KEY" in detail


def test_the_documented_examples_work_and_the_page_needs_no_internet(http):
    for media_type, body in http.get("/openapi.json").json()["paths"][TEXT]["post"]["requestBody"]["content"].items():
        sent = {"json" if "json" in media_type else "content": body["example"]}
        assert http.post(TEXT, headers={"Content-Type": media_type}, **sent).json()["results"]
    assert not http.get("/openapi.json").json()["paths"][TEXT]["post"].get("parameters")
    page = http.get("/docs").text
    assert "swagger-ui" in page
    assert "://" not in page
