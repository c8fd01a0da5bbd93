"""Run the service."""

import gc
import logging
import socket
import ssl
import sys
from collections.abc import Callable
from pathlib import Path

import uvicorn

from radseek.errors import InputError
from radseek.images.decoders import Decoders
from radseek.machine import decoder_count
from radseek.process import allow_many_files, keep_freed_memory, prepare_memory
from radseek.searcher import Searcher
from radseek_service import metrics
from radseek_service.app import create_app
from radseek_service.auth import is_loopback
from radseek_service.keys import Keys
from radseek_service.logs import log_as_json
from radseek_service.protocol import LimitedProtocol
from radseek_service.settings import Settings

log = logging.getLogger("radseek.service")


def reserve(host: str, port: int, settings: Settings) -> socket.socket:
    """Take the address without listening yet, so that a refusal comes before any long work."""
    if not Keys(settings).guard_searches and not is_loopback(host):
        raise InputError(f"Listening on {host} would show patient data to the network. Set RADSEEK_API_KEY first.")
    _check_tls(settings)
    reserved = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
    try:
        reserved.bind((host, port))
    except (OSError, OverflowError) as error:
        reserved.close()
        raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another --host or --port.") from error
    return reserved


def serve(index: Path, address: socket.socket, settings: Settings, ready: Callable[[str], None] | None = None) -> None:
    """Answer until SIGINT or SIGTERM. `ready` is told the URL once queries can be sent."""
    keep_freed_memory()
    allow_many_files()
    log_as_json()
    gc.freeze()  # a full collection would otherwise walk all that was imported, while a query waits
    with (
        address,
        Decoders(decoder_count(), settings.timeout_seconds) as decoders,
        Searcher(index, decoders) as searcher,
    ):
        searcher.warm_up()
        prepare_memory()
        metrics.registry.register(metrics.Served(searcher.info, decoders))
        config = uvicorn.Config(
            create_app(searcher, settings),
            http=LimitedProtocol,
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,  # URLs hold study ids
            server_header=False,
            timeout_graceful_shutdown=settings.timeout_seconds,
            ssl_certfile=settings.tls_cert_file,
            ssl_keyfile=settings.tls_key_file,
        )
        address.listen(config.backlog)
        host, port = address.getsockname()[:2]
        url = f"{'https' if config.is_ssl else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        info = searcher.info()
        log.info("Towers on %s; FAISS on %s.", info.runtime, info.search_device)
        log.info("Serving %s studies at %s (generation %s).", f"{info.studies:,}", url, info.generation)
        if ready:
            ready(url)
        uvicorn.Server(config).run([address])


def _check_tls(settings: Settings) -> None:
    try:
        if settings.tls_cert_file or settings.tls_key_file:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.tls_cert_file or "", settings.tls_key_file, password="")
    except OSError as error:
        raise InputError(
            "RADSEEK_TLS_CERT_FILE and RADSEEK_TLS_KEY_FILE must name a certificate and its unencrypted key, in PEM."
        ) from error
