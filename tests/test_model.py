import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from helpers import until
from radseek.errors import RadseekError
from radseek.images.render import render_squares
from radseek.images.source import DiskFile
from radseek.model import Model, cpu, towers
from radseek.model.batching import Batcher
from radseek.model.gpu import HalfPrecisionTower
from radseek.model.tokens import Tokens
from radseek.query import Query
from radseek.reports import Report
from radseek.vectors import normalise

TEXTS = ["The heart is enlarged.", "No effusion.", "Large left pleural effusion, and a nodule in the right upper lobe."]


def encode(model, sample):
    squares = [render_squares(DiskFile(sample / f"images/000{n}.dcm"), model.framing)[0] for n in range(1, 8)]
    return np.concatenate([normalise(model.encode_pictures(squares)), model.encode_reports(list(map(Report, TEXTS)))])


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_torch_in_half_precision_agrees_with_the_compiled_towers(model, sample, monkeypatch, device):
    monkeypatch.setattr(towers, "has_gpu", lambda: False)
    compiled = encode(Model(model.folder), sample)
    monkeypatch.setattr(
        cpu, "CompiledTower", lambda key, load, _, axes: HalfPrecisionTower(load(), device, fixed_shape=axes == 1)
    )
    assert (encode(Model(model.folder), sample) * compiled).sum(1).min() > 0.995


def test_a_report_has_a_unit_vector_that_does_not_depend_on_its_batch(model):
    together = model.encode_reports(list(map(Report, TEXTS)))
    alone = np.concatenate([model.encode_reports([Report(text)]) for text in TEXTS])
    assert (together * alone).sum(1) == pytest.approx(1, abs=1e-3)


def test_short_texts_are_not_padded_to_a_long_one(model):
    tokens, pieces = Tokens(model.folder, model.config.text_tower), [[1] * n for n in (40, 12, 11, 8, 7, 7)]
    assert list(tokens.batches(pieces, 1024, 32)) == [pieces[:1], pieces[1:]]
    assert list(tokens.batches(pieces, 1024, 1024)) == [pieces]
    assert list(tokens.batches(pieces, 48, 1024)) == [pieces[:1], pieces[1:4], pieces[4:]]


def test_a_stored_report_is_its_body_alone(model):
    plain, wrapped = "The heart is enlarged.", "INDICATION: Left effusion.\nFINDINGS: The heart is enlarged."
    assert np.array_equal(*model.encode_reports([Report(plain), Report(wrapped)]))


@pytest.mark.parametrize("joint", [". ", " "], ids=["many sentences", "one sentence"])
def test_the_impression_of_a_long_report_counts(model, joint):
    start = f"FINDINGS: {f'The bones show old changes{joint}' * 400}\nIMPRESSION: "
    left, right = (f"Large {side} pleural effusion." for side in ("left", "right"))
    long_left, long_right, short_left, short_right = model.encode_reports(
        [Report(text) for text in (start + left, start + right, left, right)]
    )
    assert long_left @ short_left > long_right @ short_left + 0.05
    assert long_right @ short_right > long_left @ short_right + 0.05


def test_the_tower_reads_the_end_of_a_long_statement(model):
    first, second = model.towers.text_vectors(["a " * 200 + "b " * 200, "a " * 200 + "c " * 200])
    assert first @ second < 0.99


def test_a_damaged_or_newer_model_is_refused(model, tmp_path):
    copy = shutil.copytree(model.folder, tmp_path / "model")
    (copy / "text_head.safetensors").write_bytes(b"other")
    with pytest.raises(RadseekError, match=r"text_head\.safetensors is missing, damaged"):
        Model(copy)
    (copy / "radseek.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(RadseekError, match="Upgrade Radseek"):
        Model(copy)


def test_a_cache_that_cannot_be_written_only_slows_the_start(model, sample, tmp_path, monkeypatch):
    expected = encode(model, sample)
    (tmp_path / "file").touch()
    monkeypatch.setenv("RADSEEK_CACHE", str(tmp_path / "file"))
    assert np.allclose(encode(Model(model.folder), sample), expected, atol=1e-2)


def test_the_model_and_the_fitting_need_no_service_library_and_openvino_has_no_telemetry():
    program = """
import sys
import radseek.model.cpu, radseek.model.foreign, radseek_training.closed_form.alignment, radseek_training.gradient.loop
assert not {"faiss", "fastapi", "pydicom"} & set(sys.modules)
assert sys.modules["openvino.tools.ovc.telemetry_utils"].tm.__name__.endswith("telemetry_stub")
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_concurrent_callers_share_a_batch_and_each_gets_its_own_rows():
    batches, release = [], threading.Event()

    def double(items):
        batches.append(len(items))
        release.wait()
        return 2 * np.array(items)

    batcher = Batcher(double, 100)
    with ThreadPoolExecutor(6) as threads:
        answers = [threads.submit(batcher, [0, 0])]
        until(lambda: batches)
        answers += [threads.submit(batcher, [n, n]) for n in range(1, 6)]
        until(lambda: len(batcher._waiting) == 5)
        release.set()
    assert [answer.result().tolist() for answer in answers] == [[2 * n, 2 * n] for n in range(6)]
    assert batches == [2, 10]


def test_a_failed_batch_reaches_its_caller_and_the_next_one_works():
    batcher = Batcher(lambda items: np.array([1 // item for item in items]), 4)
    with pytest.raises(ZeroDivisionError):
        batcher([0])
    assert batcher([1]).tolist() == [1]


def test_a_search_by_two_vectors_equals_scoring_every_row():
    rng = np.random.default_rng(0)
    stored = normalise(rng.normal(size=(300, 3)))
    query = Query(0.8 * stored[0], stored[1])

    def search(vector):
        rows = np.argsort(-stored @ vector)[:20]
        return rows, stored[rows] @ vector

    rows, scores = (each[:20] for each in query.best(search))
    assert rows[0] == 1
    assert 0 in rows
    assert scores == pytest.approx(np.sort(query.scores(stored))[::-1][:20])
