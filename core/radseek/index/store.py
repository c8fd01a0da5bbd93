"""The items of an index, in SQLite: keyed by content, and never changed in place."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from radseek.digest import digest
from radseek.errors import RadseekError
from radseek.vectors import Vectors

# The journal is SQLite's default, not a write-ahead log, which a read-only mount could not open.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pictures (key TEXT PRIMARY KEY, thumbnail BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS reports (key TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS vectors (
    model TEXT, key TEXT, vector BLOB NOT NULL, PRIMARY KEY (model, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS files (
    model TEXT, key TEXT, pictures TEXT NOT NULL, PRIMARY KEY (model, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS studies (
    item INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, study_id TEXT NOT NULL, record TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS studies_by_id ON studies (study_id);
"""
_AMONG = "IN (SELECT value FROM json_each(?))"


class StudyRecord(BaseModel, frozen=True):
    """One version of a study, as the keys of its parts."""

    study_id: str
    patient_id: str
    pictures: tuple[str, ...]
    report: str | None  # the key of the whole text
    body: str | None  # the key of the text that the tower reads, and of its vector


class Store:
    """One connection, which threads take in turn."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._explained():
            # "rw" falls back to reading where the file is protected, and can undo a killed writer's transaction.
            address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
            self._database = sqlite3.connect(address, uri=True, timeout=60, check_same_thread=False)
            if create:
                self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def studies(self, items: Iterable[int]) -> dict[int, StudyRecord]:
        rows = self._select(f"SELECT item, record FROM studies WHERE item {_AMONG}", json.dumps(list(items)))
        return {item: StudyRecord.model_validate_json(record) for item, record in rows}

    def versions(self, study_id: str) -> list[int]:
        """The items that hold this study, in any generation."""
        return [item for (item,) in self._select("SELECT item FROM studies WHERE study_id = ?", study_id)]

    def reports(self, keys: Iterable[str]) -> dict[str, str]:
        return dict(self._select(f"SELECT key, text FROM reports WHERE key {_AMONG}", json.dumps(list(keys))))

    def thumbnail(self, key: str) -> bytes:
        return bytes(self._select("SELECT thumbnail FROM pictures WHERE key = ?", key)[0][0])

    def vectors(self, model: str, keys: Iterable[str]) -> dict[str, Vectors]:
        query = f"SELECT key, vector FROM vectors WHERE model = ? AND key {_AMONG}"
        return {key: np.frombuffer(data, "<f4") for key, data in self._select(query, model, json.dumps(list(keys)))}

    def files(self, model: str, keys: Iterable[str]) -> dict[str, list[str]]:
        """The pictures of those file versions that this model has encoded."""
        query = f"SELECT key, pictures FROM files WHERE model = ? AND key {_AMONG}"
        return {key: pictures.split() for key, pictures in self._select(query, model, json.dumps(list(keys)))}

    def add_vectors(self, model: str, vectors: Mapping[str, Vectors]) -> None:
        self._insert("vectors", [(model, key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()])

    def add_pictures(self, thumbnails: Mapping[str, bytes]) -> None:
        self._insert("pictures", list(thumbnails.items()))

    def add_reports(self, texts: Mapping[str, str]) -> None:
        self._insert("reports", list(texts.items()))

    def add_files(self, model: str, pictures: Mapping[str, list[str]]) -> None:
        """Record files as done. Add their pictures and vectors first."""
        self._insert("files", [(model, key, " ".join(keys)) for key, keys in pictures.items()])

    def add_studies(self, records: Iterable[StudyRecord]) -> list[int]:
        """The item of each record, new or not."""
        rows = [(digest(text := record.model_dump_json()), record.study_id, text) for record in records]
        self._insert("studies (key, study_id, record)", rows)
        keys = [key for key, _, _ in rows]
        items = dict(self._select(f"SELECT key, item FROM studies WHERE key {_AMONG}", json.dumps(keys)))
        return [items[key] for key in keys]

    def _select(self, query: str, *values: str) -> list[Any]:
        with self._lock, self._explained():
            return self._database.execute(query, values).fetchall()

    def _insert(self, table: str, rows: list[Any]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            with self._lock, self._explained(), self._database:
                self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", rows)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            damaged = getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            remedy = " Restore it, or index into a new folder." if damaged else ""
            raise RadseekError(f"The index's store {self._path} cannot be used: {error}.{remedy}") from error
