"""The folder in which a run keeps its decoded pictures and checkpoints, so that a killed run can go on."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from radseek.errors import BusyError, RadseekError

log = logging.getLogger("radseek.training")
CHECKPOINT = "latest.pt"


@contextmanager
def work_folder(out: Path, key: str, *, resumable: bool) -> Iterator[Path]:
    """Beside `out`. It holds what an earlier run with the same `key` left, and goes when the run has ended."""
    root = out.with_name(f".{out.name}.training")
    root.mkdir(0o700, parents=True, exist_ok=True)  # it holds patients' pictures
    lock = FileLock(root / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise BusyError(f"Another run is training {out}. Wait for it, or name another folder.") from error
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
        lock.release()
        if ended:
            shutil.rmtree(root, ignore_errors=True)
        else:
            log.info("The same command goes on from here. Until then, %s holds the decoded pictures.", root)
