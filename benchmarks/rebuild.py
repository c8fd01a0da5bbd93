"""`radseek index` on a table of a million studies, then again with ten more.

Encoding so many would take a day. So the studies share the corpus's pictures and a pool of reports, and the time of a
full build is computed, by adding what encoding each study's own picture would take at this run's rate.
"""

import random
import tempfile
from pathlib import Path

from benchmarks.bench import Bench, radseek, show, write_table
from benchmarks.indexing import indexing_rate
from benchmarks.radiographs import NATIVE, radiographs
from radseek.model import Model
from radseek.reports import Report

POOL = 10_000


def run(bench: Bench) -> None:
    count, rng = bench.images // 10, random.Random(0)
    reports = [Report(str(study.text)) for study in bench.studies]
    sentences = [report.text[each.start : each.end] for report in reports for each in report.body_sentences]
    pool = [" ".join(rng.sample(sentences, 6)) for _ in range(POOL)]
    rows = [(n, rng.choice(bench.studies).images[0].locator, rng.choice(pool)) for n in range(count + 10)]
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        header = ("study_id", "image", "report")
        tables = (write_table(Path(folder, "t.csv"), header, each) for each in (rows[:-10], rows))
        first, again = (
            radseek("index", each, "--model", bench.model, "--out", Path(folder, "index")) for each in tables
        )
    (model := Model(bench.model)).warm_up()
    full = first.seconds + count / indexing_rate(radiographs(bench, NATIVE)[0].parent, model)
    note = f"computed; the first run took {first.seconds:.0f} s in {first.megabytes:.0f} MB"
    note += f", and the second {again.megabytes:.0f} MB"
    show(f"10 studies added to {count:,}", again.seconds, full, "s", note)
