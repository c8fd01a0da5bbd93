import socket
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from io import BytesIO

import psutil
import pytest
from pydicom import dcmread

from helpers import LONG, as_bytes, bearer, decoders_of, metric, refusal, serving, until
from radseek import Client, UnavailableError
from radseek_cli.sample import QUERY_IMAGE

IMAGE, TEXT = "/v1/search/image-to-text", "/v1/search/text-to-image"
SMALL = {"RADSEEK_MAX_QUEUE": "12", "RADSEEK_UPLOAD_MEMORY_MB": "1", "RADSEEK_API_KEY": "key"}


@pytest.fixture(scope="module")
def compressed(sample):
    dataset = dcmread(BytesIO((sample / QUERY_IMAGE).read_bytes()))
    dataset.compress("1.2.840.10008.1.2.5")
    return as_bytes(dataset)


@pytest.fixture(scope="module")
def http(index, tmp_path_factory):
    with serving("serve", index, RADSEEK_AUDIT_LOG=str(tmp_path_factory.mktemp("log") / "audit"), **SMALL) as client:
        client.headers.update(bearer("key"))
        yield client


def begin(http, length, body=b"", key="key"):
    """An upload that has sent its headers and this much."""
    connection = socket.create_connection((http.base_url.host, http.base_url.port), 60)
    head = (
        f"POST {IMAGE} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}\r\n\r\n"
    )
    connection.sendall(head.encode() + body)
    return connection


def under_way(http):
    return metric(http, 'radseek_queue_requests{queue="images"}')


def test_a_wrong_key_or_length_is_refused_before_the_body_comes(http):
    with begin(http, 10**6, key="wrong") as unknown, begin(http, 10**12) as huge:
        assert (unknown.recv(12), huge.recv(12)) == (b"HTTP/1.1 401", b"HTTP/1.1 413")


def test_headers_have_a_limit(http):
    assert "limit" in http.get("/healthz", headers={"Filler": "x" * 70_000}).text
    with socket.create_connection((http.base_url.host, http.base_url.port), 60) as chunked:
        chunked.sendall(f"POST {IMAGE} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n".encode())
        with pytest.raises(ConnectionError):
            chunked.sendall(b"Trailer: " + b"x" * 10**8)
    for _ in range(3):  # it is not the sum over a connection
        assert http.get("/healthz", headers={"Filler": "x" * 40_000}).status_code == 200


@pytest.mark.parametrize(("uploads", "length", "cause"), [(12, 10, "12 requests"), (1, 2**21, "memory")])
def test_a_full_queue_says_when_to_return_and_leaves_the_rest_answering(http, compressed, uploads, length, cause):
    with ExitStack() as stalled:
        for _ in range(uploads):
            stalled.enter_context(begin(http, length))
        until(lambda: under_way(http) == uploads)
        refused = http.post(IMAGE, content=compressed)
        assert (refused.status_code, refused.headers["retry-after"], cause in refusal(refused)[1]) == (429, "1", True)
        with pytest.raises(UnavailableError):
            Client(str(http.base_url), "key").by_image(compressed)
        assert http.post(TEXT, json={"text": "nodule"}).status_code == http.get("/readyz").status_code == 200
    until(lambda: not under_way(http))
    assert (http.post(IMAGE, content=compressed).status_code, metric(http, "radseek_upload_bytes")) == (200, 0)


def test_work_for_a_client_that_has_gone_is_dropped(http, compressed):
    encoded = 'radseek_stage_seconds_count{stage="encode image"}'
    before, workers = metric(http, encoded), decoders_of(http.process)
    try:
        for worker in workers:
            worker.suspend()
        with ExitStack() as leaving:
            for _ in range(10):
                leaving.enter_context(begin(http, len(compressed), compressed))
            until(lambda: under_way(http) == 10)
        until(lambda: not metric(http, "radseek_queue_waiting"))
    finally:
        for worker in workers:
            worker.resume()
    until(lambda: not under_way(http))
    assert metric(http, encoded) == before


def test_a_stalled_body_is_given_up_and_sigterm_finishes_what_is_in_flight(index, compressed, tmp_path):
    with serving("serve", index, RADSEEK_TIMEOUT_SECONDS="4", RADSEEK_AUDIT_LOG=str(tmp_path / "audit")) as http:
        with begin(http, 10) as stalled:
            assert stalled.recv(12) == b"HTTP/1.1 408"
        http.post(IMAGE, content=compressed).raise_for_status()
        with begin(http, len(compressed), compressed[:100]) as upload:
            until(lambda: under_way(http))
            http.process.terminate()
            until(
                lambda: not any(each.status == "LISTEN" for each in psutil.Process(http.process.pid).net_connections())
            )
            upload.sendall(compressed[100:])
            assert upload.recv(12) == b"HTTP/1.1 200"
        http.process.wait(30)


def test_64_clients_get_answers_or_honest_refusals_and_nothing_leaks(http, sample, compressed):
    """The long run is the one that can show a slow leak."""
    dicom, thumbnail = (sample / QUERY_IMAGE).read_bytes(), http.get("/v1/studies/0001").json()["images"][0]
    requests = [("POST", IMAGE, dicom), ("POST", IMAGE, compressed), ("POST", TEXT, b"Left pleural effusion.")]
    requests += [("GET", thumbnail["thumbnail_url"], None)]
    service, seconds = psutil.Process(http.process.pid), 600 if LONG else 4
    files, end = service.num_fds(), time.monotonic() + seconds

    def ask(number):
        statuses = Counter()
        while time.monotonic() < end:
            connection = HTTPConnection(http.base_url.host, http.base_url.port, timeout=120)
            connection.request(*requests[number % 4], bearer("key") | {"Content-Type": "text/plain"})
            with connection.getresponse() as response:
                statuses[response.status, response.getheader("retry-after")] += bool(response.read())
            connection.close()
            time.sleep(0 if response.status == 200 else 0.1)
        return statuses

    with ThreadPoolExecutor(64) as threads:
        clients, memory = threads.map(ask, range(64)), []
        while time.monotonic() < end:
            assert http.get("/healthz").status_code == http.get("/readyz").status_code == 200
            memory.append(sum(each.memory_info().rss for each in (service, *service.children())) / 2**20)
            time.sleep(seconds / 100)
    statuses, quarter = sum(clients, Counter()), -(-len(memory) // 4)
    early, late = statistics.median(memory[quarter : 2 * quarter] or memory), statistics.median(memory[-quarter:])
    print(f"{dict(statuses)}; {early:.0f} MB in the second quarter, {late:.0f} MB in the last")
    assert set(statuses) - {(503, "1")} == {(200, None), (429, "1")}
    assert late < early * (1.05 if LONG else 1.5)
    until(lambda: service.num_fds() <= files + 2)
