"""What a radiologist expects of a few words. The model is tiny and random, so the words alone must do it."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from helpers import as_png, index_rows, sample_rows
from radseek import Searcher
from radseek.index.fulltext import FullText, write_full_text
from radseek.reports import Report
from radseek.reports.sides import parts
from radseek.reports.terms import terms_of
from radseek.reports.words import units
from radseek.search.phrases import Phrase
from radseek.search.verdicts import AFFIRMS, VERDICTS

REPORTS = {
    "left": "FINDINGS: Small left pleural effusion. No pneumothorax.\nIMPRESSION: Left pleural effusion.",
    "left, air": "Left pleural effusion and right pneumothorax.",
    "both": "There are pleural effusions, right greater than left.",
    "doubt": "Possible left pleural effusion.",
    "no side": "Moderate pleural effusion.",
    "right": "Right pleural effusion, left lung clear.",
    "denied": "No pleural effusion or pneumothorax.",
    "resolved": "The left pleural effusion has resolved.",
    "asked": "Lateral decubitus views to evaluate for left pleural effusion.",
    "history": "INDICATION: left pleural effusion?\nFINDINGS: The lungs are clear.",
    "heart": "Stable cardiomegaly.",
    "small heart": "The heart is not enlarged.",
    "device": "The Medtronic Micra device is intact.",
    "左": "左侧胸腔积液。",
    "右": "右侧胸腔积液，左肺清晰。",
    "双": "双侧胸腔少量积液。",
    "疑": "左侧胸腔积液可能。",
    "无": "未见胸腔积液及气胸。",
    "结节": "甲状腺左叶可见一低回声结节，内见点状钙化。",
    "淋巴结": "颈部可见淋巴结。",
}


@pytest.fixture(scope="module")
def searcher(model, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranking")
    files = (as_png(row["image"], folder) for row in sample_rows(sample))
    index_rows(
        [{"study_id": name, "report": text, "image": next(files)} for name, text in REPORTS.items()], model, folder
    )
    with Searcher(folder / "index") as searcher:
        yield searcher


@pytest.mark.parametrize("among", ["image", "text"])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "left pleural effusion",
            {"affirms": {"left", "left, air", "both"}, "doubts": {"doubt"}, "partly": {"no side"}}
            | {"other side": {"right"}, "denies": {"denied", "resolved"}, "asks": {"asked"}},
        ),
        ("bilateral effusions", {"affirms": {"both"}}),
        ("left pneumothorax", {"affirms": set(), "other side": {"left, air"}}),
        ("left effusion without pneumothorax", {"affirms": {"left", "both"}, "contradicts": {"left, air"}}),
        ("no pneumothorax", {"affirms": {"left", "denied"}, "contradicts": {"left, air"}}),
        ("rule out pneumothorax", {"affirms": {"left, air"}}),
        ("enlarged heart", {"affirms": {"heart"}, "denies": {"small heart"}}),
        ("MICRA", {"partly": {"device"}}),
        ("左侧胸腔积液", {"affirms": {"左", "双"}, "doubts": {"疑"}, "other side": {"右"}, "denies": {"无"}}),
        ("结节", {"affirms": {"结节"}}),
        ("甲状腺结节", {"affirms": {"结节"}}),
        ("右侧钙化", {"other side": {"结节"}}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_stance_and_side_decide_the_order(searcher, among, query, expected):
    hits = searcher.by_text(query, among=among, k=99).results
    assert len(hits) == len(REPORTS)
    assert {verdict: {hit.study_id for hit in hits if hit.match.verdict == verdict} for verdict in expected} == expected
    tiers = [0 if hit.match.verdict == "affirms" else 1 if hit.match.verdict.is_match else 2 for hit in hits]
    assert (tiers, [hit.score for hit in hits]) == (sorted(tiers), sorted((hit.score for hit in hits), reverse=True))
    assert all(hit.report[hit.match.start :].startswith(hit.match.sentence) for hit in hits)


@pytest.mark.parametrize(
    ("query", "report", "verdict"),
    [
        ("pleural effusion", "Trace bilateral effusions. No pneumothorax or large pleural effusion.", "partly"),
        ("pleural effusion", "Small left effusion. No right pleural effusion.", "partly"),
        ("pleural effusion", "Pericardial effusion. No pleural effusion.", "denies"),
        ("pleural effusion", "No large pleural effusion.", "denies"),
        ("pneumothorax without pleural effusion", "Pneumothorax. Small left effusion.", "contradicts"),
        ("effusion w/o pneumothorax", "Hydropneumothorax.", "contradicts"),
        ("effusion or pneumothorax", "Left effusion. No pneumothorax.", "affirms"),
        ("cardiomegaly with effusion or edema", "Cardiomegaly. No effusion. No edema.", "denies"),
        ("cardiomegaly with effusion or edema", "Cardiomegaly and edema. No effusion.", "affirms"),
        ("nodule, effusion or edema", "A nodule. No effusion.", "affirms"),
        ("bilateral effusions or pneumothorax", "Left effusion.", "similar"),
        ("left or right effusion", "Right effusion.", "affirms"),
        ("结节或钙化", "可见钙化。未见结节。", "affirms"),
        ("displaced fracture", "Non-displaced fracture.", "similar"),
        ("left pleural effusion", "Right pleural effusion causing mediastinal shift to the left.", "other side"),
        ("left pneumonia", "Right lower lobe opacity concerning for pneumonia.", "other side"),
        ("right lower lobe pneumonia", "RLL pneumonia.", "affirms"),
        ("left effusion", "Small R effusion.", "other side"),
        ("pneumonia", "Atelectasis versus pneumonia.", "doubts"),
        ("pneumonia", "?pneumonia", "doubts"),
        ("infarct", "No hemorrhage, acute left MCA infarct.", "affirms"),
        ("midline shift", "There is midline shift of 5 mm.", "affirms"),
        ("kidney stone", "Calculi in both kidneys.", "affirms"),
        ("mass", "Massive effusion with mass effect.", "similar"),
        ("钙化", "非钙化结节。", "similar"),
        ("边界不清", "边界欠清晰。", "affirms"),
        ("骨折", "骨折不明显。", "denies"),
        ("左肾结石", "左肾可见结石。", "affirms"),
        ("左侧骨折", "右侧双踝骨折。", "other side"),
        ("无钙化的结节", "左叶结节，未见钙化。", "affirms"),
        ("不伴钙化的结节", "结节，伴钙化。", "contradicts"),
        ("left 2024-03-01 effusion", "Left effusion.", "affirms"),
        ("左侧 2024年3月1日 结节", "左侧结节。", "affirms"),
    ],
)
def test_what_a_report_says_of_a_query(tmp_path, query, report, verdict):
    write_full_text(tmp_path, [(terms := terms_of(Report(report)), np.array([len(terms)]))])
    assert VERDICTS[Phrase.of(Report(query), FullText.read(tmp_path)).judge(np.arange(1)).verdicts[0]] == verdict


@pytest.fixture(scope="module")
def full_text(tmp_path_factory):
    folder, terms = tmp_path_factory.mktemp("words"), [terms_of(Report(text)) for text in REPORTS.values()]
    write_full_text(folder, [(np.concatenate(terms), np.array(list(map(len, terms))))])
    return FullText.read(folder)


QUERY_PIECES = [
    *("left ", "right ", "bilateral ", "pleural ", "effusion ", "pneumothorax ", "heart ", "enlarged ", "clear "),
    *("no ", "without ", "possible ", "or ", "and ", "but ", "with ", ", ", ". ", "\n", "?", "2024-03-01 "),
    *("History: ", "左侧", "右", "双侧", "胸腔", "积液", "结节", "钙化", "无", "未见", "的", "或", "，", "、"),
]


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.lists(st.sampled_from(QUERY_PIECES), min_size=1, max_size=8), st.text(max_size=2))
def test_any_query_finds_every_report_that_affirms_it(full_text, pieces, noise):
    assume(any(map(str.isalnum, text := "".join(pieces) + noise)))
    if (phrase := Phrase.of(Report(text), full_text)) and phrase.wanted:
        affirming = np.flatnonzero(phrase.judge(np.arange(len(full_text))).verdicts == AFFIRMS)
        assert set(affirming) <= {row for rows in phrase.find(None, len(full_text)) for row in rows}


def test_a_hit_says_what_matched(searcher):
    hits = {hit.study_id: hit for hit in searcher.by_text("left effusion", k=99).results}
    assert (hits["left"].match.sentence, hits["left"].impression) == (
        "Left pleural effusion.",
        "Left pleural effusion.",
    )
    assert (hits["left"].match.by, hits["history"].match.verdict) == (["report", "image"], "similar")
    assert searcher.by_text("micra", k=1).results[0].study_id == "device"
    for hit in searcher.by_text("left effusion", pixels_only=True).results:
        assert hit.match.model_dump() == {"by": ["image"], "verdict": None, "sentence": None, "start": None}


def test_a_whole_report_finds_its_own_study(index, sample):
    with Searcher(index) as searcher:
        for row in sample_rows(sample)[:10]:
            assert (
                Report(searcher.by_text(row["report"], k=1).results[0].report).findings
                == Report(row["report"]).findings
            )


def test_the_few_that_match_are_found_among_thousands_that_nearly_do(model, tmp_path):
    rows = [{"study_id": f"{n:04}", "report": f"Right effusion of {n} ml."} for n in range(1, 1500)]
    index_rows([{"study_id": "0000", "report": "Cardiomegaly. Scoliosis. A left effusion."}, *rows], model, tmp_path)
    with Searcher(tmp_path / "index") as searcher:
        assert searcher.by_text("left effusion", among="text", k=1).results[0].study_id == "0000"


def test_an_unreported_study_keeps_the_place_that_its_pixels_give_it(model, sample, tmp_path):
    rows = [row | {"report": ""} if place % 3 else row for place, row in enumerate(sample_rows(sample)[:150])]
    rows[0]["report"] = rows[3]["report"] = "An Amplatzer occluder."
    index_rows(rows, model, tmp_path)
    with Searcher(tmp_path / "index") as searcher:
        assert {hit.study_id for hit in searcher.by_text("Amplatzer", k=3).results[::2]} == {"0001", "0004"}
        for query in ("left pleural effusion", rows[6]["report"]):
            mixed, plain = (searcher.by_text(query, k=12, pixels_only=each).results for each in (False, True))
            places, due = ({hit.study_id: hit.rank for hit in hits if not hit.report} for hits in (mixed, plain))
            assert len(places) >= 4
            assert list(places) == list(due)[: len(places)]
            assert all(places[study] <= 2 * due[study] for study in places)
            assert all(hit.match.by == ["image"] for hit in mixed if not hit.report)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("atelectasis", "atelectatic"),
        ("pneumothorax", "pneumothoraces"),
        ("opacity", "opacifications"),
        ("calcified granulomas", "calcification, granulomatous"),
        ("dextroscoliosis", "scoliotic"),
        ("oedema", "edematous"),
        ("rib devices", "ribs device"),
        ("scarring", "scars"),
        ("central line", "central venous catheter"),
    ],
)
def test_forms_of_a_word_meet(one, other):
    assert units(one) == units(other)


def test_words_that_only_begin_alike_stay_apart():
    words = "pneumonia pneumothorax pneumonitis hypertension hyperinflation cardiomediastinal mass mastoid"
    assert len(units(words)) == len(words.split())


@pytest.mark.parametrize(
    ("text", "sides"),
    [
        ("Left effusion and right pneumothorax", [1, 2]),
        ("Cardiomegaly and left effusion", [0, 1]),
        ("Effusion and atelectasis on the left", [1, 1]),
        ("Left and right effusions", [3]),
        ("Bibasilar atelectasis", [3]),
        ("右叶见结节，大小约5mm左右", [2, 2]),
    ],
)
def test_a_side_belongs_to_its_finding(text, sides):
    assert [part.side for part in parts(Report(text).statements)] == sides
