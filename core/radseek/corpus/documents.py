"""Reports that are files of their own: text, PDF, DICOM structured reports, and PDFs within DICOM."""

import re
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from pathlib import PurePath

from pydicom import Dataset

from radseek.corpus.row import Row
from radseek.corpus.texts import kept
from radseek.errors import InputError
from radseek.images.decoders import Decoders
from radseek.images.dicom import read_dataset_lazily
from radseek.images.header import Header
from radseek.images.source import MemoryFile, Source
from radseek.reports.identifiers import ACCESSION, PATIENT_ID

SUFFIXES = (".txt", ".pdf")
_ACCESSION, _PATIENT_ID = (
    re.compile(rf"(?:^|(?<=[\t| ]))(?:{label})[ \t]*+[:：][ \t]*+([a-z._-]{{0,8}}\d[a-z\d_-]*)", re.I | re.M | re.X)
    for label in (ACCESSION, PATIENT_ID)
)
_EARLIER = re.compile(r"compar|prior|previous|对比|前片", re.IGNORECASE)
_NO_REPORT = re.compile(r"dose|consent|requisition|request|referral|protocol|剂量|同意书|申请单", re.IGNORECASE)
_UNHEADED = {"finding", "report text", "text", "narrative", "section heading", ""}


def read_file(source: Source, encoding: str | None) -> Row:
    """A text file or a PDF. Its name identifies it, unless it states an accession number."""
    name, data = PurePath(source.locator), source.read()
    try:
        text = _pdf_text(data) if name.suffix.lower() == ".pdf" else data.decode(encoding or "utf-8")
    except UnicodeError as error:
        raise InputError(f"The file is not {encoding or 'UTF-8'} text. Name its encoding with --encoding.") from error
    if "\0" in text:
        raise InputError("The file is not UTF-8 text. Name its encoding with --encoding, such as utf-16-le.")
    text = _tidy(text)
    own = "\n".join(line for line in text.split("\n") if not _EARLIER.search(line))
    accessions, patients = (list(dict.fromkeys(pattern.findall(own))) for pattern in (_ACCESSION, _PATIENT_ID))
    if len(patients) > 1:
        raise InputError("The file holds the reports of several patients. Give each a file of its own.")
    # Of several accession numbers, some may be those of earlier studies.
    accession = accessions[0] if len(accessions) == 1 else ""
    return Row(source.locator, text=kept(text), file_name=name.stem, accession=accession, patient_id="".join(patients))


def read_dicom(source: Source, header: Header) -> Row:
    data = source.read()
    try:
        dataset = read_dataset_lazily(BytesIO(data))
        title, pdf = str(dataset.get("DocumentTitle") or _concept(dataset)), dataset.get("EncapsulatedDocument")
        text = "\n".join(_narrative(dataset))
        draft = dataset.get("VerificationFlag") == "UNVERIFIED" or dataset.get("CompletionFlag") == "PARTIAL"
    except Exception as error:  # the parser raises nearly every type on damaged data
        raise InputError("The DICOM file is damaged or cut off. Export it again.") from error
    if _NO_REPORT.search(title):
        raise InputError("The document is no report: its title is that of a form or a protocol.")
    if not pdf and not text:
        raise InputError("The structured report has no text, only measurements or references.")
    return Row(
        source.locator,
        text=kept(_tidy(_pdf_text(pdf) if pdf else text)),
        study_uid=header.study_uid,
        accession=header.accession,
        patient_id=header.patient_id,
        names=(header.patient_name,),
        date=header.date,
        status="preliminary" if draft else "corrected" if "PredecessorDocumentsSequence" in dataset else "",
    )


def _narrative(item: Dataset, heading: str = "") -> Iterator[str]:
    """The text of a structured report's tree (DICOM PS3.3, C.17.3), without who observed it and when."""
    for child in item.get("ContentSequence") or []:
        if child.get("RelationshipType") in ("CONTAINS", "INFERRED FROM", "HAS PROPERTIES"):
            name = _concept(child)
            # A section's text often repeats its name.
            new = name.lower() not in _UNHEADED and name.lower().rstrip("s") != heading.lower().rstrip("s")
            lines = [str(child.TextValue)] if child.get("TextValue") else []
            if lines := lines + list(_narrative(child, name if new else heading)):
                yield f"{name}: " * new + "\n".join(lines)


def _concept(item: Dataset) -> str:
    return "".join(str(code.get("CodeMeaning") or "") for code in item.get("ConceptNameCodeSequence") or [])


def _pdf_text(data: bytes) -> str:
    return _pdf_reader().run(_extract_text, MemoryFile("", data))


@cache
def _pdf_reader() -> Decoders:
    """It ends with this process."""
    return Decoders(1)


def _extract_text(source: Source) -> str:
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(source.read()) as document:
            text = "\n".join(page.get_textpage().get_text_bounded() for page in document)
    except pypdfium2.PdfiumError as error:
        raise InputError("The PDF is damaged, or protected by a password.") from error
    if not text.strip():
        raise InputError("The PDF has no text layer. Run OCR on it first.")
    return text


def _tidy(text: str) -> str:
    if not (text := text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()):
        raise InputError("The file is empty.")
    return text
