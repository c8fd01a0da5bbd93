"""The peers are the same towers in eager float32 on the same GPU: in a plain loop, and in a plain service."""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat

import numpy as np
import uvicorn
from fastapi import FastAPI, UploadFile

from benchmarks.bench import RADSEEK, Bench, show
from benchmarks.indexing import eager, indexing_rate, loop_rate
from benchmarks.radiographs import COUNT, NATIVE, radiographs
from benchmarks.servers import race, serving, upload
from benchmarks.textbook import plain_picture
from radseek.machine import has_gpu
from radseek.model import Model

_FILES = 600  # a GPU is through with fewer before its decoders have started


def run(bench: Bench) -> None:
    if not has_gpu():
        return print("  Not run: this machine has no GPU.")
    return compare(bench, "cuda")


def compare(bench: Bench, device: str) -> None:
    (model := Model(bench.model)).warm_up()
    _towers_alone(model, device)
    files = radiographs(bench, NATIVE, _FILES)
    show("indexing", indexing_rate(files[0].parent, model), loop_rate(files[:COUNT], model, device), "/s")
    plain, requests = (
        (sys.executable, "-m", "benchmarks.gpu", bench.model, device),
        [upload(f.read_bytes()) for f in files],
    )
    with serving(*RADSEEK, "serve", bench.index) as ours, serving(*plain) as peer:
        race("HTTP", (ours, requests), (peer, requests))


def _towers_alone(model: Model, device: str) -> None:
    """Our side includes the head that follows the towers."""
    side, plain = model.framing.side, eager(model, device)
    for count in (1, 8, model.towers.picture_batch):
        squares = np.random.default_rng(count).integers(256, size=(count, side, side, 3), dtype=np.uint8)
        runs = (partial(model.describe_pictures, list(squares)), partial(plain, squares))
        show(
            f"the model alone: {count} at once",
            *(count / median(repeat(run, number=1, repeat=30)) for run in runs),
            "/s",
        )


def _serve(model: Model, device: str, port: int) -> None:
    app, encode = FastAPI(), eager(model, device)
    app.get("/readyz")(lambda: None)

    @app.post("/v1/search/image-to-text")
    def by_image(file: UploadFile) -> None:
        encode(plain_picture(file.file, model.framing.side)[None])

    uvicorn.run(app, host="127.0.0.1", port=port)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name in ("model", "device", "--port"):
        parser.add_argument(name)
    given = parser.parse_args()
    _serve(Model(Path(given.model)), given.device, int(given.port))
