import json
from datetime import datetime

import polars
import pytest
import xlsxwriter

from radseek.corpus import Corpus, Skipped
from radseek.corpus.columns import parse_choices
from radseek.corpus.dates import read_dates
from radseek.corpus.table import read_table
from radseek.errors import InputError

TEXT = "FINDINGS: 心影增大,\n2 cm\nIMPRESSION: Large heart."
CLEAN = [("0012", "77", "20240331", TEXT)]
RECORD = {"Accession": "0012", "MRN": 77, "Exam Date": "2024-03-31", "Report": TEXT}


def read(path, *columns, encoding=None):
    rows = read_table(path, parse_choices(columns), encoding, Skipped())
    return [(row.accession, row.patient_id, row.date, row.report) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        'Accession #;Patient ID;Study Date;Findings;Impression\n0012;77;31.03.2024;"心影增大,\n2 cm";Large heart.\n',
        '放射科"三月\n\n检查号,患者ID,检查日期,影像表现,诊断结论\n'
        ',,,,\n0012,77,2024年3月31日,"心影增大,\r\n2 cm",Large heart.\n',
        f'sep=|\nACC_NO|mrn|date|report_text|Report Date\n="0012"|77.0|Mar 31, 2024 9:05 PM|"{TEXT}"|1.1.2025\n'
        "(1 row)\n",
    ],
    ids=["two columns", "Chinese, with a title", "dressed ids"],
)
def test_a_ris_table_reads_like_the_clean_one(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read(tmp_path / "t.csv") == CLEAN


def test_excel_parquet_and_json_lines_read_like_the_clean_csv(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Exported in April")
        sheet = book.add_worksheet()
        sheet.write(0, 1, "Report")  # a title that is a column's name too
        sheet.write_row(2, 1, RECORD)
        sheet.write_row(4, 1, RECORD.values())
        sheet.write_datetime(4, 3, datetime(2024, 3, 31, 9), book.add_format({"num_format": "d/m/yy"}))
    polars.DataFrame([RECORD]).with_columns(polars.col("Exam Date").str.to_date()).write_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.jsonl").write_text("\n" + json.dumps(RECORD) + "\n")
    assert [read(tmp_path / f"t.{kind}") for kind in ("xlsx", "parquet", "jsonl")] == [CLEAN] * 3


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_another_encoding_is_read_only_when_it_is_named(tmp_path, encoding):
    (tmp_path / "t.csv").write_text(f'Nr,MRN,Datum,Befund\n0012,77,20240331,"{TEXT}"\n', encoding)
    assert read(tmp_path / "t.csv", "accession=nr", "date=Datum", "report=Befund", encoding=encoding) == CLEAN
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        read(tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"no column named Text \(found: Nr, MRN, Datum, Befund\)"):
        read(tmp_path / "t.csv", "report=Text", encoding=encoding)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.jsonl", "t.csv.gz"])
def test_a_damaged_table_is_explained(tmp_path, name):
    (tmp_path / name).write_text("accession,report\n1,Normal\n")
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["03/04/2024", "13/04/2024"], ["20240403", "20240413"]),
        (["03/04/2024", "4/13/2024 1:05 PM"], ["20240304", "20240413"]),
        (["4-Mar-24", "2024/3/4", "20240304101500", "45355", "2024-03-04T10:15:00Z", "soon"], ["20240304"] * 5),
        (["31MAR2024:10:30:00", "31-Mar-24 10.30.00.000000 AM"], ["20240331"] * 2),
        (["03/04/2024", "05/06/2024"], None),
        (["13/04/2024", "04/13/2024"], None),
        (["24/03/15"], None),
        (["2024-03-04", "13/04/2024"], None),  # a spreadsheet may have turned 03/04/2024 round
    ],
)
def test_day_and_month_are_told_apart_for_the_whole_column_or_not_at_all(cells, days):
    found = read_dates(cells)
    assert (found and list(found.values())) == days


def test_facts_are_read_as_they_are_typed(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("study_id,sex,age,modality,report\n1,女,6个月,ＣＲ,结节。\n2,male,064Y,cr,A nodule.\n", "utf-8")
    facts = [study.facts for study in Corpus(path=table).read(Skipped())]
    assert [(each.sex, each.age, each.modalities) for each in facts] == [("F", 0, ("CR",)), ("M", 64, ("CR",))]
