"""What the benchmarks share: their data, made when first needed, and the way they print."""

import csv
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from radseek.corpus import Corpus, Skipped, Study
from radseek_cli.sample import TABLE, write_sample

RADSEEK = (sys.executable, "-m", "radseek_cli")
# Through a small process, since a child's peak starts at its parent's.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@dataclass
class Bench:
    folder: Path
    given_model: Path | None
    given_corpus: Path | None
    images: int
    infinity: Path | None

    @cached_property
    def corpus(self) -> Path:
        if not self.given_corpus and not (self.folder / "sample").exists():
            write_sample(self.folder / "sample")
        return self.given_corpus or self.folder / "sample" / TABLE

    @cached_property
    def model(self) -> Path:
        if not self.given_model and not (self.folder / "model").exists():
            radseek("train", self.corpus, "--out", self.folder / "model")
        return self.given_model or self.folder / "model"

    @cached_property
    def studies(self) -> list[Study]:
        """Not those of a training split, which a model knows too well."""
        studies = Corpus(path=self.corpus).read(Skipped(), ("", "val", "test"))
        return [study for study in studies if study.images and study.text][:300]

    @cached_property
    def index(self) -> Path:
        radseek("index", self.table("studies", self.studies), "--model", self.model, "--out", self.folder / "index")
        return self.folder / "index"

    def table(self, name: str, studies: Iterable[Study]) -> Path:
        rows = ((study.id, file.locator, study.text) for study in studies for file in study.images)
        return write_table(self.folder / f"{name}.csv", ("study_id", "image", "report"), rows)


def write_table(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(header)
        csv.writer(file).writerows(rows)
    return path


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak


def radseek(*arguments: object) -> Cost:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _PEAK, *RADSEEK, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return Cost(time.perf_counter() - began, int(done.stdout.split()[-1]) / 1024)


def show(work: str, ours: float, peer: float, unit: str, note: str = "") -> None:
    """The ratio is that of the peer's time to ours."""
    ratio = ours / peer if unit == "/s" else peer / ours
    print(f"  {work:44} {ours:9.4g} {unit:2} beside {peer:9.4g} {unit:2} {ratio:7.2f}x  {note}".rstrip(), flush=True)


def show_growth(work: str, small: float, large: float, unit: str, note: str = "") -> None:
    print(
        f"  {work:44} {small:9.4g} {unit:2} then   {large:9.4g} {unit:2} {large / small:7.2f}x  {note}".rstrip(),
        flush=True,
    )
