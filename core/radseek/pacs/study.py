"""The instances of one study, with their headers."""

import re
from contextlib import suppress
from typing import Any

from pydicom import DataElement, Dataset, FileMetaDataset

from radseek.environment import from_environment
from radseek.errors import ConflictError, InputError, NotFoundError
from radseek.images.header import Header, describe
from radseek.pacs.connection import STUDY_UID, UID, Connection, DeclinedError, Entry, connect
from radseek.pacs.instance import Instance
from radseek.pacs.listing import ACCESSION, find_studies, value
from radseek.pacs.settings import PacsSettings

_GROUPS_READ = ("0008", "0010", "0018", "0020", "0028")


def instances_of(connection: Connection, study_uid: str) -> list[Instance]:
    """From the study's metadata, which no server caps."""
    if not UID.fullmatch(study_uid):
        raise InputError("The study's UID is malformed.")

    def metadata(client: Any) -> list[Header]:
        if not (entries := client.retrieve_study_metadata(study_uid)):
            raise DeclinedError("The PACS gives no instance of the study.")
        return list(map(_header, entries))

    headers = connection.fetch(metadata)
    headers.sort(key=lambda each: (each.series_uid, each.position, each.instance_uid))  # the server's order may vary
    return [Instance(connection.url, header) for header in headers]


def named_study(name: str) -> list[Instance]:
    """The images of the study with this UID or accession number, in the PACS that RADSEEK_PACS_URL names."""
    if not (url := from_environment(PacsSettings).url):
        raise ConflictError("No PACS is set up for queries. Set RADSEEK_PACS_URL to its DICOMweb root.")
    if not re.fullmatch(r"[^*?,\\]{1,64}", name := name.strip()) or not name.isprintable():
        raise InputError("study: give one study's UID or accession number, of up to 64 characters, with no wildcard.")
    connection = connect(url)

    def having(tag: str) -> list[str]:
        return [uid for uid, entry in find_studies(connection, {tag: name}).items() if value(entry, tag) == name]

    found = ("." in name and UID.fullmatch(name) and having(STUDY_UID)) or having(ACCESSION)
    if len(found) > 1:
        raise InputError(
            f"study: {len(found):,} studies have this accession number: {', '.join(found[:20])}. Name one."
        )
    with suppress(DeclinedError):
        if found:
            return instances_of(connection, found[0])
    raise NotFoundError("The PACS has no study with this UID or accession number.")


def _header(entry: Entry) -> Header:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    for tag, element in entry.items():
        if tag.startswith(_GROUPS_READ) and element.get("Value") and element.get("vr", "SQ") != "SQ":
            with suppress(ValueError, TypeError, OverflowError):  # a malformed value counts as absent
                dataset.add(DataElement.from_json(Dataset, tag, element["vr"], element["Value"], "Value"))
    header = describe(dataset)
    if not all(map(UID.fullmatch, (header.study_uid, header.series_uid, header.instance_uid))):
        return Header("A UID of the instance is missing or malformed.", instance_uid=header.instance_uid[:64])
    return header
