import csv
import gzip
import random
import shutil
import socket
import zipfile
from io import BytesIO

import numpy as np
import pytest
import xlsxwriter
from pydicom import dcmread, uid
from pydicom.fileset import FileSet

from exports import item, pdf, read_export, save_document, save_image, save_structured_report
from helpers import as_png, bearer, png, radseek, sample_rows, serving, until, write_table
from radseek import Searcher
from radseek.corpus import Corpus, Skipped
from radseek.errors import InputError, TooLargeError
from radseek.images import query
from radseek.images.series import key_files
from radseek.images.source import files_in
from radseek.reports import Report
from radseek.reports.names import mask_person


def test_up_pairs_a_messy_export_rightly_and_keeps_no_name(sample, recipe, tmp_path):
    export, rows, expected = tmp_path / "PACS export", [], {}
    for number, row in enumerate(sample_rows(sample)[:60]):
        dataset = dcmread(row["image"])
        name = ("Zebulon^Quartz", "欧阳^娜娜")[number % 2]
        dataset.update({"SpecificCharacterSet": "GB18030", "PatientName": name, "PatientBirthDate": "19370819"})
        (folder := export / f"{name} {number}" / "胸部 正位").mkdir(parents=True)
        dataset.save_as(folder / "IM0")
        shutil.copy(folder / "IM0", folder / "IM0 - Copy")
        (folder / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0")
        told = ("Told Quartz ZEBULON and Mrs. Yaffle.", "已告知欧阳娜娜。")[number % 2]
        rows.append(["Yaffle", dataset.AccessionNumber, "1937-08-19", f"{row['report']} {told}"])
        expected[dataset.StudyInstanceUID] = row["report"]
    with zipfile.ZipFile(export / "last.zip", "w") as archive:
        archive.write(folder / "IM0", "a/IM0")
    shutil.rmtree(folder)
    (export / "viewer.exe").write_bytes(b"MZ")
    save_document(export / "state", dataset, uid.GrayscaleSoftcopyPresentationStateStorage)
    random.Random(0).shuffle(rows)
    with xlsxwriter.Workbook(tmp_path / "ris.xlsx") as book:
        sheet = book.add_worksheet()
        for place, cells in enumerate([["Radiology, March"], [], ["Last name", "Accession No.", "DOB", "报告"], *rows]):
            sheet.write_row(place, 0, cells)

    arguments = [export, "--reports", tmp_path / "ris.xlsx", "--dir", tmp_path / "work", "--recipe", recipe]
    with serving("up", *arguments, RADSEEK_ADMIN_KEY="k") as client:
        job = client.post("/v1/admin/rebuild", headers=bearer("k")).json()["id"]
        until(lambda: client.get(f"/v1/admin/jobs/{job}", headers=bearer("k")).json()["state"] == "succeeded")
        for study, report in expected.items():
            found = client.get(f"/v1/studies/{study}").json()
            assert (found["report"][: len(report)], len(found["images"])) == (report, 1)
        said = client.said()
    assert all(part in said for part in ("60 paired", "roughly", "Windows program", "Presentation State", "thumbnails"))
    stored = b"".join(file.read_bytes() for file in (tmp_path / "work").rglob("*") if file.is_file()).lower()
    assert not any(word.encode() in stored for word in ("zebulon", "quartz", "yaffle", "娜娜", "19370819", "1937-08"))


def test_reports_in_dicom_are_read_and_a_table_outranks_them(tmp_path):
    first, second, third = (save_image(tmp_path / "e" / name, name) for name in "123")
    findings = item("Findings", None, item("Finding", "心影增大。"), item("Finding", "No effusion."))
    observer = item("Observer's Organization", "St Elsewhere", relation="HAS OBS CONTEXT")
    save_structured_report(tmp_path / "e/a", first, observer, findings, item("Impression", "Large heart."))
    save_structured_report(tmp_path / "e/b", first, item("Findings", "Draft."), VerificationFlag="UNVERIFIED")
    save_document(tmp_path / "e/c", second, uid.EncapsulatedPDFStorage, EncapsulatedDocument=pdf("Old fracture."))
    save_document(tmp_path / "e/d", third, uid.EncapsulatedPDFStorage, EncapsulatedDocument=pdf())
    paired, alone, account = read_export(tmp_path / "e")
    assert paired == {
        "1": "Findings: 心影增大。\nNo effusion.\nImpression: Large heart.",
        "2": "Old fracture.",
        "3": None,
    }
    assert not alone
    assert "no text layer" in account
    table = write_table(tmp_path / "t.csv", [{"accession": "2", "report": "Typed."}])
    assert read_export(tmp_path / "e", table)[0] == paired | {"2": "Typed."}


def test_a_folder_of_text_files_and_pdfs_joins_by_their_names_or_what_they_state(tmp_path):
    for name in ("A1", "A2", "A3"):
        save_image(tmp_path / "e" / f"{name}.dcm", name)
    (tmp_path / "e/case 7").mkdir()
    shutil.copy(png(tmp_path / "e/case 7"), tmp_path / "e/case 7/side.png")
    (folder := tmp_path / "e/reports").mkdir()
    (folder / "A1.txt").write_bytes("\ufeffOne.\r\n".encode())
    (folder / "Jane Roe.pdf").write_bytes(pdf("Accession number: A2", "Two."))
    (folder / "A3.txt").write_bytes(b"MRN: P999\nThree.")
    (folder / "case 7.txt").write_bytes(b"Seven.")
    (folder / "old.txt").write_bytes("心影增大".encode("gbk"))
    paired, alone, account = read_export(tmp_path / "e", folder)
    assert paired == {
        "A1.dcm": "One.",
        "A2.dcm": "Accession number: A2\nTwo.",
        "A3.dcm": None,
        "blank.png": "Seven.",
        "side.png": "Seven.",
    }
    assert alone == ["MRN: P999\nThree."]
    assert "Found 5 studies" in account
    assert "Skipped 1:\n  1 x The file is not UTF-8" in account


def test_mimic_cxr_needs_no_conversion(tmp_path):
    for study, patient in (("50414267", "10000032"), ("53189527", "10000764")):
        folder = tmp_path / f"files/p10/p{patient}"
        save_image(folder / f"s{study}/02aa804e-bde0afdd.dcm", PatientID=patient)
        (folder / f"s{study}.txt").write_text(f"      FINAL REPORT\n FINDINGS: \n \n Case\n {study[:2]}.\n")
    splits = "dicom_id,study_id,subject_id,split\na,50414267,10000032,train\nb,53189527,10000764,validate\n"
    (tmp_path / "mimic-cxr-2.0.0-split.csv.gz").write_bytes(gzip.compress(splits.encode()))
    found = [
        (s.id, s.patient_id, s.split, len(s.images), Report(s.text).body) for s in Corpus(path=tmp_path).read(Skipped())
    ]
    assert found == [("50414267", "10000032", "train", 1, "Case 50."), ("53189527", "10000764", "val", 1, "Case 53.")]


def test_open_i_needs_no_conversion(tmp_path):
    (tmp_path / "ecgen-radiology").mkdir()
    (tmp_path / "ecgen-radiology/1.xml").write_text(
        """<?xml version="1.0" encoding="utf-8"?><eCitation><uId id="CXR1"/><MedlineCitation><Article><Abstract>
        <AbstractText Label="COMPARISON"/><AbstractText Label="FINDINGS">Large heart.</AbstractText>
        <AbstractText Label="IMPRESSION">Cardiomegaly.</AbstractText></Abstract></Article></MedlineCitation>
        <MeSH><major>Cardiomegaly/mild</major></MeSH><parentImage id="CXR1_1_IM-0001-3001"/></eCitation>"""
    )
    for name in ("CXR1_1_IM-0001-3001", "CXR1_1_IM-0001-4001", "CXR10_IM-0002-1001"):
        png(tmp_path).rename(tmp_path / f"{name}.png")
    assert [(s.id, len(s.images), s.text, s.labels) for s in Corpus(path=tmp_path).read(Skipped())] == [
        ("CXR1", 2, "FINDINGS: Large heart.\nIMPRESSION: Cardiomegaly.", {"Cardiomegaly"}),
        ("CXR10", 1, None, set()),
    ]


def test_localizers_screens_and_copies_are_set_aside_but_no_picture_that_only_shares_a_uid(tmp_path):
    capture = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
    for name, header in {
        "localizer": {"Modality": "CT", "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        "screen": {"Modality": "CT"} | capture,
        "radiograph": capture,
        "radiograph again": capture,
        "same uid": {"pixels": np.ones((8, 8), np.uint16)},
    }.items():
        save_image(tmp_path / name, **header)
    files = files_in(tmp_path)
    assert [file.path.name for file in key_files(files)] == ["radiograph", "same uid"]
    assert [file.path.name for file in key_files([files[0], files[0]])] == ["localizer"]


def zipped(*files):
    with zipfile.ZipFile(data := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../README.txt", "Viewer")
        for file in files:
            archive.write(file, f"DICOM/{file.stem}")
    return data.getvalue()


def test_a_zip_as_the_query_answers_as_its_files_do(sample, index, monkeypatch, tmp_path):
    files = [as_png(sample / f"images/000{number}.dcm", tmp_path) for number in (1, 2)]
    with Searcher(index) as searcher:
        assert searcher.by_image(zipped(*files)) == searcher.by_image(*files)
        for data, cause in ((zipped(), "has no image"), (zipped(*files)[:-30], "zip file is damaged")):
            with pytest.raises(InputError, match=cause):
                searcher.by_image(data)
        monkeypatch.setattr(query, "MAX_UNPACKED_BYTES", 1000)
        with pytest.raises(TooLargeError):
            searcher.by_image(zipped(*files))


def test_check_reads_no_pixels_and_lists_everything_as_text(tmp_path):
    for number in range(5):
        save_image(file := tmp_path / "e" / str(number), f"A{number}")
        file.write_bytes(file.read_bytes()[:-100])
    table = write_table(tmp_path / "=HYPERLINK(1).csv", [{"accession": f"A{n}", "report": "Text."} for n in (0, 9)])
    done = radseek("check", tmp_path / "e", "--reports", table, "--out", tmp_path / "list.csv")
    assert "1 paired, 4 with images alone, and 1 with a report alone" in done.stdout
    with (tmp_path / "list.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["outcome"] for row in rows] == ["left unpaired"] * 5 + ["paired"]
    assert rows[0]["what"] == "'=HYPERLINK(1).csv, line 3"
    assert "would overwrite" in radseek("check", tmp_path / "e", "--reports", table, "--out", table).stderr


def test_public_dicom_files_are_images_reports_or_skipped_as_listed(outside_data):
    outcomes = {}
    studies = Corpus(path=outside_data / "dicom").read(
        Skipped(lambda outcome, what, _: outcomes.setdefault(what, outcome))
    )
    images = {file.locator for study in studies for file in study.images}
    with (outside_data / "dicom/INDEX.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            path = str((outside_data / "dicom" / row["path"]).absolute())
            found = "image" if path in images else "skip" if outcomes.get(path) == "skipped" else "report"
            # A header does not show that the pixels are cut short; decoding does.
            assert row["expect"] in (found, "either") or "truncated" in path, path
    assert any("右侧少量胸腔积液" in (study.text or "") for study in studies)


@pytest.mark.parametrize(
    ("name", "text", "masked"),
    [
        ("SMITH^JOHN^A", "Smith, John has a blacksmith's lung. Told john.", "# has a blacksmith's lung. Told #."),
        ("Small^Amy", "Ms. Small has a small nodule. Small effusion.", "# has a small nodule. Small effusion."),
        ("Wang^XiaoDong=王^小东", "王小东，男。已告知王先生。", "#，男。已告知#先生。"),
        ("Mu\u0308ller^Zoë", "ZOË MÜLLER: normal.", "#: normal."),
        (
            "",
            "Patient name: Ann Lee  DOB: 1/2/1950\nAddress: 5 Elm St\nClear.",
            "Patient name: #  DOB: #\nAddress: #\nClear.",
        ),
        ("GARCIA^JOSE=张三 ZHANG", "José García, 张三. Garcia fracture.", "#, #. Garcia fracture."),
        ("Li^Na=张^力", "Li Na: linear. 张力性气胸。", "#: linear. 张力性气胸。"),
        ("", "Patient Name: John Smith DOB 01/02/1950. Large mass.", "Patient Name: # DOB #. Large mass."),
        (
            "",
            "Patient: 65 year old with a mass.\n姓名：张三，右肺结节。",
            "Patient: 65 year old with a mass.\n姓名：#，右肺结节。",
        ),
        ("", "姓名：李四 性别：男\n心影增大。", "姓名：# 性别：男\n心影增大。"),
    ],
)
def test_a_patients_name_is_masked_and_the_findings_are_not(name, text, masked):
    assert mask_person(text, [name]) == masked.replace("#", "[removed]")


@pytest.mark.parametrize(
    "text",
    [
        "MRN: 4711  Accession #: A-77\nA 1.2 x 3.4 cm nodule at T10/11.",
        "A 1.2 x 3.4 cm nodule at T10/11. 03/04/2024 10:15 AM\nElectronically signed by Ann Lee, MD",
        "March 4, 2024 [removed] A 1.2 x 3.4 cm nodule at T10/11. Dictated by:\nDr. Lee",
        "姓名：[removed] 住院号：20240001\n2024年3月4日 A 1.2 x 3.4 cm nodule at T10/11.\n报告医师：李四",
    ],
)
def test_the_model_reads_no_id_date_or_signature(text):
    assert Report(text).body == "A 1.2 x 3.4 cm nodule at T10/11."


@pytest.mark.parametrize("start", ["Exam date: 2024-03-01. ", "Dictated by John Brown. ", "Radiologist: Ann Lee\n"])
def test_a_label_takes_no_finding_with_it(start):
    findings = "Verified by CT to be calcified. Fractures of T10-11-12 and ribs 9/10/11."
    assert Report(start + findings).body.lstrip(". ") == findings


def test_offline_and_without_towers_the_message_says_what_to_do(sample, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # as behind a firewall that drops
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "none")}
        table = write_table(tmp_path / "t.csv", sample_rows(sample)[:40])
        done = radseek("train", table, "--out", tmp_path / "model", **hub, NO_PROXY="127.0.0.1")
    assert "radseek fetch" in done.stderr
    assert "Retrying" not in done.stderr


def test_a_dicomdir_stands_for_its_folder(tmp_path):
    disc = FileSet()
    for name in "12":
        required = {"StudyTime": "0900", "StudyID": name, "SeriesNumber": 1, "InstanceNumber": 1}
        disc.add(save_image(tmp_path / name, name, **required))
    disc.write(tmp_path / "disc")
    (tmp_path / "ris.csv").write_text("Accession,Report\n1,First.\n2,Second.\n")
    studies = Corpus(path=tmp_path / "disc/DICOMDIR", reports=tmp_path / "ris.csv").read(Skipped())
    assert sorted((each.patient_id, each.text, len(each.images)) for each in studies) == [
        ("P1", "First.", 1),
        ("P2", "Second.", 1),
    ]
