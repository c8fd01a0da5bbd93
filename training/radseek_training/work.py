"""The folder in which a run keeps its decoded pictures and checkpoints, so that a killed run can go on."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from radseek.errors import BusyError, RadseekError
from radseek.locks import holding

log = logging.getLogger("radseek.training")
CHECKPOINT = "latest.pt"


@contextmanager
def work_folder(out: Path, key: str, *, resumable: bool) -> Iterator[Path]:
    """Beside `out`. It holds what an earlier run with the same `key` left, and goes when the run has ended."""
    root = _root(out)
    root.mkdir(0o700, parents=True, exist_ok=True)  # it holds patients' pictures
    lock = ExitStack()
    lock.enter_context(holding(root / "lock", f"Another run is training {out}. Wait for it, or name another folder."))
    ended, fresh = not resumable, not (root / key).exists()
    try:
        # Another run's work, and drafts that a kill left half written.
        for each in (*(other for other in root.glob("*/") if other.name != key), *root.glob(f"{key}/.*")):
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        (root / key).mkdir(exist_ok=True)
        yield root / key
        ended = True
    except RadseekError:
        ended = ended or (fresh and not (root / key / CHECKPOINT).exists())  # the cause may pass
        raise
    finally:
        lock.close()
        if ended:
            shutil.rmtree(root, ignore_errors=True)
        else:
            log.info("The same command goes on from here. Until then, %s holds the decoded pictures.", root)


def discard_work(out: Path) -> None:
    """What a killed run has left beside `out`, unless another is using it."""
    if (root := _root(out.resolve())).exists():
        with suppress(BusyError), holding(root / "lock", ""):
            shutil.rmtree(root, ignore_errors=True)


def _root(out: Path) -> Path:
    return out.with_name(f".{out.name}.training")
