"""A row of a table, or a report's own file, as far as Radseek reads it."""

import re
from dataclasses import dataclass

# What anonymisers write for everybody. It neither names a patient nor contradicts one.
_NOBODY = re.compile(r"anon(?:ym(?:ous|i[sz]ed))?|unknown|removed|none|0+|x+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    image: str = ""
    report: str = ""
    study_id: str = ""
    study_uid: str = ""
    accession: str = ""
    file_name: str = ""  # without its extension; an image or its folder may have the same
    file_folder: str = ""  # the name of the folder that it is in, below the reports' own
    patient_id: str = ""
    names: tuple[str, ...] = ()  # of the patient: only to mask them
    date: str = ""  # YYYYMMDD
    modality: str = ""
    body_part: str = ""
    exam: str = ""
    status: str = ""
    line: str = ""
    split: str = ""
    labels: str = ""


def known(identifier: str) -> str:
    return "" if _NOBODY.fullmatch(identifier) else identifier
