"""Small files, as a PACS and a RIS export them."""

import numpy as np
from pydicom import Dataset, uid

from radseek.corpus import Corpus, Skipped
from radseek_cli.sample import radiograph


def save_image(path, name="1", pixels=None, **header):
    """Its accession number is `name`, and its patient P + `name`."""
    pixels = np.random.default_rng(0).integers(4096, size=(8, 8), dtype=np.uint16) if pixels is None else pixels
    dataset = radiograph(pixels, name)
    dataset.update({"StudyDate": "20240331"} | header)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return dataset


def save_document(path, image, kind, **content):
    """A DICOM file of the same study, without pixels."""
    dataset = Dataset()
    dataset.update(image)
    for keyword in ("PixelData", "Rows", "Columns"):
        del dataset[keyword]
    dataset.update({"SOPClassUID": kind, "SpecificCharacterSet": "GB18030"} | content)
    dataset.save_as(path, implicit_vr=True, enforce_file_format=True)


def item(name, text=None, *children, relation="CONTAINS"):
    concept, node = Dataset(), Dataset()
    concept.CodeMeaning, node.RelationshipType, node.ConceptNameCodeSequence = name, relation, [concept]
    node.update({"TextValue": text} if text else {"ContentSequence": list(children)})
    return node


def save_structured_report(path, image, *items, **content):
    save_document(path, image, uid.BasicTextSRStorage, ContentSequence=list(items), **content)


def pdf(*lines):
    """With no table of offsets, which readers rebuild."""
    text = "BT /F1 10 Tf 14 TL 40 700 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    font = "<< /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 4 0 R /Resources {font} >>",
        f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n".encode()


def read_export(path, reports=None, **options):
    """Each image file's report, by the file's name; the reports that stand alone; and the account."""
    studies = Corpus(path=path, reports=reports, **options).read(skipped := Skipped())
    paired = {file.locator.rpartition("/")[2]: study.text for study in studies for file in study.images}
    return paired, sorted(study.text for study in studies if not study.images), skipped.account()
