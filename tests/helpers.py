import csv
import ctypes
import fcntl
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from radseek.corpus import Corpus, Skipped
from radseek.images.render import render
from radseek.index.folder import IndexFolder
from radseek_cli.sample import TABLE, radiograph
from radseek_indexer.build import build_index

RADSEEK = [sys.executable, "-m", "radseek_cli"]
LONG = bool(os.environ.get("RADSEEK_TEST_LONG"))


def as_bytes(dataset):
    file = BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def sample_rows(sample):
    """With absolute paths, for tables that are written elsewhere."""
    with (sample / TABLE).open(encoding="utf-8", newline="") as file:
        return [row | {"image": str(sample / row["image"])} for row in csv.DictReader(file)]


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def index_rows(rows, model, folder, skipped=None, **options):
    """Write folder/corpus.csv, and index it into folder/index."""
    corpus = Corpus(path=write_table(folder / "corpus.csv", rows))
    return build_index(corpus, model, IndexFolder(folder / "index"), skipped or Skipped(), **options)


def radseek(*arguments, **environment):
    command = [*RADSEEK, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


@contextmanager
def serving(*arguments, verify=True, **environment):
    """Run a command that serves on a free loopback port. Yields a client, with its `.process` and `.said()`."""
    with tempfile.NamedTemporaryFile("a") as log:
        command = [*RADSEEK, *map(str, arguments), "--port", "0"]
        server = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)

        def said():
            return Path(log.name).read_text()

        def address():
            assert server.poll() is None, said()
            return re.search(r"studies at (https?://\S+)", said())

        try:
            with httpx.Client(base_url=until(address)[1], timeout=60, trust_env=False, verify=verify) as client:
                client.said, client.process = said, server
                client.get("/readyz").raise_for_status()
                yield client
        finally:
            server.terminate()
            server.wait(60)
        assert "Traceback" not in said(), said()
        assert '"stack"' not in said(), said()


@contextmanager
def loopback_only():
    """For servers that cannot be told an address: a network with no other, where this user may make one."""
    libc, network, set_flags, up = ctypes.CDLL(None), 0x40000000, 0x8914, 1
    with Path("/proc/thread-self/ns/net").open() as usual:
        if apart := libc.unshare(network) == 0:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))
        try:
            yield
        finally:
            assert not apart or libc.setns(usual.fileno(), network) == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def ending(http, started):
    """The job that a request to rebuild started, once it has ended."""
    assert (started.status_code, started.json()["state"]) == (202, "running")
    return until(lambda: (job := http.get(started.headers["location"]).json())["state"] != "running" and job)


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["detail"]


def metric(http, name):
    """The sum over the samples whose name and labels start so."""
    return sum(float(line.split()[-1]) for line in http.get("/metrics").text.splitlines() if line.startswith(name))


def decoders_of(process):
    return [child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())]


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def zipped(files, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def png(folder):
    """A picture that names no patient."""
    Image.new("L", (2, 2)).save(folder / "blank.png")
    return folder / "blank.png"


def as_png(file, folder):
    """The same picture, without the header that names its patient."""
    Image.fromarray(render(Path(file).read_bytes(), 128)[0].pixels).save(copy := folder / f"{Path(file).stem}.png")
    return copy


def slices(count, name="series"):
    datasets = [
        radiograph(np.full((16, 16), 100 * n, np.uint16) + np.eye(16, dtype=np.uint16), name) for n in range(count)
    ]
    for number, dataset in enumerate(datasets, 1):
        dataset.InstanceNumber, dataset.SOPInstanceUID = number, f"1.2.{number}"
    return list(map(as_bytes, datasets))
