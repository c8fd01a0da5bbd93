"""What the service does unasked: follow the index's generations, and erase deleted studies."""

import asyncio
import logging
from collections.abc import Callable

from radseek.errors import RadseekError
from radseek.images.source import DiskFile
from radseek.index.upkeep import erase, needs_erasure
from radseek.searcher import Searcher
from radseek_service import metrics

log = logging.getLogger("radseek.service")
_SECONDS, _SECONDS_AFTER_A_FAILURE = 0.5, 5


async def keep_up(searcher: Searcher) -> None:
    """Whoever built, rolled back or deleted."""

    folder, settled = searcher.folder, None

    def erase_deleted() -> None:
        nonlocal settled
        if (state := [DiskFile(each).stamp() for each in (folder.deletions, folder.store)]) != settled:
            metrics.erasure_pending.set(pending := needs_erasure(folder))
            settled = None if pending else state
            if pending and not folder.is_read_only():
                erase(folder)

    await asyncio.gather(
        _repeat("follow", searcher.refresh, "Still serving the last generation"),
        _repeat("erase", erase_deleted, "Deleted studies are hidden, but not yet erased"),
    )


async def _repeat(task: str, work: Callable[[], None], consequence: str) -> None:
    complaint = ""
    while True:
        try:
            await asyncio.to_thread(work)
            complaint = ""
        except Exception as error:
            if repr(error) != complaint:
                known = isinstance(error, RadseekError | OSError)
                log.error("%s. %s", consequence, error if known else "", exc_info=not known)
            complaint = repr(error)
        metrics.failing.labels(task).set(bool(complaint))
        await asyncio.sleep(_SECONDS_AFTER_A_FAILURE if complaint else _SECONDS)
