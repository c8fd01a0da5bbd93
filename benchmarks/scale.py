"""The same queries, over HTTP, on indexes of two sizes."""

import json

from benchmarks.archive import current, grown
from benchmarks.bench import RADSEEK, Bench, show_growth
from benchmarks.radiographs import NATIVE, radiographs
from benchmarks.servers import Request, medians, serving, upload, words

PHRASES = [
    f"{side}{finding}"
    for finding in (
        "pleural effusion",
        "nodule",
        "atelectasis",
        "opacity without pneumothorax",
        "enlarged heart",
        "catheter",
    )
    for side in ("", "left ", "right ", "small ")
]
FILTERS = {"modality": "DX", "sex": "F", "age_min": 40, "date_from": "2012-01-01", "abnormal_only": True}


def run(bench: Bench) -> None:
    files = [file.read_bytes() for file in radiographs(bench, NATIVE)[:24]]
    filtered = {"a few words, filtered": [words(text, **FILTERS) for text in PHRASES]}
    plain = {
        "a radiograph, for reports": list(map(upload, files)),
        "a radiograph, for images": [upload(each, route="image-to-image") for each in files],
        "a report": [words(study.text) for study in bench.studies[:40]],
        "a few words": list(map(words, PHRASES)),
        "more like a study": [
            Request("/v1/search/study-to-image", json.dumps({"study_id": f"{n:08}"}).encode()) for n in range(24)
        ],
    }
    _compare(bench, 10_000, 1_000_000, filtered)
    real = current(bench.index).manifest
    _compare(bench, *(-(-images * real.studies // real.images) for images in (10_000, bench.images)), plain | filtered)


def _compare(bench: Bench, few: int, many: int, queries: dict[str, list[Request]]) -> None:
    indexes = grown(bench, few), grown(bench, many)
    with serving(*RADSEEK, "serve", indexes[0]) as small, serving(*RADSEEK, "serve", indexes[1]) as large:
        images = (json.loads(each.ask(Request("/v1/index")))["images"] for each in (small, large))
        print(f"  {few:,} studies with {next(images):,} images, then {many:,} with {next(images):,}:")
        for work, requests in queries.items():
            show_growth(work, *medians((small, requests), (large, requests)), "ms")
        show_growth("ready after", small.ready_in, large.ready_in, "s")
        show_growth("memory", small.gigabytes(), large.gigabytes(), "GB")
