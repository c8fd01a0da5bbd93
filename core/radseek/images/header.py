"""The few DICOM attributes that place an image in its study and series."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from radseek.images.dicom import is_dicom, number, numbers, read_dataset_lazily
from radseek.images.raster import JPEG, PNG
from radseek.images.source import Source

_KEYWORDS = {
    "study_uid": "StudyInstanceUID",
    "series_uid": "SeriesInstanceUID",
    "patient_id": "PatientID",
    "modality": "Modality",
    "body_part": "BodyPartExamined",
}


@dataclass(frozen=True, slots=True)
class Header:
    is_image: bool = False
    study_uid: str = ""
    series_uid: str = ""
    patient_id: str = ""
    modality: str = ""
    body_part: str = ""
    position: float = 0  # along the slice normal, or else the instance number


def read_header(source: Source) -> Header:
    """Empty for a file that cannot be read; rendering it gives the reason."""
    try:
        with source.open() as file:
            if not is_dicom(start := file.read(132)):
                return Header(is_image=start.startswith((PNG, JPEG)))
            file.seek(0)
            dataset = read_dataset_lazily(file, stop_before_pixels=True)
            texts = {name: str(dataset.get(keyword) or "").strip() for name, keyword in _KEYWORDS.items()}
            return Header(is_image="Rows" in dataset, position=_position(dataset), **texts)
    except Exception:
        return Header()


def _position(dataset: Dataset) -> float:
    origin, axes = numbers(dataset, "ImagePositionPatient"), numbers(dataset, "ImageOrientationPatient")
    if len(origin) == 3 and len(axes) == 6:
        return float(np.cross(axes[:3], axes[3:]) @ origin)
    return number(dataset, "InstanceNumber") or 0
