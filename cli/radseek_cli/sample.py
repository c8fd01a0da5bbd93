"""The demo's synthetic archive: DICOM phantoms and a table of their reports."""

import csv
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from radseek.durable import staging
from radseek.images.picture import Pixels
from radseek.progress import Observer, track, unobserved
from radseek_cli.phantom import Findings, Language, describe, draw

TABLE = "studies.csv"
QUERY_IMAGE = "query-large-heart-left-effusion.dcm"
QUERY_TEXT = "A nodule in the right upper lung."


def write_sample(
    folder: Path, studies: int = 400, *, side: int = 384, language: Language = "en", observer: Observer = unobserved
) -> None:
    """The archive, and beside it a radiograph that it does not hold."""
    rng = np.random.default_rng(0)
    with staging(folder) as draft, (draft / TABLE).open("w", encoding="utf-8", newline="") as file:
        (draft / "images").mkdir()
        table = csv.writer(file)
        table.writerow(["study_id", "patient_id", "image", "report"])
        for number in track(range(1, studies + 1), studies, "Drawing synthetic radiographs", observer):
            name, findings = f"{number:04}", Findings.random(rng)
            image = radiograph(draw(findings, rng, side), name, inverted=number % 3 == 0)
            image.PatientSex, image.PatientAge = "FM"[number % 2], f"{20 + number * 37 % 70:03}Y"
            image.StudyDate = f"{date(2020, 1, 1) + timedelta(number * 101 % 1800):%Y%m%d}"
            image.save_as(draft / "images" / f"{name}.dcm", enforce_file_format=True)
            table.writerow([name, image.PatientID, f"images/{name}.dcm", describe(findings, rng, language)])
        query = draw(Findings(large_heart=True, effusion="left"), rng, side)
        radiograph(query, "query").save_as(draft / QUERY_IMAGE, enforce_file_format=True)


def radiograph(pixels: Pixels, name: str, *, inverted: bool = False) -> Dataset:
    """Twelve-bit pixels as a computed radiograph."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.ComputedRadiographyImageStorage
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.SOPInstanceUID = (
        uid.generate_uid(entropy_srcs=["radseek phantom", level, name]) for level in ("study", "series", "instance")
    )
    dataset.PatientName, dataset.PatientID, dataset.AccessionNumber = "Demo^Subject", f"P{name}", name
    dataset.Modality, dataset.BodyPartExamined, dataset.ViewPosition = "CR", "CHEST", "PA"
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
    stored, photometric = (4095 - pixels, "MONOCHROME1") if inverted else (pixels, "MONOCHROME2")
    dataset.set_pixel_data(stored, photometric, 12, generate_instance_uid=False)
    return dataset
