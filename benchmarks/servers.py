"""Start servers on loopback, and time requests to them."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from statistics import median
from typing import NamedTuple

import httpx
import psutil

from benchmarks.bench import show

CLIENTS = 8


class Request(NamedTuple):
    """Built beforehand, so that the client takes little of the processors."""

    path: str
    body: bytes | None = None
    kind: str = "application/json"


def upload(*files: bytes, route: str = "image-to-text") -> Request:
    built = httpx.Request("POST", "/", files=[("file", each) for each in files])
    return Request(f"/v1/search/{route}", built.read(), built.headers["content-type"])


def words(text: object, route: str = "text-to-image", **options: object) -> Request:
    return Request(f"/v1/search/{route}", json.dumps({"text": text, **options}).encode())


@dataclass
class Server:
    port: int
    process: subprocess.Popen[bytes]
    ready_in: float = 0

    def ask(self, request: Request) -> bytes:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            connection.request(
                "POST" if request.body else "GET", request.path, request.body, {"Content-Type": request.kind}
            )
            body = (response := connection.getresponse()).read()
        if response.status != 200:
            raise SystemExit(f"{request.path} answered {response.status}: {body[:300]!r}")
        return body

    def milliseconds(self, request: Request) -> float:
        time.sleep(0.05)  # until the other server's threads have stopped spinning
        began = time.perf_counter()
        self.ask(request)
        return 1000 * (time.perf_counter() - began)

    def rate(self, requests: Sequence[Request], clients: int = CLIENTS) -> float:
        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as crowd:
            list(crowd.map(self.ask, requests))
        return len(requests) / (time.perf_counter() - began)

    def gigabytes(self) -> float:
        """Resident, with its children and with the mapped files that it has touched."""
        process = psutil.Process(self.process.pid)
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e9


@contextmanager
def serving(*command: object, ready: str = "/readyz") -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RADSEEK_API_KEY")}
    with tempfile.TemporaryFile() as log:
        arguments, began = [*map(str, command), "--port", str(port)], time.perf_counter()
        server = Server(
            port, subprocess.Popen(arguments, stdout=log, stderr=log, env=environment | {"DO_NOT_TRACK": "1"})
        )
        try:
            while not server.ready_in:
                time.sleep(0.05)
                if server.process.poll() is not None:
                    log.seek(0)
                    raise SystemExit(f"{arguments} did not start: {log.read()[-2000:].decode(errors='replace')}")
                with suppress(OSError):
                    server.ask(Request(ready))
                    server.ready_in = time.perf_counter() - began
            yield server
        finally:
            server.process.terminate()
            server.process.wait()


def medians(*sides: tuple[Server, Sequence[Request]]) -> list[float]:
    """The servers take turns. The first two requests only warm them up."""
    turns = zip(*(requests for _, requests in sides), strict=True)
    times = [[server.milliseconds(each) for (server, _), each in zip(sides, turn, strict=True)] for turn in turns]
    return [median(column[2:]) for column in zip(*times, strict=True)]


def race(work: str, *sides: tuple[Server, Sequence[Request]]) -> None:
    """A third of the requests are sent one by one, and the rest by a crowd. None is sent twice."""
    alone = len(sides[0][1]) // 3
    show(f"{work}: one client", *medians(*((server, requests[:alone]) for server, requests in sides)), "ms")
    show(f"{work}: {CLIENTS} clients", *(server.rate(requests[alone:]) for server, requests in sides), "/s")
