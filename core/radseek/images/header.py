"""What a file is, and the few DICOM attributes that describe its study and place it in its series."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset, uid

from radseek.errors import InputError
from radseek.images.dicom import check_is_picture, is_dicom, number, numbers, read_dataset_lazily, sop_class
from radseek.images.raster import JPEG, PNG
from radseek.images.source import Source, is_remote
from radseek.stages import checkpoint

_KEYWORDS = {
    "study_uid": "StudyInstanceUID",
    "series_uid": "SeriesInstanceUID",
    "instance_uid": "SOPInstanceUID",
    "accession": "AccessionNumber",
    "patient_id": "PatientID",
    "patient_name": "PatientName",
    "date": "StudyDate",
    "modality": "Modality",
    "body_part": "BodyPartExamined",
    "description": "StudyDescription",
    "view": "ViewPosition",
    "sex": "PatientSex",
    "age": "PatientAge",
    "born": "PatientBirthDate",
}
_REPORTS = (uid.BasicTextSRStorage, uid.EnhancedSRStorage, uid.ComprehensiveSRStorage, uid.Comprehensive3DSRStorage)
_OTHER_FORMATS = {b"<": "an HTML or XML page", b"%PDF": "a PDF", b"PK": "a zip file", b"{": "JSON", b"GIF8": "a GIF"}
_OTHER_FORMATS |= {b"MZ": "a Windows program", b"\xd0\xcf\x11\xe0": "an Office file or a cache of thumbnails"}
_ASIDE = {"LOCALIZER", "SCOUT", "SCREEN SAVE", "SCREENSHOT", "PATIENT_INFO", "DOSE_INFO"}
# What these write as Secondary Capture is a screen or a form. From the rest, it may well be the radiograph itself.
_CAPTURES_SCREENS = {"CT", "MR", "PT", "DOC"}


@dataclass(frozen=True, slots=True)
class Header:
    problem: str = ""  # why the file is no image
    is_report: bool = False
    is_aside: bool = False  # a localizer or a screen capture
    study_uid: str = ""
    series_uid: str = ""
    instance_uid: str = ""
    accession: str = ""
    patient_id: str = ""
    patient_name: str = ""
    date: str = ""
    modality: str = ""
    body_part: str = ""
    description: str = ""
    view: str = ""
    sex: str = ""
    age: str = ""
    born: str = ""
    position: float = 0  # along the slice normal, or else the instance number
    frames: int = 1

    @property
    def is_image(self) -> bool:
        return not self.problem


def read_header(source: Source) -> Header:
    """It reads no pixel, and raises nothing about the file."""
    checkpoint()
    if is_remote(source):
        return source.header
    try:
        with source.open() as file:
            if not is_dicom(start := file.read(256)):
                return Header("" if start.startswith((PNG, JPEG)) else why_no_image(start))
            file.seek(0)
            return describe(read_dataset_lazily(file, stop_before_pixels=True))
    except InputError as error:
        return Header(str(error))
    except Exception:  # the parser raises nearly every type on damaged data
        return Header("The DICOM file is damaged or cut off. Export it again.")


def why_no_image(start: bytes) -> str:
    """For a file that starts so, and is not DICOM, PNG or JPEG."""
    if not start:
        return "The file is empty."
    start = start.lstrip(b"\xef\xbb\xbf \t\r\n")
    found = next((f": it is {name}" for magic, name in _OTHER_FORMATS.items() if start.startswith(magic)), "")
    return f"The file is not DICOM, PNG or JPEG{found}."


def describe(dataset: Dataset) -> Header:
    texts = {name: str(dataset.get(keyword) or "").strip() for name, keyword in _KEYWORDS.items()}
    kind, problem = sop_class(dataset), ""
    try:
        check_is_picture(kind, has_pixels="Rows" in dataset)
    except InputError as error:
        problem = str(error)
    types = dataset.get("ImageType") or []
    captured = bool(kind and "Secondary Capture" in kind.name)
    screen = texts["modality"] in _CAPTURES_SCREENS or dataset.get("ConversionType") == "SD"
    return Header(
        problem,
        is_report=kind in (*_REPORTS, uid.EncapsulatedPDFStorage),
        is_aside=bool(_ASIDE.intersection([types] if isinstance(types, str) else types)) or (captured and screen),
        position=_position(dataset),
        frames=max(1, int(number(dataset, "NumberOfFrames") or 1)),
        **texts,
    )


def _position(dataset: Dataset) -> float:
    origin, axes = numbers(dataset, "ImagePositionPatient"), numbers(dataset, "ImageOrientationPatient")
    if len(origin) == 3 and len(axes) == 6:
        return float(np.linalg.det([axes[:3], axes[3:], origin]))
    return number(dataset, "InstanceNumber") or 0
