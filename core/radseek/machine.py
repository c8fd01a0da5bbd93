"""What this machine offers."""

import ctypes
import math
import os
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
