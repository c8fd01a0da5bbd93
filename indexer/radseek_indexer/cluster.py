"""Spread decoding and encoding over a Ray cluster. Only this process writes to the index."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import batched
from queue import Queue
from typing import Any

from radseek.errors import RadseekError, UnavailableError
from radseek.extras import require
from radseek.images.source import Source
from radseek.model import Model
from radseek.parallel import in_threads
from radseek_indexer import worker
from radseek_indexer.encoder import FILES_TOGETHER, Known, LocalEncoder, Pictures, Readings

log = logging.getLogger("radseek.indexer")
_PROCESSORS_FOR_A_TASK, _RETRIES, _CHECK_SECONDS = 8, 5, 2


class Cluster:
    """An `Encoder`. Its tasks keep no state, so Ray runs one again, on any node, when its worker or node is lost."""

    def __init__(self, address: str, model: Model) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        self._ray, self._model = require("ray", "ray"), model
        try:
            self._ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise UnavailableError(f"No Ray cluster can be joined at {address}: {error}") from error
        self._shares = self._offered()
        if not self._shares:
            raise UnavailableError(f"The Ray cluster at {address} offers no processor. Start a node first.")
        self._idle = Queue[tuple[int, int]]()
        for share in self._shares:
            self._idle.put(share)
        files = {name: (model.folder / name).read_bytes() for name in model.files}
        self._parcel = worker.Parcel(model.fingerprint, self._ray.put(files))

    def __str__(self) -> str:
        processors, gpus = map(sum, zip(*self._shares, strict=True))
        return f"a Ray cluster of {processors:,} processors and {gpus:,} GPUs"

    def pictures(self, files: Sequence[Source], known: Known) -> Iterator[Pictures]:
        """A file that a node cannot use is tried here too, since that node may merely lack the share."""
        with ExitStack() as stack:
            decoders, warned = None, False
            for made in self._map(worker.pictures, batched(files, FILES_TOGETHER)):
                failed, made.unusable = made.unusable, {}
                yield made
                if failed:
                    decoders = decoders or stack.enter_context(worker.decoders())
                    for again in LocalEncoder(self._model).pictures_with(decoders, list(failed), known):
                        if again.files and not warned:
                            log.warning("A node cannot read some files, so they are encoded here, which is slower.")
                        warned |= bool(again.files)
                        yield again

    def readings(self, batches: Iterable[Sequence[str]]) -> Iterator[Readings]:
        return self._map(worker.readings, batches, Readings({}, {}, {}))

    def _offered(self) -> list[tuple[int, int]]:
        return [share for node in self._ray.nodes() if node["Alive"] for share in shares(node["Resources"])]

    def _map[Result](
        self, work: Callable[..., Result], batches: Iterable[Sequence[object]], of_nothing: Result | None = None
    ) -> Iterator[Result]:
        # By default, a task that has had a GPU ends its process, and with it the loaded towers.
        run = partial(self._run, self._ray.remote(max_calls=0, max_retries=_RETRIES)(work), of_nothing)
        return in_threads(run, batches, len(self._shares), 4 * len(self._shares))

    def _run(self, task: Any, of_nothing: Any, batch: Sequence[object]) -> Any:
        if not batch:
            return of_nothing
        processors, gpus = share = self._idle.get()
        try:
            sent = task.options(num_cpus=processors, num_gpus=gpus).remote(self._parcel, processors, batch)
            while not self._ray.wait([sent], timeout=_CHECK_SECONDS)[0]:
                # Ray would wait for ever for a node that is large enough.
                if not any(there[0] >= processors and there[1] >= gpus for there in self._offered()):
                    raise UnavailableError("The Ray cluster has lost its largest nodes. Run again: nothing is lost.")
                if not threading.main_thread().is_alive():
                    raise UnavailableError("The run has been stopped.")
            return self._ray.get(sent)
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, RadseekError):
                raise UnavailableError(f"On a Ray node: {cause}") from None
            raise UnavailableError(
                f"The Ray cluster failed ({type(cause or error).__name__}). Check that every node has this version of "
                "Radseek and memory to spare, and run again: what has been encoded is kept."
            ) from error
        finally:
            self._idle.put(share)


def shares(resources: dict[str, float]) -> list[tuple[int, int]]:
    """The processors and GPUs of each task that a node runs at once: one for each GPU, or for each few processors."""
    processors, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    tasks = min(processors, gpus or -(-processors // _PROCESSORS_FOR_A_TASK))
    return [(processors // tasks, min(gpus, 1)) for _ in range(tasks)]
