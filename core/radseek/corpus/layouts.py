"""Public collections in their own layouts, as the rows of a table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from radseek.corpus import documents
from radseek.corpus.grids import read_grids
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.table import split_name
from radseek.corpus.texts import kept
from radseek.errors import InputError
from radseek.images.source import DiskFile

# MIMIC-CXR: p10000032/s50414267.txt, beside the folder p10000032/s50414267 of DICOM or JPEG files.
_MIMIC = re.compile(r"/p(?P<patient>\d{8})/s(?P<study>\d{8})(?:(?P<report>\.txt)|/[^/]+\.(?P<format>dcm|jpg))$")
# Open-i: ecgen-radiology/1.xml, with CXR1_1_IM-0001-3001.png or 1_IM-0001-3001.dcm anywhere.
_OPEN_I = re.compile(
    r"/ecgen-radiology/(?P<study>\d+)\.xml$|/(?:CXR)?(?P<of>\d+)_(?:\d+_)?IM-[\d-]+\.(?P<format>dcm|png)$"
)
_OPEN_I_SECTIONS = ("INDICATION", "COMPARISON", "FINDINGS", "IMPRESSION")


def layout_rows(files: Sequence[DiskFile], skipped: Skipped) -> list[Row]:
    """None unless the files are those of MIMIC-CXR or of Open-i."""
    return list(_mimic(files, skipped)) or list(_open_i(files, skipped))


def _mimic(files: Sequence[DiskFile], skipped: Skipped) -> Iterator[Row]:
    found = [(file, match) for file in files if (match := _MIMIC.search(file.path.as_posix()))]
    if not any(match["report"] for _, match in found):
        return
    splits: dict[str | None, str] = {}
    for table in (file.path for file in files if re.fullmatch(r"mimic-cxr-.*-split\.csv(\.gz)?", file.path.name)):
        for grid in read_grids(table, None, len):
            header, *rows = [cells for _, cells in grid] or [[]]
            records = (dict(zip(header, cells, strict=False)) for cells in rows)
            splits |= {each.get("study_id"): split_name(each.get("split", "")) for each in records}
    as_dicom = {match["study"] for _, match in found if match["format"] == "dcm"}
    for file, match in found:
        study = match["study"]
        try:
            image, report = ("", documents.read_file(file, None).report) if match["report"] else (file.locator, "")
        except InputError as error:
            skipped.add(file.locator, str(error))
            continue
        if match["format"] != "jpg" or study not in as_dicom:
            yield Row(
                file.locator, image, kept(report), study, patient_id=match["patient"], split=splits.get(study, "")
            )


def _open_i(files: Sequence[DiskFile], skipped: Skipped) -> Iterator[Row]:
    found = [(file, match) for file in files if (match := _OPEN_I.search(file.path.as_posix()))]
    reports = {match["study"]: file for file, match in found if match["study"]}
    images: dict[str, dict[str, list[DiskFile]]] = defaultdict(lambda: defaultdict(list))
    for file, match in found if reports else []:
        if match["of"]:
            images[match["of"]][match["format"]].append(file)
    for study, formats in images.items():
        yield from (
            Row(file.locator, file.locator, study_id=f"CXR{study}") for file in formats["dcm"] or formats["png"]
        )
    for study, file in reports.items():
        try:
            record = ElementTree.fromstring(file.read())
        except InputError, ElementTree.ParseError:
            skipped.add(file.locator, "The XML file is damaged or cut off. Copy it again.")
            continue
        texts = {each.get("Label"): (each.text or "").strip() for each in record.iter("AbstractText")}
        report = "\n".join(f"{name}: {texts[name]}" for name in _OPEN_I_SECTIONS if texts.get(name))
        labels = ";".join((each.text or "").partition("/")[0] for each in record.iterfind("MeSH/major"))
        stated = texts.get("FINDINGS") or texts.get("IMPRESSION")
        yield Row(file.locator, text=kept(report) if stated else "", study_id=f"CXR{study}", labels=labels)
