"""`radseek index` on a table of distinct reports, then again with ten more. Images would only slow the first run."""

import random
import tempfile
from pathlib import Path

from benchmarks.bench import Bench, show, write_table
from benchmarks.waits import measure
from radseek.reports import Report


def run(bench: Bench) -> None:
    count, rng = bench.images // 100, random.Random(0)
    reports = [Report(str(study.text)) for study in bench.studies]
    sentences = [report.text[each.start : each.end] for report in reports for each in report.body_sentences]
    rows = [(number, f"{' '.join(rng.sample(sentences, 6))} {number} mm.") for number in range(count + 10)]
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        tables = (write_table(Path(folder, "t.csv"), ("study_id", "report"), each) for each in (rows[:-10], rows))
        full, again = (
            measure("index", each, "--model", bench.model, "--out", Path(folder, "index")) for each in tables
        )
    show(f"10 studies added to {count:,}", again[0], full[0], "s", f"in {again[1]:.0f} MB and {full[1]:.0f} MB")
