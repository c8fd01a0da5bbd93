"""Erase from the store all that no kept generation needs, so that no byte of it stays."""

from collections.abc import Iterable, Mapping
from itertools import batched

from radseek.index.store import NO_NOTES, READING, WRITER_CACHE_KB, Store, as_list

_LIVE_PARTS = """
INSERT OR IGNORE INTO temp.live
SELECT part.value, ?1 FROM json_each(?2) AS kept JOIN studies ON item = kept.value, json_tree(record) AS part
WHERE part.path = '$.pictures' OR part.fullkey IN ('$.report', '$.body')
"""
_UNUSED = "key NOT NULL AND NOT EXISTS (SELECT 1 FROM temp.live WHERE live.key = old.key"
# Deleting a row makes SQLite move its neighbours between pages, which leaves copies of them that not even
# secure_delete reaches. So patients' data is only ever appended, and emptied where it lies.
# Each table's rows imply those of the next, so this order is safe to interrupt.
_CLEARING = {
    "files": (
        """EXISTS (SELECT 1 FROM json_each(pictures) AS picture
            WHERE NOT EXISTS (SELECT 1 FROM temp.live WHERE live.key = picture.value AND live.model = old.model))""",
        "DELETE FROM files",
    ),
    "readings": (
        f"{_UNUSED} AND live.model = old.model)",
        f"UPDATE readings SET (model, key, {READING}) = ({', '.join(['NULL'] * 9)})",
    ),
    "vectors": (f"{_UNUSED} AND live.model = old.model)", "UPDATE vectors SET model = NULL, key = NULL, vector = NULL"),
    "pictures": (f"{_UNUSED})", "UPDATE pictures SET key = NULL, thumbnail = NULL"),
    "reports": (f"{_UNUSED})", "UPDATE reports SET key = NULL, text = NULL"),
    "notes": ("key NOT NULL AND item NOT IN temp.kept", f"UPDATE notes SET {NO_NOTES}"),
    "studies": (
        "key NOT NULL AND item NOT IN temp.kept",
        "UPDATE studies SET key = NULL, study_id = NULL, record = NULL",
    ),
}
_CLEARED_TOGETHER = 256  # readers wait for each transaction


def keep_only(store: Store, kept: Mapping[str, Iterable[int]]) -> None:
    """Erase all but these items, given by model, and their parts. Call it once on a connection."""
    store.select(f"PRAGMA temp.cache_size = -{WRITER_CACHE_KB}")
    store.select("CREATE TEMP TABLE live (key TEXT, model TEXT, PRIMARY KEY (key, model)) WITHOUT ROWID")
    store.select("CREATE TEMP TABLE kept (item INTEGER PRIMARY KEY)")
    for model, items in kept.items():
        for batch in map(as_list, batched(items, 65536)):
            store.write(_LIVE_PARTS, [(model, batch)])
            store.write("INSERT OR IGNORE INTO temp.kept SELECT value FROM json_each(?)", [(batch,)])
    for table, (unused, clear) in _CLEARING.items():
        for rows in batched(store.select(f"SELECT old.rowid FROM {table} AS old WHERE {unused}"), _CLEARED_TOGETHER):
            store.write(f"{clear} WHERE rowid = ?", rows)
    for rows in batched(store.select("SELECT * FROM marks WHERE item NOT IN temp.kept"), _CLEARED_TOGETHER):
        store.write("DELETE FROM marks WHERE mark = ? AND item = ?", rows)
