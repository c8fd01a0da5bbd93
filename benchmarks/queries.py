"""One study's file, or its report, over HTTP."""

import sys
import time
from statistics import median

from benchmarks.bench import RADSEEK, Bench, show
from benchmarks.radiographs import JPEG_2000, LOSSLESS, NATIVE, radiographs
from benchmarks.servers import medians, race, serving, upload, words
from radseek.images.render import render_squares
from radseek.images.source import DiskFile
from radseek.model import Model


def run(bench: Bench) -> None:
    with serving(*RADSEEK, "serve", bench.index) as ours, serving(sys.executable, "-m", "benchmarks.textbook") as peer:
        for encoding in (NATIVE, JPEG_2000, LOSSLESS):
            requests = [upload(file.read_bytes()) for file in radiographs(bench, encoding)]
            race(encoding, (ours, requests), (peer, requests))
        requests = list(map(words, list(dict.fromkeys(study.text for study in bench.studies))[:90]))
        race("a report", (ours, requests), (peer, requests))
        files = radiographs(bench, NATIVE)[:20]
        (whole,) = medians((ours, [upload(file.read_bytes()) for file in files]))
    model, times = Model(bench.model), []
    for file in files:
        squares = render_squares(DiskFile(file), model.framing)
        time.sleep(0.05)
        began = time.perf_counter()
        model.encode_pictures(squares)
        times.append(1000 * (time.perf_counter() - began))
    show("the model alone, beside that whole query", median(times), whole, "ms")
