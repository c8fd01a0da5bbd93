"""Let concurrent callers share the batches of one model, with no wait when there is only one."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np

from radseek.vectors import Vectors


class Batcher[Item]:
    """Whichever thread gets the model encodes for all that are waiting."""

    def __init__(self, encode: Callable[[Sequence[Item]], Vectors], limit: int) -> None:
        self._encode, self._limit = encode, limit
        self._waiting: deque[tuple[Sequence[Item], Future[Vectors]]] = deque()
        self._turn = threading.Condition()
        self._busy = False

    def __call__(self, items: Sequence[Item]) -> Vectors:
        answer: Future[Vectors] = Future()
        self._waiting.append((items, answer))
        while True:
            with self._turn:
                self._turn.wait_for(lambda: answer.done() or not self._busy)
                if answer.done():
                    return answer.result()
                self._busy = True
            try:
                self._encode_waiting()
            finally:
                with self._turn:
                    self._busy = False
                    self._turn.notify_all()

    def _encode_waiting(self) -> None:
        requests, batch = [], list[Item]()
        while self._waiting and len(batch) < self._limit:
            requests.append(self._waiting.popleft())
            batch += requests[-1][0]
        try:
            parts = np.split(self._encode(batch), np.cumsum([len(items) for items, _ in requests])[:-1])
        except BaseException as error:
            for _, answer in requests:
                answer.set_exception(error)
        else:
            for (_, answer), part in zip(requests, parts, strict=True):
                answer.set_result(part)
