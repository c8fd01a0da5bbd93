"""The instances of one study, with their headers."""

import re
from contextlib import suppress

from pydicom import DataElement, Dataset, FileMetaDataset

from radseek.environment import from_environment
from radseek.errors import ConflictError, InputError, NotFoundError
from radseek.images.header import Header, describe
from radseek.pacs.connection import Connection, DeclinedError, connect
from radseek.pacs.instance import Instance
from radseek.pacs.listing import ACCESSION, STUDY_UID, Entry, find_studies, value
from radseek.pacs.settings import PacsSettings

_UID = re.compile(r"[0-9A-Za-z][0-9A-Za-z._-]{0,127}")  # what may go into a URL's path; real ones bend the standard
_GROUPS_READ = ("0008", "0010", "0018", "0020", "0028")


def instances_of(connection: Connection, study_uid: str) -> list[Instance]:
    """From the study's metadata, which no server caps."""
    if not _UID.fullmatch(study_uid):
        raise InputError("The study's UID is malformed.")
    headers = connection.ask(lambda client: list(map(_header, client.retrieve_study_metadata(study_uid))))
    headers.sort(key=lambda each: (each.series_uid, each.position, each.instance_uid))  # the server's order may vary
    return [Instance(connection.url, header) for header in headers]


def named_study(name: str) -> list[Instance]:
    """The images of the study with this UID or accession number, in the PACS that RADSEEK_PACS_URL names."""
    if not (url := from_environment(PacsSettings).url):
        raise ConflictError("No PACS is set up for queries. Set RADSEEK_PACS_URL to its DICOMweb root.")
    if not re.fullmatch(r"[^*?,\\]{1,64}", name := name.strip()) or not name.isprintable():
        raise InputError("study: give one study's UID or accession number, of up to 64 characters, with no wildcard.")
    connection, tag = connect(url), STUDY_UID if re.fullmatch(r"\d+(\.\d+){3,}", name, re.ASCII) else ACCESSION
    found = [uid for uid, entry in find_studies(connection, {tag: name}).items() if value(entry, tag) == name]
    if len(found) > 1:
        raise InputError(
            f"study: {len(found):,} studies have this accession number: {', '.join(found[:20])}. Name one."
        )
    with suppress(DeclinedError):
        if found and (instances := instances_of(connection, found[0])):
            return instances
    raise NotFoundError("The PACS has no study with this UID or accession number.")


def _header(entry: Entry) -> Header:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    for tag, element in entry.items():
        if tag.startswith(_GROUPS_READ) and element.get("Value") and element["vr"] != "SQ":
            with suppress(ValueError, TypeError, OverflowError):  # a malformed value counts as absent
                dataset.add(DataElement.from_json(Dataset, tag, element["vr"], element["Value"], "Value"))
    header = describe(dataset)
    if not all(map(_UID.fullmatch, (header.study_uid, header.series_uid, header.instance_uid))):
        return Header("A UID of the instance is missing or malformed.", instance_uid=header.instance_uid[:64])
    return header
