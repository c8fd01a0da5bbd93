"""What this machine offers."""

import ctypes
import os
import platform
from functools import cache
from pathlib import Path

import platformdirs


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
