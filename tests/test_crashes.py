import random
import resource
import shutil
import signal
import subprocess
import sys

import pytest

from helpers import LONG, index_rows, sample_rows, serving, stored_bytes, write_table
from radseek import Searcher
from radseek.index import upkeep
from radseek.index.folder import IndexFolder

# Rebuilds, and kills itself at the nth step that touches the disk: a file's operation, or a statement of the store.
DYING = """
import os, runpy, signal, sqlite3, sys
index, left, steps = sys.argv[1], int(sys.argv.pop()), []
def step(name):
    if name not in steps[-1:]:
        steps.append(name)
        print("step", file=sys.stderr)
        if len(steps) == left:
            os.kill(os.getpid(), signal.SIGKILL)
def connect(*arguments, real=sqlite3.connect, **options):
    database = real(*arguments, **options)
    database.set_trace_callback(lambda statement: "SELECT" != statement[:6] and step(statement[:20]))
    return database
def audit(event, arguments):
    writes = event == "open" and arguments[2] & os.O_CREAT or event in ("os.rename", "os.mkdir", "shutil.rmtree")
    if event in ("os.remove", "os.rmdir") or writes and index in str(arguments[0]):
        step(f"{event} {arguments[0]}")
sqlite3.connect = connect
sys.addaudithook(audit)
runpy.run_module("radseek_indexer", run_name="__main__")
"""


def rebuild(index, dying_at=0, **options):
    command = [sys.executable, "-c", DYING, index, str(dying_at)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def contents(searcher):
    hits = searcher.by_text("nodule", k=999).results
    return {hit.study_id: (hit.report, searcher.thumbnail(hit.study_id, hit.images[0].id)) for hit in hits}


@pytest.fixture
def changed(model, sample, tmp_path):
    """An index whose next rebuild adds, drops, erases and clears a generation."""
    rows = sample_rows(sample)
    rows[5]["report"] = "Xylophonoma."
    for kept in (rows[:10], rows[2:10]):
        index_rows(kept, model, tmp_path)
    upkeep.delete(IndexFolder(tmp_path / "index"), rows[5]["study_id"])
    write_table(tmp_path / "corpus.csv", rows[3:80])
    return tmp_path / "index"


def test_a_kill_at_any_step_leaves_one_whole_generation_and_loses_nothing(changed, tmp_path):
    with Searcher(changed) as old:
        before, whole = contents(old), shutil.copytree(changed, tmp_path / "whole")
    steps = rebuild(whole).stderr.count("step")
    with Searcher(whole) as new:
        after = contents(new)
    assert (len(before), len(after), steps > 50) == (7, 76, True)
    points = random.Random(0).sample(range(1, steps), 50) if LONG else [steps * n // 5 for n in range(1, 5)]
    found = []
    for point in points:
        index = shutil.copytree(changed, tmp_path / str(point))
        with Searcher(index) as open_meanwhile:
            assert rebuild(index, point).returncode == -signal.SIGKILL
            assert contents(open_meanwhile) in (before, after)
        with Searcher(index) as searcher:
            found.append(contents(searcher))
            assert rebuild(index).returncode == 0
            searcher.refresh()
            assert contents(searcher) == after
        assert b"Xylophonoma" not in stored_bytes(index)
        assert len(list((index / "generations").iterdir())) == 2
        shutil.rmtree(index)
    assert 0 < found.count(before) == len(found) - found.count(after) < len(found)


def test_a_killed_build_goes_on_from_its_saved_work(changed, model, sample, tmp_path, monkeypatch):
    def fail_at_the_second_batch(squares, encode=model.describe_pictures):
        batches.append(len(squares))
        if len(batches) == 2:
            raise KeyboardInterrupt
        return encode(squares)

    batches, rows = [], sample_rows(sample)[3:80]
    monkeypatch.setattr(model, "describe_pictures", fail_at_the_second_batch)
    with pytest.raises(KeyboardInterrupt):
        index_rows(rows, model, tmp_path)
    index_rows(rows, model, tmp_path)
    assert batches == [64, 6, 6]


def test_a_disk_that_takes_no_more_leaves_the_last_generation_serving(changed):
    room = (changed / "store.sqlite").stat().st_size + 20_000
    with serving("serve", changed, RADSEEK_AUDIT_LOG="/dev/full") as http:
        before = http.post("/v1/search/text-to-image", json={"text": "nodule"}).json()
        failed = rebuild(changed, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
        assert failed.stderr.splitlines()[-1].startswith("Error: The index's store")
        assert http.post("/v1/search/text-to-image", json={"text": "nodule"}).json()["results"] == before["results"]
        assert http.said().count('"action": "text-to-image"') == 2
