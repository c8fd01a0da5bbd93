import gzip
import random
import subprocess
import sys
import zipfile
from collections import Counter
from io import BytesIO

import imagecodecs
import numpy as np
import polars
import pytest
import xlsxwriter
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from exports import item, pdf, save_image, save_structured_report
from helpers import LONG, as_bytes, bearer, index_rows, metric, sample_rows, serving, zipped
from radseek.corpus import Corpus, Skipped
from radseek.errors import InputError
from radseek_cli.sample import radiograph

MUTATIONS = 2000 if LONG else 200
RECORDS = [{"Accession": str(n), "MRN": f"P{n}", "Date": "2024-03-31", "Report": "心影, large."} for n in range(1, 4)]


@pytest.fixture(scope="module")
def http(model, sample, tmp_path_factory):
    index_rows(sample_rows(sample)[:10], model, folder := tmp_path_factory.mktemp("fuzzed"))
    with serving("serve", folder / "index", RADSEEK_API_KEY="other", RADSEEK_ADMIN_KEY="key") as client:
        client.headers.update(bearer("key"))
        yield client


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        place, length = rng.randrange(len(data) or 1), rng.choice([1, 1, 2, 4, 64])
        data[place : place + rng.choice([length] * 6 + [0, len(data)])] = rng.choice(
            [rng.randbytes(length), b"\xff" * length, bytes(length), b"", b"\x7f" * length, data[place:][:99] * 2]
        )
    return bytes(data)


def images():
    pixels = np.random.default_rng(0).integers(4096, size=(16, 16), dtype=np.uint16)
    plain = as_bytes(radiograph(pixels, "1"))
    files = [plain, imagecodecs.png_encode(pixels), imagecodecs.jpeg8_encode(pixels.astype(np.uint8))]
    streams = {
        uid.JPEG2000Lossless: imagecodecs.jpeg2k_encode(pixels, codecformat="J2K"),
        uid.JPEGLSLossless: imagecodecs.jpegls_encode(pixels),
        uid.JPEGLosslessSV1: imagecodecs.jpeg8_encode(pixels, lossless=True),
    }
    for syntax in (*streams, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian):
        dataset = dcmread(BytesIO(plain))
        if syntax == uid.RLELossless:
            dataset.compress(syntax, generate_instance_uid=False)
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.PixelData = encapsulate([streams[syntax]]) if syntax in streams else dataset.PixelData
        files.append(as_bytes(dataset))
    return files


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(http, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{http.base_url}/openapi.json", "--checks", checks]
    command += ["--header", "Authorization: Bearer key", "--seed", "0", "--max-examples", "200" if LONG else "5"]
    command += [] if LONG else ["--phases", "examples,fuzzing"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=1500)
    assert run.returncode == 0, run.stdout + run.stderr


def test_mutated_uploads_are_answered_or_refused(http):
    rng, files, statuses = random.Random(0), images(), Counter()
    for file in files:
        assert http.post("/v1/search/image-to-text", content=file).status_code == 200
    for _ in range(MUTATIONS):
        one, other = mutate(rng.choice(files), rng), rng.choice(files)
        sent = rng.choice([[one], [one], [one, other], [zipped({"a": one, "b": other})]])
        sent = [mutate(zipped({"a": other, "b/c": files[0]}, rng.choice([0, 8])), rng)] if rng.random() < 0.25 else sent
        response = http.post("/v1/search/image-to-text", files=[("file", each) for each in sent], timeout=20)
        statuses[response.status_code] += 1
    print(dict(statuses), metric(http, "radseek_decoder_failures_total"), "crashes")
    assert set(statuses) - {413} == {200, 422}


def reports(folder):
    table, files = polars.DataFrame(RECORDS), {}
    files["t.csv"], files["t.jsonl"] = table.write_csv().encode(), table.write_ndjson().encode()
    files["t.csv.gz"] = gzip.compress(files["t.csv"], mtime=0)
    table.write_parquet(parquet := BytesIO())
    with xlsxwriter.Workbook(workbook := BytesIO()) as book:
        table.write_excel(book)
    save_structured_report(folder / "sr", save_image(folder / "export/1"), item("Findings", "Large heart."))
    documents = {"1.pdf": pdf("Large heart."), "sr": (folder / "sr").read_bytes()}
    return files | {"t.parquet": parquet.getvalue(), "t.xlsx": workbook.getvalue(), "t.zip": zipped(documents, 8)}


def test_mutated_tables_and_reports_are_read_or_refused(tmp_path):
    rng, files, refused = random.Random(0), reports(tmp_path), 0
    for number in range(MUTATIONS):
        name = rng.choice(sorted(files))
        data = files[name] if number < 20 else mutate(files[name], rng)
        if name.endswith((".xlsx", ".zip")) and number >= 20 and rng.random() < 0.7:  # past the zip's checksums
            with zipfile.ZipFile(BytesIO(files[name])) as archive:
                parts = {part: archive.read(part) for part in archive.namelist()}
            part = rng.choice(sorted(parts))
            data = zipped(parts | {part: mutate(parts[part], rng)})
        (table := tmp_path / f"{number}{name}").write_bytes(data)
        try:
            studies = Corpus(path=tmp_path / "export", reports=table).read(Skipped())
        except InputError:
            refused += 1
            assert number >= 20
        else:
            assert sum(len(study.images) for study in studies) == 1
    assert 0 < refused < MUTATIONS
