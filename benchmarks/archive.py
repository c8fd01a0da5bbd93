"""A large index, grown from a small real one through the store's and the generations' own code.

Each synthetic study shares the pictures and the text of a real one. Its vectors are that study's, plus noise that has
the real vectors' covariance. One in 20 image vectors is a duplicate, and 3 in 10 reports are.
"""

import shutil
import time
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from radseek.durable import staging
from radseek.facts import Facts
from radseek.index.arrays import pieces
from radseek.index.columns import Columns
from radseek.index.folder import IndexFolder
from radseek.index.generation import Contents, Generation, new_name
from radseek.index.store import Store, StudyRecord
from radseek.vectors import Vectors
from radseek_indexer.derive import tune_both

NOISE = 0.6


def grown(bench: Bench, studies: int) -> Path:
    if not (path := bench.folder / f"index of {studies}").exists():
        began = time.perf_counter()
        with staging(path) as draft:
            _grow(IndexFolder(shutil.copytree(bench.index, draft, dirs_exist_ok=True)), studies)
        print(f"  Built an index of {studies:,} studies in {time.perf_counter() - began:.0f} s.", flush=True)
    return path


def current(index: Path) -> Generation:
    return Generation.open(IndexFolder(index).generations / IndexFolder(index).kept()[0], gpu=False)


def around(real: Vectors, rows: np.ndarray, seed: int, duplicates: int = 0) -> Iterator[Vectors]:
    spread = np.linalg.qr((real - real.mean(0)) / len(real) ** 0.5, "r")
    rng = np.random.default_rng(seed)
    for some in pieces(rows):
        vectors = real[some] + NOISE * rng.standard_normal((len(some), len(spread)), np.float32) @ spread
        vectors *= (np.linalg.norm(real[some], axis=1) / np.linalg.norm(vectors, axis=1))[:, None]
        if duplicates:
            vectors[::duplicates] = real[some[::duplicates]]
        yield vectors


def _grow(folder: IndexFolder, count: int) -> None:
    real = current(folder.path)
    model, rng = folder.open_model(real.manifest), np.random.default_rng(0)
    origins = rng.integers(len(real.images), size=count)
    with Store(folder.store, create=True) as store:
        batches = batched(_records(store.studies(real.columns.items.tolist()), origins), 2**16)
        columns = Columns.of(each for batch in batches for each in zip(store.add_studies(batch), batch, strict=True))
        by_report, starts = columns.by_report
        reports = real.columns.reports[origins[by_report[starts[:-1]]]].astype(np.int64)
        lengths = np.diff(real.full_text.term_starts)
        contents = Contents(
            columns,
            model.dimension,
            around(real.images.vectors, origins, 1, duplicates=20),
            around(real.reports.vectors, reports, 2),
            ((real.full_text.of(some)[0], lengths[some]) for some in pieces(reports)),
            real.appearances,
            partial(tune_both, model, store=store, columns=columns),
        )
        folder.keep(folder.add(contents, real.manifest.model_copy(update={"generation": new_name()})).manifest)


def _records(real: list[StudyRecord], origins: np.ndarray) -> Iterator[StudyRecord]:
    facts = [
        Facts("", "", date(2005, 1, 1) + timedelta(n * 31 % 7000), "FM"[n % 2], n % 97, (("CR", "DX", "DX")[n % 3],))
        for n in range(7001)
    ]
    for number, origin in enumerate(origins.tolist()):
        like, name = real[origin], f"{number:08}"
        yield StudyRecord(
            study_id=name,
            patient_id=f"P{number // 3}",
            pictures=like.pictures,
            report=like.report,
            body=like.body if number % 10 < 3 else name,
            marks=(),
            abnormal=like.abnormal,
            facts=facts[number % len(facts)],
        )
