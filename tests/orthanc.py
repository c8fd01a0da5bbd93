"""A real Orthanc, behind a relay that records requests and can misbehave."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from helpers import free_port, until

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
USER, PASSWORD = "radseek", "open sesame 42"


@contextmanager
def orthanc(folder, **settings):
    """Yields a client of its own REST API."""
    if not shutil.which("Orthanc") or not PLUGIN.exists():
        pytest.skip("Orthanc and its DICOMweb plug-in are not installed")
    settings |= {
        "StorageDirectory": str(folder / "orthanc"),
        "HttpPort": free_port(),
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": {USER: PASSWORD},
        "SyncStorageArea": False,
        "TcpNoDelay": True,
        "Plugins": [str(PLUGIN)],
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    server = subprocess.Popen(["Orthanc", folder / "orthanc.json"], stderr=subprocess.DEVNULL)

    def answers():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return http.get("/system").is_success

    try:
        url = f"http://127.0.0.1:{settings['HttpPort']}"
        with httpx.Client(base_url=url, auth=(USER, PASSWORD), trust_env=False, timeout=60) as http:
            until(answers)
            yield http
    finally:
        server.kill()
        server.wait()


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        relay = self.server
        with relay.lock:
            relay.seen.append(self.path)
            relay.times.append(time.monotonic())
            relay.busy += 1
            relay.busiest = max(relay.busiest, relay.busy)
        answer = relay.answer(self) or self.forward(self.path)
        with relay.lock:
            relay.busy -= 1
        with suppress(ConnectionError):
            self.send_response(answer.status_code)
            for name in ("Content-Type", "Content-Length", "Retry-After", "Location"):
                if name in answer.headers:
                    self.send_header(name, answer.headers[name])
            self.end_headers()
            self.wfile.write(answer.content)

    def forward(self, path):
        headers = {name: self.headers[name] for name in ("Accept", "Authorization") if name in self.headers}
        return self.server.http.get(path, headers=headers | {"Accept-Encoding": "identity"})

    def log_message(self, *words):
        pass


@contextmanager
def relayed(pacs):
    """Its `answer` may be set to a function of the request, which gives a response, or None for Orthanc's."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as relay, httpx.Client(trust_env=False, timeout=60) as http:
        http.base_url, relay.http, relay.url = pacs.base_url, http, f"http://127.0.0.1:{relay.server_port}/dicom-web"
        relay.lock, relay.seen, relay.times, relay.answer = threading.Lock(), [], [], lambda request: None
        relay.busy = relay.busiest = 0
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
