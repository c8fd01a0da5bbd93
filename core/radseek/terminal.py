"""What the command-line programs share: progress and logs on standard error, and errors without tracebacks."""

import io
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from radseek.errors import RadseekError
from radseek.process import leave_no_core_dump, limit_threads

if TYPE_CHECKING:
    from radseek.progress import Observer, Progress


def run(program: Callable[[], object]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # whatever the locale, since reports may be Chinese
    log_to_stderr()
    leave_no_core_dump()
    limit_threads()
    # Unwind on SIGTERM as on Ctrl-C, so that worker processes end and drafts are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        program()
    except (RadseekError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def log_to_stderr() -> None:
    logger = logging.getLogger("radseek")
    # A library that logs through the root logger gives it a handler, which would print every line again.
    logger.handlers, logger.propagate = [logging.StreamHandler(_CurrentStderr())], False
    logger.setLevel(logging.INFO)


class _CurrentStderr:
    """Progress bars replace `sys.stderr` while they show, to keep log lines above them."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)


@contextmanager
def progress_bars() -> Iterator[Observer]:
    """A bar for each stage on a terminal; in a log file, a line for each quarter."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn())
    clock = bars.TimeRemainingColumn(elapsed_when_finished=True)
    display = bars.Progress(*columns, clock, console=console, redirect_stdout=False)
    tasks: dict[str, bars.TaskID] = {}
    quarters: dict[str, int] = {}

    def draw(progress: Progress) -> None:
        if progress.stage not in tasks:
            tasks[progress.stage] = display.add_task(progress.stage)
        display.update(tasks[progress.stage], completed=progress.done, total=progress.total)

    def log(progress: Progress) -> None:
        quarter = 4 * progress.done // progress.total
        if quarters.get(progress.stage) != quarter:
            quarters[progress.stage] = quarter
            print(f"{progress.stage}: {progress.done:,}/{progress.total:,}", file=sys.stderr)

    if console.is_terminal:
        with display:
            yield draw
    else:
        yield log
