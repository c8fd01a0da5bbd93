"""What this machine offers."""

import ctypes
import math
import os
import platform
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

_CGROUP = Path("/sys/fs/cgroup")
_BYTES_FOR_A_DECODER = 2**29


def processors() -> int:
    """Those that this process may use; in a container with a quota, as many as that pays for."""
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _limit("cpu.max") or _limit("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    if (given := os.environ.get("RADSEEK_PROCESSORS", "")).isdecimal():
        present = max(1, min(present, int(given)))
    return min(present, math.ceil(quota[0] / quota[1])) if quota else present


def memory_limit() -> int:
    """A container's, in bytes."""
    return (_limit("memory.max") or _limit("memory/memory.limit_in_bytes") or [sys.maxsize])[0]


def decoder_count() -> int:
    """One for each processor, as far as half of a container's memory allows."""
    return max(1, min(processors(), memory_limit() // 2 // _BYTES_FOR_A_DECODER))


def limit_threads() -> None:
    """OpenMP and BLAS count the host's processors, whatever a container's quota. Call it before importing them."""
    if (count := processors()) < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(count))


def _limit(*names: str) -> list[int]:
    """The numbers in these files of the control group; none where it sets no limit."""
    with suppress(OSError, ValueError):
        if min(numbers := [int(word) for name in names for word in (_CGROUP / name).read_text().split()]) > 0:
            return numbers
    return []


@cache
def has_gpu() -> bool:
    """Asks for NVIDIA's driver first, which spares a machine without one the seconds that torch takes to load."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def cache_folder() -> Path:
    """For compiled towers. It holds no patient data, and can be deleted at any time."""
    return Path(os.environ.get("RADSEEK_CACHE") or platformdirs.user_cache_path("radseek"))


def keep_freed_memory() -> None:
    """Have glibc reuse buffers the size of a radiograph. By default it returns each one to the system, and
    faulting the pages in again adds several milliseconds to a query."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**25)
        libc.mallopt(trim_threshold, 2**27)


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
