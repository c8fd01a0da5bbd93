import shutil

import pytest
from PIL import Image
from pydicom import dcmread

from helpers import sample_rows, write_table
from radseek.corpus import Corpus, Skipped
from radseek.errors import InputError


def read(path, **options):
    return Corpus(path=path).read(Skipped(), **options)


@pytest.fixture(autouse=True)
def _pictures(tmp_path):
    for name in ("a.png", "b.png", "x.png"):
        Image.new("L", (2, 2)).save(tmp_path / name)


def summary(studies):
    return [(study.id, [image.path.name for image in study.images], study.text) for study in studies]


@pytest.mark.parametrize(
    "text",
    [
        'study_id,image,report\n0012,a.png,"Big, bad\nheart"\n0012,b.png,\n',
        '\ufeffStudy ID;IMAGE; Report \r\n0012;a.png;"Big, bad\r\nheart"\r\n;;\r\n0012 ;b.png\r\n',
        'May\n\nreport\tname\tstudy-id\timage\n"Big, bad\nheart"\tX\t0012\t\n\t\t0012\ta.png\n\t\t0012\tb.png',
    ],
    ids=["clean", "spreadsheet", "title and tabs"],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert summary(read(tmp_path / "t.csv")) == [("0012", ["a.png", "b.png"], "Big, bad\nheart")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"Accession,Befund\na,b\n", r"no column of report text or of images \(found: Accession, Befund\)"),
        (b"Doe,Normal\n", r"\(none of its first rows names a known column\)"),
        ("report\n心影增大\n".encode("gbk"), "not UTF-8"),
        (b"image,report\na.png,Big, bad heart\n", "line 2: 3 cells under 2 columns"),
        (b'image,report\na.png,"Big\nb.png,Small\n', "line 2: a double quote"),
        (b"study_id,report,image\n1,Line one\nline two,a.png\n", "line 2: 2 cells under 3"),
        (b"image,report\na.png,Line one\nline two\n", "line 3: 1 cells under 2"),
        (b"report,Report\na,b\n", "two columns for report"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, data, cause):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.csv")


def test_ids_come_from_the_header_or_the_content_and_never_the_position(sample, tmp_path):
    rows = [{"image": sample_rows(sample)[0]["image"], "report": "One."}, {"image": "x.png", "report": "Two."}]
    forwards, backwards = (summary(read(write_table(tmp_path / "t.csv", each))) for each in (rows, rows[::-1]))
    assert forwards == backwards
    assert {text: study_id.startswith("1.2.") for study_id, _, text in forwards} == {"One.": True, "Two.": False}


@pytest.mark.parametrize("second", [{"report": "Other."}, {"patient_id": "B"}])
def test_rows_that_disagree_are_kept_and_not_paired(tmp_path, second):
    first = {"study_id": "1", "patient_id": "A", "image": "a.png", "report": "One."}
    rows, skipped = [first, first | {"image": "b.png"} | second], Skipped()
    studies = Corpus(path=write_table(tmp_path / "t.csv", rows)).read(skipped)
    assert not any(study.images and study.text for study in studies)
    assert sum(len(study.images) for study in studies) == 2
    assert {study.text for study in studies} - {None} == {row["report"] for row in rows}
    assert "Left unpaired" in skipped.account()


def test_a_folder_is_grouped_by_study_and_one_report_never_covers_several(sample, tmp_path):
    (tmp_path / "export").mkdir()
    for name, number in (("a", 1), ("b", 1), ("c", 2)):
        shutil.copy(sample / f"images/000{number}.dcm", tmp_path / "export" / name)
    assert sorted(names for _, names, _ in summary(read(tmp_path / "export"))) == [["a", "b"], ["c"]]
    studies = read(write_table(tmp_path / "t.csv", [{"image": "export", "report": "One."}]))
    assert sorted((len(study.images), study.text) for study in studies) == [(0, "One."), (1, None), (2, None)]


def test_a_split_covers_all_rows_of_its_study_and_only_one_may(tmp_path):
    rows = [
        {"study_id": "1", "image": "a.png", "split": "Train"},
        {"study_id": "1", "report": "One."},
        {"study_id": "2", "report": "Two.", "split": "test"},
    ]
    assert summary(read(write_table(tmp_path / "t.csv", rows), splits=["train"])) == [("1", ["a.png"], "One.")]
    with pytest.raises(InputError, match="both train and test"):
        read(write_table(tmp_path / "t.csv", [*rows, {"study_id": "1", "split": "test"}]), splits=["train"])


def test_null_is_an_empty_cell_and_joins_no_rows(tmp_path):
    rows = [{"study_id": "NULL", "image": name, "report": "N/A"} for name in ("a.png", "b.png")]
    studies = read(write_table(tmp_path / "t.csv", rows))
    assert [(len(study.images), study.text) for study in studies] == [(1, None), (1, None)]


def test_links_are_followed_once_and_an_index_inside_the_folder_is_not_read(sample, index, tmp_path):
    (tmp_path / "images").symlink_to(sample / "images")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "index").symlink_to(index)
    assert sum(len(study.images) for study in read(tmp_path)) == 253


def test_a_uid_that_two_patients_share_pairs_nothing(sample, tmp_path):
    first, second = (sample / f"images/000{number}.dcm" for number in (1, 2))
    other = dcmread(second)
    other.StudyInstanceUID = dcmread(first).StudyInstanceUID
    other.save_as(tmp_path / "other.dcm")
    studies = read(write_table(tmp_path / "t.csv", [{"image": first, "report": "One."}, {"image": "other.dcm"}]))
    assert sorted((len(study.images), study.text) for study in studies) == [(0, "One."), (1, None), (1, None)]
