"""Neither side's time includes loading its model."""

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.bench import Bench, show
from benchmarks.radiographs import JPEG_2000, NATIVE, radiographs
from benchmarks.textbook import plain_picture
from radseek.corpus import Corpus, Skipped
from radseek.index.folder import IndexFolder
from radseek.model import Model, config
from radseek.model.networks.frozen import FrozenTower
from radseek.model.networks.image import Ensemble
from radseek.model.networks.parts import load_weights
from radseek_indexer.build import build_index


def run(bench: Bench) -> None:
    (model := Model(bench.model)).warm_up()
    for encoding in (NATIVE, JPEG_2000):
        files = radiographs(bench, encoding)
        show(encoding, indexing_rate(files[0].parent, model), loop_rate(files[:16], model), "/s")


def indexing_rate(corpus: Path, model: Model) -> float:
    """From the first header to the published generation."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        built = build_index(Corpus(path=corpus), model, IndexFolder(Path(folder)), Skipped())
        return built.images / (time.perf_counter() - began)


def eager(model: Model, device: str) -> Callable[[np.ndarray], object]:
    """The model's image towers, in plain float32."""
    settings, towers = model.config, list[torch.nn.Module]()
    if settings.frozen_tower:
        towers.append(load_weights(FrozenTower(settings.frozen_tower), model.folder / config.FROZEN_TOWER).to(device))
    if settings.image_tower:
        towers.append(
            load_weights(Ensemble.of(settings.image_tower, model.folder), model.folder / config.IMAGE_TOWER).to(device)
        )

    @torch.inference_mode()
    def encode(squares: np.ndarray) -> object:
        return [tower(torch.from_numpy(squares).to(device)).cpu() for tower in towers]

    encode(np.zeros((1, model.framing.side, model.framing.side, 3), np.uint8))
    return encode


def loop_rate(files: Sequence[Path], model: Model, device: str = "cpu") -> float:
    encode, began = eager(model, device), time.perf_counter()
    for path in files:
        with path.open("rb") as file:
            encode(plain_picture(file, model.framing.side)[None])
    return len(files) / (time.perf_counter() - began)
