"""The corpus's pictures as radiographs of clinical size, in three encodings."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from benchmarks.bench import Bench
from radseek.corpus import Study
from radseek.durable import staging
from radseek.images.render import render
from radseek.machine import processors
from radseek_cli.sample import radiograph

COUNT, SIZE, NOISE = 60, (2320, 2828), 12
NATIVE, JPEG_2000, LOSSLESS = "uncompressed", "JPEG 2000", "JPEG lossless"


def radiographs(bench: Bench, encoding: str, count: int = COUNT) -> list[Path]:
    """No two are the same: each has noise of its own."""
    if not (folder := bench.folder / f"{count} {encoding}").exists():
        studies = bench.studies
        with staging(folder) as draft, ThreadPoolExecutor(processors()) as threads:

            def make(number: int) -> None:
                pixels = _enlarged(studies[number % len(studies)], number)
                _save(pixels, encoding, draft / f"{number:04}.dcm", inverted=number % 2 == 1)

            list(threads.map(make, range(count)))
    return sorted(folder.iterdir())


def _enlarged(study: Study, seed: int) -> np.ndarray:
    small = Image.fromarray(render(study.images[0].read(), 256)[0].pixels).convert("F")
    noise = np.random.default_rng(seed).standard_normal(SIZE[::-1], np.float32)
    return (16 * np.asarray(small.resize(SIZE)) + NOISE * noise).clip(0, 4095).astype(np.uint16)


def _save(pixels: np.ndarray, encoding: str, path: Path, *, inverted: bool) -> None:
    dataset = radiograph(pixels, path.stem, inverted=inverted)
    if encoding == JPEG_2000:
        syntax = uid.JPEG2000Lossless
        stream = imagecodecs.jpeg2k_encode(dataset.pixel_array, codecformat="j2k", reversible=True, bitspersample=12)
    elif encoding == LOSSLESS:
        syntax = uid.JPEGLosslessSV1
        stream = imagecodecs.jpeg8_encode(dataset.pixel_array, lossless=True, predictor=1, bitspersample=12)
    if encoding != NATIVE:
        dataset.add_new("PixelData", "OB", encapsulate([bytes(stream)]))
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
