"""A Ray worker's part of indexing. Its process keeps the model and the decoders from one task to the next."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from filelock import FileLock

from radseek.durable import staging
from radseek.extras import require
from radseek.images.decoders import Decoders
from radseek.images.source import Source
from radseek.machine import cache_folder, decoder_count
from radseek.model import Model
from radseek.process import leave_no_core_dump
from radseek_indexer.encoder import LocalEncoder, Pictures, Readings


@dataclass(frozen=True)
class Parcel:
    """A model, on its way to the nodes."""

    fingerprint: str
    files: Any = field(compare=False)  # in Ray's object store: the bytes of each, by name


def pictures(parcel: Parcel, processors: int, files: Sequence[Source]) -> Pictures:
    [made] = _encoder(parcel, processors).pictures_with(_lasting_decoders(), files, lambda keys: ())
    return made


def readings(parcel: Parcel, processors: int, texts: Sequence[str]) -> Readings:
    [made] = _encoder(parcel, processors).readings([texts])
    return made


def decoders() -> Decoders:
    return Decoders(decoder_count())


_lasting_decoders = cache(decoders)


@lru_cache(1)
def _encoder(parcel: Parcel, processors: int) -> LocalEncoder:
    os.environ["RADSEEK_PROCESSORS"] = str(processors)
    leave_no_core_dump()
    folder = cache_folder() / "models" / parcel.fingerprint
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with staging(folder) as draft:
                for name, data in require("ray", "ray").get(parcel.files).items():
                    (draft / name).parent.mkdir(exist_ok=True)
                    (draft / name).write_bytes(data)
    return LocalEncoder(Model(folder))
