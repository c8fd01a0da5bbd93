import random
from collections import Counter

import pytest

from exports import read_export, save_image
from helpers import write_table


@pytest.fixture
def join(tmp_path):
    def join(images, rows):
        for name, header in images.items():
            save_image(tmp_path / "export" / name, name, **header)
        return read_export(tmp_path / "export", write_table(tmp_path / "ris.csv", rows))

    return join


def test_versions_lines_and_shared_reports_as_a_ris_keeps_them(join):
    rows = [
        {"accession": "1", "status": "Final", "report": "Final."},
        {"accession": "1", "status": "prelim", "report": "Early."},
        {"accession": "1", "status": "Addended", "report": "ADDENDUM: Also a rib."},
        {"accession": "2", "status": "F", "report": "Final."},
        {"accession": "2", "status": "C", "report": "Corrected."},
        {"accession": "3", "status": "Final", "report": "Cancelled."},
        {"accession": "3", "status": "已取消", "report": "Cancelled."},
        {"accession": "4", "line": "10", "report": "IMPRESSION: Tenth."},
        {"accession": "4", "line": "2", "report": "FINDINGS: Second."},
        {"line": "3", "report": "None"},
        {"accession": "5; 6", "report": "Both."},
        {"accession": "7", "report": "One."},
        {"accession": "7", "report": "Another."},
    ]
    paired, alone, account = join({name: {"PatientID": "P"} for name in "1234567"}, rows)
    assert paired == {
        "1": "Final.\nADDENDUM: Also a rib.",
        "2": "Corrected.",
        "3": None,
        "4": "FINDINGS: Second.\nNone\nIMPRESSION: Tenth.",
        "5": "Both.",
        "6": "Both.",
        "7": None,
    }
    assert alone == ["Another.", "One."]
    assert "2 x The report is cancelled" in account
    assert "1 x A study has different reports" in account


DAY = {"patient_id": "P1", "date": "2024-03-31"}
LONG = {"AccessionNumber": "1234567890123456"}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ({"StudyInstanceUID": "1.2.3"}, {"Study Instance UID": "1.2.3"}),
        ({}, {"study_id": "1"}),
        ({}, DAY),
        ({}, DAY | {"exam": "XR Chest 2 views", "study_id": "unrelated"}),
        ({}, DAY | {"modality": "XR", "body part": "胸部"}),
        ({"AccessionNumber": "0012"}, DAY | {"accession": "12"}),
        (LONG, DAY | {"accession": "1.23457E+15"}),
        (LONG, DAY | {"accession": "1234567890123450"}),
        ({"PatientID": "007"}, DAY | {"accession": "1", "patient_id": "7"}),
    ],
)
def test_what_is_sure_is_paired(join, header, row):
    assert join({"1": header}, [row | {"report": "Text."}])[:2] == ({"1": "Text."}, [])


@pytest.mark.parametrize(
    ("images", "rows", "reason"),
    [
        ({"1": {}}, [{"accession": "1", "patient_id": "P2"}], "contradicts"),
        ({"1": {}}, [{"accession": "1"}, {"accession": "1", "patient_id": "P2"}], "contradicts"),
        ({"1": {"StudyInstanceUID": "1.2"}}, [{"study_uid": "1.2", "accession": "2"}], "contradicts"),
        ({"1": {}, "2": {"AccessionNumber": "1"}}, [DAY | {"accession": "1"}], "Two patients share"),
        ({"1": {}}, [DAY | {"accession": "1"}, {"accession": "1", "patient_id": "P2"}], "Two patients share"),
        ({n: {"StudyInstanceUID": "1.2"} for n in "12"}, [{"accession": "1"}], "Two patients share"),
        ({"1": {}}, [DAY | {"accession": "9"}], "No images have the report's id"),
        ({"1": {"AccessionNumber": "0012"}}, [{"accession": "12", "patient_id": "P1"}], "lost digits"),
        ({"12": {}, "0012": {}}, [{"accession": "12"}], "lost digits"),
        ({"1": LONG}, [{"accession": "1.23457E+15", "patient_id": "P1"}], "lost digits"),
        ({"1": {}}, [DAY | {"modality": "CT"}], "modality"),
        ({"1": {}}, [{"accession": "1", "modality": "CT"}], "modality"),
        ({"1": {}}, [DAY | {"body_part": "Knee"}], "body part"),
        ({"1": {}}, [DAY | {"exam": "CT CHEST W/O CONTRAST"}], "modality"),
        ({"1": {}}, [DAY | {"report": "EXAM: CT of the chest.\nCOMPARISON: Radiograph.\nClear."}], "modality"),
        ({"1": {}}, [DAY | {"report": "FINAL REPORT\nChest CT with contrast\nFINDINGS: Clear."}], "modality"),
        ({"1": {}}, [DAY | {"exam": "XR Femur"}], "body part"),
        ({"1": {}}, [DAY | {"exam": "胸部平扫"}], "modality"),
        ({"1": {"BodyPartExamined": "", "StudyDescription": "KNEE RIGHT"}}, [DAY | {"exam": "Left knee"}], "body part"),
        ({"1": {}}, [{"accession": "1", "name": "Bond, Robert", "date": "2019-01-05"}], "name and date"),
        ({"1": {}}, [{"accession": "1", "study_uid": "1.9", "patient_id": "P1"}], "UID contradicts"),
        ({"1001": {}, "234": {}}, [{"accession": "CT 1001"}, {"accession": "1,234"}], "No images have"),
        (
            {n: {"StudyInstanceUID": "1.2", "PatientID": "TEMP", "PatientName": n} for n in ("Ames", "Bond")},
            [{"accession": "Ames"}],
            "differ in their",
        ),
        ({"1": {}}, [DAY, DAY], "several reports"),
        ({"1": {}, "2": {"PatientID": "P1"}}, [DAY], "several studies"),
        ({"1": {"StudyDate": "20240304"}}, [DAY | {"date": "03/04/2024"}], "day and month"),
    ],
)
def test_what_is_in_doubt_is_kept_unpaired_with_its_reason(join, images, rows, reason):
    paired, alone, account = join(images, [{"report": f"Text {n}."} | row for n, row in enumerate(rows)])
    assert (paired, len(alone)) == (dict.fromkeys(images), len(rows))
    assert reason in account


def test_a_files_name_joins_only_within_its_folder_and_never_against_what_it_states(tmp_path):
    for file, name in (("alice/chest.dcm", "A1"), ("x", "A2")):
        save_image(tmp_path / "e" / file, name)
    (tmp_path / "r/bob").mkdir(parents=True)
    (tmp_path / "r/bob/chest.txt").write_text("Of Bob.")
    (tmp_path / "r/A2.txt").write_text("Accession: A1\nOf whom?")
    assert read_export(tmp_path / "e", tmp_path / "r")[0] == {"chest.dcm": None, "x": None}


@pytest.mark.parametrize("claim", [{"patient_id": "P2"}, {"accession": "2"}, {"study_uid": "1.9"}])
def test_a_table_of_images_that_contradicts_their_header_pairs_nothing(tmp_path, claim):
    save_image(tmp_path / "a")
    table = write_table(tmp_path / "t.csv", [{"study_id": "s", "image": "a", "report": "Text."} | claim])
    assert read_export(table)[:2] == ({"a": None}, ["Text."])


def damaged_archive(rng):
    """Few patients, days and numbers, so that they collide. A report's text is the name of its own image."""
    images, rows, long = {}, [], rng.random() < 0.4
    stripped, dates = rng.random() < 0.5, rng.choice(["2024-{m}-{d}", "{d}/{m}/2024", "{m}/{d}/2024"])
    numbers = rng.sample([f"{'0' * zeros}{n}" for n in range(1, 12) for zeros in range(3)], 14)
    for study, number in enumerate(numbers):
        patient, modality = rng.choice(["P1", "P2", "P3", "0044", "0055", "66"]), rng.choice(["CR", "CT"])
        day, month = rng.choice([("03", "04"), ("04", "03"), ("13", "04")])
        accession = f"12345678901234{study:02}" if long else number
        if rng.random() < 0.1 and rows:  # a number that another patient has too
            accession = rng.choice(
                [row["true"] for row in rows if row["patient_id"].lstrip("0") != patient.lstrip("0")] or [accession]
            )
        header = {
            "AccessionNumber": accession,
            "PatientID": patient,
            "StudyDate": f"2024{month}{day}",
            "Modality": modality,
        }
        if rng.random() < 0.1:
            header[rng.choice(list(header))] = ""
        if rng.random() < 0.05:  # an anonymiser's
            header["StudyInstanceUID"] = "1.2.3"
            header["PatientID"] = f"Q{study}"
        if rng.random() < 0.8:
            images[f"study{study}"] = header | {"PatientName": f"Name{patient}"}
        cell = rng.choice([f"{int(accession):.5E}" if long else accession.lstrip("0"), accession, ""])
        rows.append(
            {"true": accession, "accession": cell, "patient_id": patient.lstrip("0") if stripped else patient}
            | {"date": dates.format(d=day, m=month), "modality": modality, "report": f"study{study}"}
        )
    return images, rng.sample(rows, len(rows))


def test_no_damage_to_ids_and_headers_makes_a_wrong_pair(tmp_path):
    outcomes = Counter()
    for seed in range(150):
        images, rows = damaged_archive(random.Random(seed))
        for name, header in images.items():
            save_image(tmp_path / str(seed) / name, name, **header)
        paired, alone, _ = read_export(tmp_path / str(seed), write_table(tmp_path / "ris.csv", rows))
        assert {name: text for name, text in paired.items() if text not in (None, name)} == {}, seed
        assert set(paired) == set(images)
        assert {*paired.values(), *alone} - {None} == {row["report"] for row in rows}
        outcomes.update(text is None for text in paired.values())
    assert outcomes[False] > outcomes[True] / 2
