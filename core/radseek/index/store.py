"""The items of an index, in SQLite: keyed by content, and never changed in place."""

import json
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from radseek.corpus.study import Notes
from radseek.deletions import Deletions
from radseek.digest import digest
from radseek.errors import RadseekError
from radseek.facts import NOTHING, Facts
from radseek.index.reading import Reading
from radseek.vectors import Vectors

# The journal is SQLite's default, not a write-ahead log, which a read-only mount could not open.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pictures (key TEXT UNIQUE, thumbnail BLOB);
CREATE TABLE IF NOT EXISTS reports (key TEXT UNIQUE, text TEXT);
CREATE TABLE IF NOT EXISTS vectors (model TEXT, key TEXT, vector BLOB, UNIQUE (model, key));
CREATE TABLE IF NOT EXISTS readings (
    model TEXT, key TEXT, body TEXT, abnormal INTEGER,
    impressions BLOB, sentences BLOB, terms BLOB, findings BLOB, vectors BLOB, UNIQUE (model, key));
CREATE TABLE IF NOT EXISTS studies (item INTEGER PRIMARY KEY, key TEXT UNIQUE, study_id TEXT, record TEXT);
CREATE INDEX IF NOT EXISTS studies_by_id ON studies (study_id);
CREATE TABLE IF NOT EXISTS marks (mark TEXT, item INTEGER, PRIMARY KEY (mark, item)) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS marking AFTER INSERT ON studies BEGIN
    INSERT INTO marks SELECT value, new.item FROM json_each(new.record, '$.marks');
END;
CREATE TABLE IF NOT EXISTS files (model TEXT, key TEXT, version TEXT, pictures TEXT, UNIQUE (model, key));
CREATE TABLE IF NOT EXISTS notes (item INTEGER UNIQUE, key TEXT, data BLOB);
CREATE INDEX IF NOT EXISTS notes_by_key ON notes (key);
"""
_AMONG = "IN (SELECT value FROM json_each(?))"
READING = "body, abnormal, impressions, sentences, terms, findings, vectors"
NO_NOTES = "item = NULL, key = NULL, data = NULL"
WRITER_CACHE_KB = 2**18
_REMEDIES = {
    sqlite3.SQLITE_CORRUPT: " Restore it, or index into a new folder.",
    sqlite3.SQLITE_NOTADB: " Restore it, or index into a new folder.",
    sqlite3.SQLITE_FULL: " Make room, and run again.",
    sqlite3.SQLITE_READONLY_ROLLBACK: " An indexer was killed as it wrote. Run it again.",
}


class ClearedError(RadseekError):
    """An item has left the store, so the generation that lists it is no longer kept."""

    def __init__(self) -> None:
        super().__init__("The index's store lacks a part of this generation. Rebuild the index.")


class StudyRecord(BaseModel, frozen=True):
    """One version of a study, as the keys of its parts."""

    study_id: str
    patient_id: str
    pictures: tuple[str, ...]
    report: str | None  # the key of the whole text
    body: str | None  # the key of the text that the tower reads, and of its vector
    marks: tuple[str, ...]  # of `Study.marks`, those that no other study has
    abnormal: bool = False
    facts: Facts = NOTHING


class Store:
    """One connection, which threads take in turn."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._explained():
            # "rw" falls back to reading where the file is protected, and can undo a killed writer's transaction.
            address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
            self._database = sqlite3.connect(address, uri=True, timeout=60, check_same_thread=False)
            self._database.execute("PRAGMA secure_delete = ON")
            if create:
                self._database.executescript(_SCHEMA)
                # Keys are random, so a batch touches pages all over. Spilling them would lock the readers out.
                self._database.execute(f"PRAGMA cache_size = -{WRITER_CACHE_KB}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def studies(self, items: Sequence[int]) -> list[StudyRecord]:
        """In their order."""
        rows = self.select(f"SELECT item, record FROM studies WHERE key NOT NULL AND item {_AMONG}", as_list(items))
        found = all_of(items, dict(rows))
        return [StudyRecord.model_validate_json(found[item]) for item in items]

    def readings(self, model: str, keys: Iterable[str]) -> dict[str, Reading]:
        """Of those reports that this model has read."""
        query = f"SELECT key, {READING} FROM readings WHERE model = ? AND key {_AMONG}"
        return {key: Reading.from_row(row) for key, *row in self.select(query, model, as_list(keys))}

    def bodies(self, model: str, keys: Iterable[str]) -> dict[str, tuple[str, bool]]:
        """Of the same, only the key of each body, and whether it is abnormal."""
        query = f"SELECT key, body, abnormal FROM readings WHERE model = ? AND key {_AMONG}"
        return {key: (body, bool(abnormal)) for key, body, abnormal in self.select(query, model, as_list(keys))}

    def terms(self, model: str, keys: Iterable[str]) -> dict[str, bytes]:
        return dict(
            self.select(f"SELECT key, terms FROM readings WHERE model = ? AND key {_AMONG}", model, as_list(keys))
        )

    def items(self) -> list[int]:
        return [item for (item,) in self.select("SELECT item FROM studies WHERE key NOT NULL")]

    def versions(self, study_ids: Iterable[str]) -> list[int]:
        """The items, of any generation, that have one of these ids."""
        return [
            item for (item,) in self.select(f"SELECT item FROM studies WHERE study_id {_AMONG}", as_list(study_ids))
        ]

    def deleted(self, deletions: Deletions) -> list[int]:
        """The items that are still to be erased."""
        query = """SELECT mark, item FROM json_each(?) AS identity CROSS JOIN marks JOIN studies USING (item)
            WHERE mark > identity.value AND mark < identity.value || ';' AND studies.key NOT NULL"""
        marks = deletions.marks()
        marked = (item for mark, item in self.select(query, as_list(marks.identities())) if marks.agreeing(mark))
        return sorted({*self.versions(deletions.studies), *marked})

    def reports(self, keys: Collection[str]) -> dict[str, str]:
        return all_of(keys, dict(self.select(f"SELECT key, text FROM reports WHERE key {_AMONG}", as_list(keys))))

    def thumbnail(self, key: str) -> bytes:
        return bytes(all_of([key], dict(self.select("SELECT key, thumbnail FROM pictures WHERE key = ?", key)))[key])

    def vectors(self, model: str, keys: Iterable[str]) -> dict[str, Vectors]:
        """Those that it has."""
        query = f"SELECT key, vector FROM vectors WHERE model = ? AND key {_AMONG}"
        return {key: np.frombuffer(data, "<f4") for key, data in self.select(query, model, as_list(keys))}

    def files(self, model: str, versions: Mapping[str, str]) -> dict[str, list[str]]:
        """The pictures of the files that this model has encoded in these versions."""
        query = f"SELECT key, version, pictures FROM files WHERE model = ? AND key {_AMONG}"
        rows = self.select(query, model, as_list(versions))
        return {key: json.loads(pictures) for key, version, pictures in rows if version == versions[key]}

    def notes(self, key: str) -> bytes | None:
        rows = self.select("SELECT data FROM notes WHERE key = ? ORDER BY rowid DESC LIMIT 1", key)
        return bytes(rows[0][0]) if rows else None

    def add_notes(self, notes: Mapping[int, Notes]) -> None:
        """By item."""
        rows = [(item, *each) for item, each in notes.items()]
        self.write(f"UPDATE notes SET {NO_NOTES} WHERE item = ? AND (key, data) != (?, ?)", rows)
        self.write("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", rows)

    def add_vectors(self, model: str, vectors: Mapping[str, Vectors]) -> None:
        rows = [(model, key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        self.write("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)

    def add_pictures(self, thumbnails: Mapping[str, bytes]) -> None:
        self.write("INSERT OR IGNORE INTO pictures VALUES (?, ?)", thumbnails.items())

    def add_reports(self, texts: Mapping[str, str]) -> None:
        self.write("INSERT OR IGNORE INTO reports VALUES (?, ?)", texts.items())

    def add_readings(self, model: str, readings: Mapping[str, Reading]) -> None:
        """Record reports as done. Add their texts and their bodies' vectors first."""
        rows = [(model, key, *reading.as_row()) for key, reading in readings.items()]
        self.write(f"INSERT OR IGNORE INTO readings VALUES ({', '.join('?' * 9)})", rows)

    def add_files(self, model: str, versions: Mapping[str, str], pictures: Mapping[str, list[str]]) -> None:
        """Record files as done. Add their pictures and vectors first."""
        rows = [(model, key, versions[key], as_list(keys)) for key, keys in pictures.items()]
        self.write("REPLACE INTO files VALUES (?, ?, ?, ?)", rows)

    def add_studies(self, records: Iterable[StudyRecord]) -> list[int]:
        """The item of each record, new or not."""
        rows = [(digest(text := each.model_dump_json(exclude_defaults=True)), each.study_id, text) for each in records]
        self.write("INSERT OR IGNORE INTO studies (key, study_id, record) VALUES (?, ?, ?)", rows)
        keys = [key for key, _, _ in rows]
        items = dict(self.select(f"SELECT key, item FROM studies WHERE key {_AMONG}", as_list(keys)))
        return [items[key] for key in keys]

    def select(self, query: str, *values: str) -> list[Any]:
        with self._lock, self._explained():
            return self._database.execute(query, values).fetchall()

    def write(self, statement: str, rows: Iterable[Any]) -> None:
        with self._lock, self._explained(), self._database:
            self._database.executemany(statement, rows)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0), "")
            raise RadseekError(f"The index's store {self._path} cannot be used: {error}.{remedy}") from error


def all_of[Key, Value](keys: Iterable[Key], found: dict[Key, Value]) -> dict[Key, Value]:
    if not all(key in found for key in keys):
        raise ClearedError
    return found


def as_list(values: Iterable[str | int]) -> str:
    return json.dumps(list(values))
