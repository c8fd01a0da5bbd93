"""A synthetic export of tiny DICOM files, with the table of a RIS beside it."""

from io import BytesIO
from pathlib import Path

import numpy as np

from radseek_cli.sample import radiograph

FILES_IN_A_STUDY = 4
MARK = "9999999"


def write_export(folder: Path, files: int) -> None:
    dataset, template = radiograph(np.zeros((8, 8), np.uint16), MARK), BytesIO()
    dataset.StudyInstanceUID = f"1.2.{MARK}"
    dataset.save_as(template, enforce_file_format=True)
    rows = ["Accession,MRN,Report"]
    for study in map(str, range(10**6, 10**6 + files // FILES_IN_A_STUDY)):
        (folder / "export" / study).mkdir(parents=True)
        for name in map(str, range(FILES_IN_A_STUDY)):
            (folder / "export" / study / name).write_bytes(template.getvalue().replace(MARK.encode(), study.encode()))
        rows.append(f"{study},P{study},{'The heart is normal in size. ' * 10}")
    (folder / "ris.csv").write_text("\n".join(rows))
