"""Filters, pages, and the kinds of query beyond one image or one text."""

import base64
from datetime import date
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from helpers import as_bytes, as_png, index_rows, sample_rows, slices
from radseek import InputError, NotFoundError, Searcher
from radseek.corpus import texts
from radseek.facts import read_age
from radseek.index import selection
from radseek.reports import Report, is_abnormal
from radseek_cli.sample import QUERY_IMAGE, radiograph


@pytest.fixture(scope="module")
def rows(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    return [
        {
            "study_id": row["study_id"],
            "image": as_png(row["image"], folder) if n % 11 else "",
            "report": row["report"] if n % 4 or not n % 11 else "",
            "MRN": f"00{1 + n % 40}",
            "Modality": ("CR", "dx", "")[n % 3],
            "Body part": ("Chest", "胸部")[n % 2],
            "view": ("PA", "AP")[n % 5 == 0],
            "Gender": ("Female", "男", "", "M")[n % 4],
            "Age": f"{n % 90}岁" if n % 7 else "",
            "Exam date": f"{2010 + n % 9}-03-{1 + n % 28:02}" if n % 13 else "",
        }
        for n, row in enumerate(sample_rows(sample)[:160])
    ]


@pytest.fixture(scope="module")
def searcher(model, rows, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(texts, "_IN_MEMORY", 100)
        index_rows(rows, model, folder := tmp_path_factory.mktemp("filtered"))
    with Searcher(folder / "index") as searcher:
        yield searcher


FILTERS = [
    ({"modality": "DX"}, lambda row: row["Modality"] == "dx"),
    ({"modality": ["cr", "DX"], "view": "AP"}, lambda row: row["Modality"] and row["view"] == "AP"),
    ({"modality": "MR"}, lambda row: False),
    ({"body_part": "胸部", "sex": "M"}, lambda row: row["Body part"] == "胸部"),
    ({"date_to": "2011-03-10"}, lambda row: "" < row["Exam date"] <= "2011-03-10"),
    ({"date_from": date(2018, 3, 9)}, lambda row: row["Exam date"] >= "2018-03-09"),
    ({"age_max": 3}, lambda row: row["Age"] and int(row["Age"][:-1]) <= 3),
    ({"age_min": 80, "age_max": 200}, lambda row: row["Age"] and int(row["Age"][:-1]) >= 80),
    ({"has_report": False}, lambda row: not row["report"]),
    ({"abnormal_only": True}, lambda row: not row["report"] or is_abnormal(Report(row["report"]))),
    (
        {"exclude_patient": "2", "exclude_study": ["0003", "x"]},
        lambda row: row["MRN"] != "002" and row["study_id"] != "0003",
    ),
]


@pytest.mark.parametrize(
    ("filters", "passes"), FILTERS, ids=lambda value: " ".join(value) if isinstance(value, dict) else ""
)
@pytest.mark.parametrize("cost", [32, 1e-6], ids=["by a mask", "row by row"])
def test_exactly_the_studies_that_pass_come_back_and_fold_afterwards(
    searcher, rows, sample, monkeypatch, filters, passes, cost
):
    monkeypatch.setattr(selection, "_ROWS_FOR_ONE_ASKED", cost)
    passing = list(filter(passes, rows))
    with_images, with_reports = ({row["study_id"] for row in passing if row[side]} for side in ("image", "report"))
    for search, query in ((searcher.by_text, "left effusion"), (searcher.by_image, sample / QUERY_IMAGE)):
        assert {hit.study_id for hit in search(query, among="image", k=999, **filters).results} == with_images
        assert len(search(query, among="image", **filters).results) == min(10, len(with_images))
        folded = search(query, among="text", k=999, **filters).results
        assert {hit.study_id for hit in folded} <= with_reports
        assert sum(hit.stands_for for hit in folded) == len(with_reports)


@pytest.mark.parametrize("among", ["image", "text"])
def test_pages_are_pieces_of_one_ranking(searcher, among):
    whole = searcher.by_text("nodule", among=among, k=999).results
    assert [
        hit for at in range(0, 170, 7) for hit in searcher.by_text("nodule", among=among, k=7, offset=at).results
    ] == whole


def test_a_study_shows_its_facts_and_the_index_its_values(searcher, rows, index):
    study, values = searcher.study("0002"), searcher.info().filters
    assert (study.report, study.date, study.modalities, study.sex, study.age) == (
        rows[1]["report"],
        date(2011, 3, 2),
        ["DX"],
        "M",
        1,
    )
    assert (values.modality, values.sex, values.ages, values.dates[0].year) == (["CR", "DX"], ["F", "M"], (0, 89), 2010)
    with Searcher(index) as of_headers:
        study = of_headers.study("0001")
    assert (study.accession, study.date, study.age, study.sex, study.views) == (
        "0001",
        date(2020, 4, 11),
        57,
        "M",
        ["PA"],
    )


@pytest.mark.parametrize(
    ("text", "years"),
    [
        ("045Y", 45),
        ("018M", 1),
        ("003W", 0),
        ("6个月", 0),
        ("45周岁", 45),
        ("45 male", 45),
        ("30 months", 2),
        ("", 39),
        ("000Y", 39),
    ],
)
def test_an_age_is_read_or_worked_out(text, years):
    assert read_age(text, date(1980, 6, 2), date(2020, 6, 1)) == years


def test_more_like_a_stored_study_is_what_its_upload_gives_without_itself(searcher, rows):
    uploaded = searcher.by_image(rows[1]["image"], among="image", exclude_study="0002").results
    assert [hit.study_id for hit in searcher.by_study("0002").results] == [hit.study_id for hit in uploaded]
    assert searcher.by_study("0001", among="text", k=1).results[0].score > 0.9  # it has a report alone
    with pytest.raises(NotFoundError):
        searcher.by_study("9999")


def test_the_patient_of_the_query_is_left_out_where_it_is_known(searcher, rows, sample):
    own = {"0002", "0042", "0082"}
    assert {each.study_id for each in searcher.same_patient("0122")} == own
    (dataset := dcmread(sample / QUERY_IMAGE)).PatientID = "2"
    for ranking, known in (
        (searcher.by_study("0122", other_patients=True, k=999), True),
        (searcher.by_image(as_bytes(dataset), among="image", other_patients=True, k=999), True),
        (searcher.by_image(rows[1]["image"], among="image", other_patients=True, k=999), False),
    ):
        assert (ranking.patient_left_out, own.isdisjoint(hit.study_id for hit in ranking.results)) == (known, known)


def test_an_anonymisers_placeholder_is_no_patient(model, tmp_path):
    index_rows([{"study_id": n, "patient_id": "ANONYMOUS", "report": f"{n} nodules."} for n in "12"], model, tmp_path)
    with Searcher(tmp_path / "index") as searcher:
        ranking = searcher.by_study("1", among="text", other_patients=True)
        assert (searcher.same_patient("1"), len(ranking.results), ranking.patient_left_out) == ([], 1, False)


def test_an_image_and_a_text_both_count(index, sample):
    with Searcher(index) as searcher:
        both = searcher.by_image(sample / QUERY_IMAGE, text="central venous catheter", among="image", k=5).results
        words = searcher.by_text("central venous catheter", k=5).results
    assert all(hit.match.verdict == "affirms" for hit in both)
    with_both, with_words = (sum("left" in hit.impression for hit in hits) for hits in (both, words))
    assert with_both >= with_words + 2


def brightness(ranking):
    (picture,) = ranking.pictures
    return np.asarray(Image.open(BytesIO(base64.b64decode(picture.data_url.partition(",")[2])))).mean()


def test_the_answer_names_the_frames_and_the_query_can_choose_one_and_its_window(searcher):
    files, cine = (
        slices(16)[::-1],
        radiograph(np.arange(20, dtype=np.uint16).repeat(64).reshape(20, 8, 8) * 100, "cine"),
    )
    assert [(each.image, each.images) for each in searcher.by_image(*files).pictures] == [
        (n, 16) for n in range(2, 17, 2)
    ]
    assert [each.frame for each in searcher.by_image(as_bytes(cine)).pictures] == [2, 4, 7, 9, 12, 14, 17, 19]
    for query in (files, [as_bytes(cine)]):
        assert brightness(searcher.by_image(*query, frame=11, show_query=True)) == pytest.approx(
            1000 / 4096 * 255, abs=1
        )
        narrow = searcher.by_image(*query, frame=11, window_center=900, window_width=400, show_query=True)
        assert brightness(narrow) == pytest.approx(0.75 * 255, abs=1.5)
        with pytest.raises(InputError, match="no frame 21; the last is"):
            searcher.by_image(*query, frame=21)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window_center": 40}, "give both"),
        ({"window_center": -5000, "window_width": 10}, "shows nothing: the values run from 0 to 1"),
        ({"age_min": 5, "age_max": 4}, "age_min is after age_max"),
        ({"date_from": "03/04/2020"}, "date_from"),
        ({"pixels_only": True}, "ranking of images"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(searcher, options, cause):
    with pytest.raises(InputError, match=cause):
        searcher.by_image(*slices(1), **options)


def test_several_studies_are_refused_with_their_list(searcher):
    with pytest.raises(InputError, match=r"2 studies: [\d.]+ \(one, CR, 3 files\); [\d.]+ \(two, CR, 1 file\)"):
        searcher.by_image(*slices(3, "one"), *slices(1, "two"))


def test_a_picture_of_another_kind_is_flagged(searcher, sample, model, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)).save(tmp_path / "photo.png")
    assert searcher.by_image(tmp_path / "photo.png").out_of_archive
    assert sum(searcher.by_image(row["image"]).out_of_archive for row in sample_rows(sample)[200:]) <= 3
    index_rows(sample_rows(sample)[:5], model, tmp_path)
    with Searcher(tmp_path / "index") as small:
        assert small.by_image(tmp_path / "photo.png").out_of_archive is None


def test_a_filter_finds_the_last_of_many_studies_with_one_report(model, tmp_path):
    rows = [{"study_id": f"{n:03}", "report": "Clear lungs.", "sex": "FM"[n == 299]} for n in range(300)]
    index_rows(rows, model, tmp_path)
    with Searcher(tmp_path / "index") as searcher:
        assert [hit.study_id for hit in searcher.by_text("lungs", among="text", sex="M").results] == ["299"]
