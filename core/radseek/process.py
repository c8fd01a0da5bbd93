"""Settings of this process: its threads, memory, files and core dumps."""

import ctypes
import os
import platform
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from radseek.machine import memory_limit, processors


def limit_threads() -> None:
    """OpenMP and BLAS count the host's processors, whatever a container's quota. Call it before importing them."""
    if (count := processors()) < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(count))


def keep_freed_memory() -> None:
    """Have glibc reuse buffers the size of a radiograph. By default it returns each one to the system, and
    faulting the pages in again adds several milliseconds to a query."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**25)
        libc.mallopt(trim_threshold, 2**28)


def prepare_memory() -> None:
    """After `keep_freed_memory`: fault in the pages that the first uploads would wait for."""
    piece = 2**24
    _ = [b"\1" * piece for _ in range(min(12, memory_limit() // 16 // piece))]


def memory_file() -> BinaryIO:
    """On Linux. Through libc, since Python's portable builds have no os.memfd_create."""
    close_on_exec = 1
    if (descriptor := ctypes.CDLL(None, use_errno=True).memfd_create(b"upload", close_on_exec)) < 0:
        raise OSError(error := ctypes.get_errno(), os.strerror(error))
    return os.fdopen(descriptor, "r+b")


def be_expendable() -> None:
    """Where memory runs out, Linux then ends this process rather than the service."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def leave_no_core_dump() -> None:
    """It would put patients' data on the disk. Child processes inherit this."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def limit_memory(more: int) -> None:
    """On Linux, let this process grow by no more than so many bytes."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError):  # a lower limit stays
            used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_DATA, (used + more, used + more))


def allow_many_files() -> None:
    """Each connection is an open file, and a process often starts with room for only 1,024."""
    if sys.platform != "win32":
        import resource

        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, min(most, 2**16)), most))
