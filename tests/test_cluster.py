import os
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from helpers import loopback_only, radseek, sample_rows, write_table
from radseek.corpus import Corpus, Skipped
from radseek.errors import RadseekError
from radseek.images.source import DiskFile
from radseek.index.folder import IndexFolder
from radseek.index.generation import Generation
from radseek.index.store import Store
from radseek_indexer import cluster as module
from radseek_indexer.build import build_index
from radseek_indexer.cluster import Cluster, shares


@pytest.fixture(scope="module")
def nodes():
    """Two, of one processor each."""
    with pytest.MonkeyPatch.context() as patch, loopback_only():
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, it then stays on loopback
        ray = pytest.importorskip("ray")
        from ray.cluster_utils import Cluster

        size = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 10**8, "node_ip_address": "127.0.0.1"}
        running = Cluster(initialize_head=True, head_node_args=size | {"include_dashboard": False})
        try:
            running.add_node(**size)
            yield running
        finally:
            ray.shutdown()
            running.shutdown()


@pytest.fixture(scope="module")
def corpus(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    (folder / "cut.dcm").write_bytes((sample / "images/0001.dcm").read_bytes()[:-100])
    return Corpus(path=write_table(folder / "t.csv", [*sample_rows(sample), {"study_id": "cut", "image": "cut.dcm"}]))


@pytest.fixture(scope="module")
def local(corpus, model, tmp_path_factory):
    build_index(corpus, model, folder := IndexFolder(tmp_path_factory.mktemp("local") / "index"), Skipped())
    return folder


def assert_same(folder, expected):
    (ours, records), (theirs, wanted) = map(contents, (folder, expected))
    assert records == wanted
    assert ours.manifest.skipped == theirs.manifest.skipped == {"The DICOM file is cut off": 1}
    np.testing.assert_allclose(ours.images.vectors, theirs.images.vectors, atol=1e-4)
    np.testing.assert_allclose(ours.reports.vectors, theirs.reports.vectors, atol=1e-4)


def contents(folder):
    generation = Generation.open(folder.generations / folder.kept()[0], gpu=False)
    with Store(folder.store) as store:
        records = store.studies(generation.columns.items.tolist())
        return generation, [(each, list(map(store.thumbnail, each.pictures))) for each in records]


def workers(nodes):
    """Those that have decoders."""
    raylets = (psutil.Process(node.all_processes["raylet"][0].process.pid) for node in nodes.list_all_nodes())
    return [[each for each in raylet.children() if each.children() and "ray::" in each.name()] for raylet in raylets]


def test_the_index_equals_the_local_one(nodes, corpus, model, local, tmp_path):
    done = radseek("index", corpus.path, "--model", model.folder, "--out", tmp_path / "index", "--ray", nodes.address)
    assert "a Ray cluster of 2 processors" in done.stderr
    assert done.returncode == 0, done.stderr
    assert_same(IndexFolder(tmp_path / "index"), local)


def test_also_when_a_worker_and_then_a_node_is_killed(nodes, corpus, model, local, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "FILES_TOGETHER", 8)
    cluster, killed = Cluster(nodes.address, model), []

    def kill(progress):
        if progress.stage != "Encoding images":
            return
        if not killed and progress.done >= 64 and all(found := workers(nodes)):
            killed.append(os.kill(found[0][0].pid, signal.SIGKILL))
        elif len(killed) == 1 and progress.done >= 128:
            killed.append(nodes.remove_node(nodes.list_all_nodes()[1], allow_graceful=False))

    build_index(corpus, model, folder := IndexFolder(tmp_path / "index"), Skipped(), kill, encoder=cluster)
    assert len(killed) == 2
    assert_same(folder, local)


def test_a_file_that_the_nodes_lack_is_encoded_here(nodes, sample, model, monkeypatch):
    pytest.importorskip("ray").shutdown()
    cluster, file = Cluster(nodes.address, model), DiskFile(Path("0001.dcm"))
    monkeypatch.chdir(sample / "images")  # where no worker is
    made = list(cluster.pictures([file, DiskFile(Path("nowhere.dcm"))], lambda keys: ()))
    assert [list(each.files) for each in made] == [[], [file]]
    assert [reason for each in made for reason in each.unusable.values()] == ["The file does not exist."]


def test_a_task_that_no_node_can_run_any_more_fails(nodes, model):
    pytest.importorskip("ray").shutdown()
    cluster = Cluster(nodes.address, model)
    cluster._idle.queue.appendleft((64, 0))
    with pytest.raises(RadseekError, match="lost its largest nodes"):
        list(cluster.readings([["The lungs are clear."]]))


def test_a_node_runs_a_task_for_each_gpu_or_each_few_processors():
    assert shares({"CPU": 32, "GPU": 4}) == [(8, 1)] * 4
    assert shares({"CPU": 20}) == [(6, 0)] * 3
    assert shares({"memory": 1e9}) == []


def test_a_missing_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(RadseekError, match=r"\[ray\]"):
        Cluster("auto", model)
