"""Say what a corpus holds, without opening a pixel."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from radseek.corpus import Corpus, Skipped, Study
from radseek.corpus.reasons import Listener
from radseek.durable import replacing
from radseek.errors import InputError
from radseek.terminal import progress_bars


def check(corpus: Corpus, out: Path | None = None) -> list[Study]:
    """With `out`, every study, and every file or row that is skipped or left unpaired, gets a row there."""
    with _listing(corpus, out) as listener, progress_bars() as observer:
        studies = corpus.read(skipped := Skipped(listener), observer=observer)
        for study in studies:
            if listener and study.images and study.text:
                listener("paired", study.images[0].locator, f"study {study.id}, with {len(study.images)} files")
    print(skipped.account(), flush=True)
    return studies


@contextmanager
def _listing(corpus: Corpus, out: Path | None) -> Iterator[Listener | None]:
    if out is None:
        yield None
        return
    if out.suffix.lower() != ".csv" or not out.parent.is_dir():
        raise InputError(f"--out needs the name of a .csv file in a folder that exists, not {out}.")
    read = [each for each in (corpus.path, corpus.reports) if isinstance(each, Path)]
    if out.exists() and any(each.exists() and out.samefile(each) for each in read):
        raise InputError(f"--out would overwrite {out}, which is being read. Name another file.")
    # With a byte-order mark, or Excel garbles Chinese.
    with replacing(out) as draft, draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.writer(file, quoting=csv.QUOTE_ALL)
        table.writerow(["outcome", "what", "why"])
        yield lambda *cells: table.writerow(map(_as_text, cells))


def _as_text(cell: str) -> str:
    """A spreadsheet takes a cell that starts with one of these for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell
