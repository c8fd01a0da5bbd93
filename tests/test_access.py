import json
import ssl

import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families

from helpers import bearer, index_rows, sample_rows, serving, stored_bytes, until, zipped
from radseek import InputError
from radseek_cli.sample import QUERY_IMAGE
from radseek_service.keys import Keys
from radseek_service.server import reserve
from radseek_service.settings import Settings

QUERY = "Zebrastripe effusion"


@pytest.fixture(scope="module")
def folder(model, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    index_rows(sample_rows(sample)[:10], model, folder)
    (folder / "keys").write_bytes(
        "\ufeff# Who searches\r\nward s3cret-w #since May\r\n\r\nlab: s3cret-l\r\ns3cret-n\r\n".encode()
    )
    (folder / "admins").write_text("ops s3cret-o\n")
    (folder / "tmp").mkdir()
    return folder


@pytest.fixture(scope="module")
def http(folder):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    files = {"API_KEY": "keys", "ADMIN_KEY": "admins", "TLS_CERT": "tls.pem", "TLS_KEY": "tls.pem"}
    settings = {f"RADSEEK_{name}_FILE": str(folder / file) for name, file in files.items()}
    with serving("serve", folder / "index", verify=trusting, TMPDIR=str(folder / "tmp"), **settings) as client:
        assert client.base_url.scheme == "https"
        yield client


def test_the_audit_log_says_which_key_saw_or_deleted_what_and_no_log_says_more(http, folder, sample):
    found = http.post("/v1/search/text-to-text", json={"text": QUERY, "k": 3}, headers=bearer("s3cret-w"))
    study = http.get("/v1/studies/0002", headers=bearer("s3cret-l") | {"X-Request-ID": "from-the-proxy"})
    http.get(study.json()["images"][0]["thumbnail_url"], headers=bearer("s3cret-n"))
    assert http.delete("/v1/admin/studies/0003", headers=bearer("s3cret-w")).status_code == 401
    http.delete("/v1/admin/studies/0003", headers=bearer("s3cret-o"))
    for careless in (f"/v1/studies/{QUERY}", f"/{QUERY}", f"/v1/index?key=s3cret-w&text={QUERY}"):
        assert http.get(careless, headers=bearer("s3cret-w")).is_client_error
    assert http.get("/v1/index", headers=bearer("s3cret-wrong")).status_code == 401

    audit = [json.loads(line) for line in (folder / "index/audit.jsonl").read_text().splitlines()]
    assert [(line["key"], line["action"], line["studies"]) for line in audit[-4:]] == [
        ("ward", "text-to-text", [hit["study_id"] for hit in found.json()["results"]]),
        ("lab", "study", ["0002"]),
        ("api-5", "image", ["0002"]),
        ("ops", "delete", ["0003"]),
    ]
    logged = {line.get("request_id"): line for line in map(json.loads, http.said().splitlines())}
    assert (audit[-4]["request_id"], audit[-3]["request_id"]) == (found.headers["x-request-id"], "from-the-proxy")
    assert (logged["from-the-proxy"]["route"], logged["from-the-proxy"]["status"]) == ("/v1/studies/{study_id}", 200)
    written = http.said() + json.dumps(audit) + http.get("/metrics").text
    assert not [word for word in ("s3cret", "Zebrastripe", study.json()["report"][-30:]) if word in written]


def test_an_upload_leaves_nothing_on_disk_and_every_stage_is_measured(http, folder, sample):
    dicom, before = (sample / QUERY_IMAGE).read_bytes(), set(folder.rglob("*"))
    escaping = zipped({"../../escaped.dcm": dicom, str(folder / "absolute.dcm"): dicom, "filler": bytes(2**21)})
    asked = [{"files": {"file": escaping}}, {"content": dicom}]
    first, second = (http.post("/v1/search/image-to-text", headers=bearer("s3cret-w"), **each).json() for each in asked)
    assert first["results"] == second["results"]
    assert not [path for path in set(folder.rglob("*")) - before if "index" not in path.parts]
    assert dicom[-3000:-2900] not in stored_bytes(folder)
    http.post("/v1/search/text-to-image", json={"text": QUERY}, headers=bearer("s3cret-w"))
    until(lambda: http.get("/v1/index", headers=bearer("s3cret-w")).json()["generation"] in http.get("/metrics").text)
    families = {family.name: family.samples for family in text_string_to_metric_families(http.get("/metrics").text)}
    stages = {each.labels["stage"] for each in families["radseek_stage_seconds"]}
    assert stages == {"receive", "queue", "choose files", "decode", "encode image", "encode text", "rank"}
    assert {each.labels["queue"] for each in families["radseek_queue_waiting"]} == {
        "images",
        "texts",
        "lookups",
        "pacs",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "cannot be read"), ("# none\n", "no key"), ("a s3cret phrase", "line 1"), ("a s3cret\nb s3cret", "same")],
)
def test_a_doubtful_key_file_stops_the_service_and_is_not_quoted(tmp_path, text, cause):
    if text:
        (tmp_path / "keys").write_text(text)
    with pytest.raises(InputError, match=cause) as caught:
        Keys(Settings(api_key_file=tmp_path / "keys"))
    assert "s3cret" not in str(caught.value)


def test_a_bad_certificate_is_named(folder):
    with pytest.raises(InputError, match="RADSEEK_TLS_CERT_FILE"):
        reserve("127.0.0.1", 0, Settings(tls_cert_file=folder / "keys"))
