import os
import sys
import time

import psutil
import pytest

from helpers import decoders_of
from radseek.errors import InputError, TooLargeError
from radseek.images.decoders import MAX_MEMORY, Decoders
from radseek.images.source import MemoryFile


def misbehave(source, framing):
    data = source.read()
    if data == b"crash":
        os._exit(9)
    if data == b"hang":
        time.sleep(60)
    if data == b"swell":
        bytearray(2 * MAX_MEMORY)
    return data, "torch" in sys.modules


def test_a_crash_costs_one_file_and_workers_never_import_torch():
    files = [MemoryFile("", data) for data in (b"one", b"crash", b"two")]
    with Decoders(1) as decoders:
        first, crashed, last = decoders.map(misbehave, files, 0)
    assert (first, last) == ((b"one", False), (b"two", False))
    assert "crashed" in str(crashed)


def test_a_hang_costs_one_file():
    with Decoders(1, timeout=2) as decoders:
        with pytest.raises(InputError, match="within 2 seconds"):
            decoders.run(misbehave, MemoryFile("", b"hang"), 0)
        assert decoders.run(misbehave, MemoryFile("", b"next"), 0)[0] == b"next"


def test_nothing_of_one_upload_reaches_the_next():
    with Decoders(1) as decoders:
        for data in (b"a long upload", b"short", b""):
            assert decoders.run(misbehave, MemoryFile("", data), 0)[0] == data


def test_a_worker_that_is_killed_from_outside_costs_nothing():
    others = decoders_of(psutil.Process())
    with Decoders(1) as decoders:
        decoders.run(misbehave, MemoryFile("", b"one"), 0)
        (worker,) = set(decoders_of(psutil.Process())) - set(others)
        worker.kill()
        assert decoders.run(misbehave, MemoryFile("", b"two"), 0)[0] == b"two"


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_worker_has_a_cap_on_its_memory():
    with Decoders(1) as decoders, pytest.raises(TooLargeError, match="limit"):
        decoders.run(misbehave, MemoryFile("", b"swell"), 0)
