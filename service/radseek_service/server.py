"""Run the service."""

import logging
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import uvicorn

from radseek.errors import InputError
from radseek.images.decoders import Decoders
from radseek.machine import keep_freed_memory, processors
from radseek.searcher import Searcher
from radseek_service.app import create_app
from radseek_service.auth import is_loopback
from radseek_service.settings import Settings

log = logging.getLogger("radseek.service")
_GRACE_SECONDS = 8  # Docker kills after ten


def reserve(host: str, port: int, settings: Settings) -> socket.socket:
    """Take the address without listening yet, so that a refusal comes before any long work."""
    if settings.api_key is None and not is_loopback(host):
        raise InputError(f"Listening on {host} would show patient data to the network. Set RADSEEK_API_KEY first.")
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
    with address, Decoders(processors()) as decoders, Searcher(index, decoders) as searcher:
        searcher.warm_up()
        # The access log is off, since URLs hold study ids.
        config = uvicorn.Config(
            create_app(searcher, settings),
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        address.listen(config.backlog)
        host, port = address.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        info = searcher.info()
        log.info("Towers on %s; FAISS on %s.", info.runtime, info.search_device)
        log.info("Serving %s studies at %s (generation %s).", f"{info.studies:,}", url, info.generation)
        if ready:
            ready(url)
        uvicorn.Server(config).run([address])
