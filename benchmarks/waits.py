"""Each at a usual size, and then at ten times that."""

import json
import tempfile
import time
from collections.abc import Callable
from io import BytesIO
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.archive import grown
from benchmarks.bench import RADSEEK, Bench, radseek, show_growth, write_table
from benchmarks.export import write_export
from benchmarks.servers import Request, medians, serving, upload, words
from radseek import Searcher
from radseek_cli.sample import radiograph


def run(bench: Bench) -> None:
    print(f"  {'--help':44} {min(radseek('--help').seconds for _ in range(3)):9.4g} s")
    indexes = grown(bench, 10_000), grown(bench, 100_000)
    show_growth(
        "search; 10,000 studies",
        *(radseek("search", "--index", each, "--text", "nodule").seconds for each in indexes),
        "s",
    )
    show_growth("Searcher.by_text; 10,000 studies", *map(_in_process, indexes), "ms")
    _over_http(bench, *indexes)
    _commands(bench)


def _in_process(index: Path) -> float:
    with Searcher(index) as searcher:
        times = []
        for size in range(20):
            began = time.perf_counter()
            searcher.by_text(f"{size} mm nodule")
            times.append(1000 * (time.perf_counter() - began))
    return median(times)


def _over_http(bench: Bench, index: Path, larger: Path) -> None:
    prose = " ".join(str(study.text).rpartition(":")[2] for study in bench.studies).split()
    with serving(*RADSEEK, "serve", index) as server, serving(*RADSEEK, "serve", larger) as other:

        def sizes(work: str, request: Callable[[int], Request], size: int) -> None:
            show_growth(work, *medians(*((server, [request(each)] * 5) for each in (size, 10 * size))), "ms")

        show_growth("start-up; 10,000 studies", server.ready_in, other.ready_in, "s")
        hits = json.loads(server.ask(words("nodule")))["results"]
        thumbnails = [Request(hit["images"][0]["thumbnail_url"]) for hit in hits]
        show_growth("a thumbnail; 10,000 studies", *medians((server, thumbnails), (other, thumbnails)), "ms")
        sizes("a CT upload; 30 slices", lambda count: upload(*_slices(count)), 30)
        sizes("a report; 200 words", lambda count: words(" ".join(islice(cycle(prose), count))), 200)
        sizes("k = 100", lambda k: words("left pleural effusion", k=k), 100)


def _slices(count: int) -> list[bytes]:
    files = []
    for number in range(count):
        dataset = radiograph(np.random.default_rng(number).integers(4096, size=(512, 512), dtype=np.uint16), "CT")
        dataset.Modality, dataset.InstanceNumber, dataset.SOPInstanceUID = "CT", number, f"1.2.{number}"
        dataset.save_as(file := BytesIO(), enforce_file_format=True)
        files.append(file.getvalue())
    return files


def _commands(bench: Bench) -> None:
    def sizes(work: str, command: Callable[[Path, int], tuple[object, ...]], size: int) -> None:
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            small, large = radseek(*command(Path(one), size)), radseek(*command(Path(other), 10 * size))
        show_growth(
            work, small.seconds, large.seconds, "s", f"in {small.megabytes:.0f} MB, then {large.megabytes:.0f} MB"
        )

    def check(folder: Path, files: int) -> tuple[object, ...]:
        write_export(folder, files)
        return "check", folder / "export", "--reports", folder / "ris.csv"

    def table(folder: Path, studies: int, split: str) -> Path:
        rows = [(study.images[0].locator, study.text, split) for study in islice(cycle(bench.studies), studies)]
        return write_table(
            folder / "t.csv", ("study_id", "image", "report", "split"), ((n, *row) for n, row in enumerate(rows))
        )

    sizes("check; 3,000 files", check, 3000)
    sizes("train; 200 studies", lambda folder, n: ("train", table(folder, n, "train"), "--out", folder / "model"), 200)
    model = ("--model", bench.model, "--allow-overlap")
    sizes("evaluate; 100 studies", lambda folder, n: ("evaluate", table(folder, n, "test"), *model), 100)
