import faiss
import numpy as np
import pytest

from helpers import index_rows, sample_rows
from radseek import Searcher
from radseek.index import arrays, nearest, selection, upkeep
from radseek.index.folder import IndexFolder
from radseek.index.fulltext import FullText, write_full_text
from radseek.index.nearest import Neighbours, write_neighbours
from radseek.index.selection import LazySelection, Selection
from radseek.index.tuning import recall, tenth_best, tune
from radseek.reports.terms import TERM
from radseek.vectors import normalise


@pytest.mark.parametrize(
    "gpu", [False, pytest.param(True, marks=pytest.mark.skipif(not faiss.get_num_gpus(), reason="no GPU"))]
)
def test_a_small_index_equals_sorting_with_and_without_a_mask(tmp_path, gpu):
    rng = np.random.default_rng(0)
    vectors, allowed = rng.normal(size=(3001, 16)).astype(np.float32), rng.random(3001) < 0.01
    tuning = write_neighbours(tmp_path / "index", 16, np.array_split(vectors, 3)).tuning
    neighbours, order = Neighbours.read(tmp_path / "index", tuning, gpu=gpu), np.argsort(-vectors @ vectors[0])
    assert (neighbours.on_gpu, tuning.kind) == (gpu, "Flat")
    assert neighbours.search(vectors[0], 10)[0].tolist() == order[:10].tolist()
    assert neighbours.search(vectors[0], 100, Selection(allowed))[0].tolist() == order[allowed[order]].tolist()
    assert len(neighbours.search(vectors[0], 5000)[0]) == 3001


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """With duplicates, and with a part that lies far from every query."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(200, 24))
    centres[:, 0] = np.where(np.arange(200) < 60, -5, 5)
    vectors = normalise((centres[rng.integers(200, size=60_000)] + rng.normal(0, 0.6, (60_000, 24))).astype("f4"))
    vectors[::7] = vectors[rng.integers(50, size=len(vectors[::7]))]
    queries = normalise((centres[rng.integers(60, 200, 300)] + rng.normal(0, 1, (300, 24))).astype("f4"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nearest, "MAX_EXACT_NUMBERS", 0)
        neighbours = write_neighbours(tmp_path_factory.mktemp("large") / "index", 24, [vectors])
    tune(neighbours, [queries[:200]])
    return neighbours, queries[200:]


def test_a_large_index_reads_a_part_of_itself(large):
    tuning = large[0].tuning
    assert (tuning.kind, tuning.recall >= 0.995, tuning.probes < 128) == ("IVF256,PQ24x4fsr", True, True)


@pytest.mark.parametrize("share", [1, 0.5, 0.1, 0.01, 0.0003, "far"])
def test_it_keeps_its_recall_on_other_queries_under_any_filter(large, share):
    neighbours, queries = large
    mask = neighbours.vectors[:, 0] < -0.3 if share == "far" else np.random.default_rng(1).random(60_000) < share
    found = [neighbours.search(query, 10, Selection(mask)) for query in queries]
    assert all(mask[rows].all() and len(set(rows)) == 10 for rows, _ in found)
    bars = np.sort(queries @ neighbours.vectors[mask].T)[:, -10]
    assert tenth_best(neighbours.vectors[mask], queries) == pytest.approx(bars, abs=1e-6)
    assert recall([scores for _, scores in found], bars) >= 0.99
    assert len(neighbours.search(queries[0], 5000, Selection(mask))[0]) == min(5000, mask.sum())


@pytest.mark.parametrize(("share", "masks"), [(0.5, 0), (0.1, 0), (0.0003, 100), (0, 100), ("far", None)])
def test_a_filter_that_keeps_many_rows_finds_the_same_without_its_mask(large, monkeypatch, share, masks):
    monkeypatch.setattr(selection, "_ROWS_FOR_ONE_ASKED", 1)
    (neighbours, queries), made = large, []
    mask = neighbours.vectors[:, 0] < -0.3 if share == "far" else np.random.default_rng(1).random(60_000) < share
    lazy = (LazySelection(60_000, mask.take, lambda: made.append(1) or mask) for _ in queries)
    found, expected = (
        np.array([neighbours.search(query, 10, among)[1] for query, among in zip(queries, selections, strict=True)])
        for selections in (lazy, [Selection(mask)] * 100)
    )
    assert found.shape == expected.shape
    assert (found < expected - 1e-6).sum() <= 10
    assert masks in (None, len(made))


def test_an_archive_that_outgrows_exact_search_pages_filters_and_erases_alike(model, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(nearest, "MAX_EXACT_NUMBERS", 100 * model.dimension)
    monkeypatch.setattr(arrays, "_MAX_LOADED_BYTES", 1000)
    manifest = index_rows(sample_rows(sample), model, tmp_path)
    assert (manifest.image_index.kind[:5], manifest.image_index.recall >= 0.995) == ("IVF16", True)
    with Searcher(tmp_path / "index") as searcher:
        whole = [hit.study_id for hit in searcher.by_study("0001", k=999).results]
        pages = [searcher.by_study("0001", k=50, offset=offset).results for offset in range(0, 250, 50)]
        assert (len(set(whole)), [hit.study_id for page in pages for hit in page]) == (249, whole)
        upkeep.delete(searcher.folder, whole[0])
        for among in ("image", "text"):
            by_mask = searcher.by_text("opacity", among=among, abnormal_only=True).results
            with monkeypatch.context() as patch:
                patch.setattr(selection, "_ROWS_FOR_ONE_ASKED", 1e-6)
                assert searcher.by_text("opacity", among=among, abnormal_only=True).results == by_mask != []
        assert upkeep.erase(IndexFolder(tmp_path / "index"))
        searcher.refresh()
        assert {hit.study_id for hit in searcher.by_study("0001", k=9).results} == set(whole[1:10])


def test_postings_equal_a_naive_inversion(tmp_path, monkeypatch):
    rng, pieces = np.random.default_rng(0), arrays.pieces
    monkeypatch.setattr(arrays, "pieces", lambda rows: pieces(rows, 64))
    reports = [np.zeros(rng.integers(9), TERM) for _ in range(500)]
    for terms in reports:
        terms["term"], terms["stance"] = 2**32 - 1 - rng.integers(12, size=len(terms)), rng.integers(5, size=len(terms))
    write_full_text(tmp_path, ((terms, np.array([len(terms)])) for terms in reports))
    full_text, allowed = FullText.read(tmp_path), rng.random(500) < 0.5
    stated = [set(terms["term"][terms["stance"] < 3].tolist()) for terms in reports]
    for wanted in ([2**32 - 1], [2**32 - 3, 2**32 - 12], [5]):
        found = [row for rows in full_text.having_all(wanted, Selection(allowed), 4) for row in rows]
        assert found[::-1] == [row for row in range(500) if allowed[row] and stated[row].issuperset(wanted)]
