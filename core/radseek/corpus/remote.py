"""The images and reports that a PACS holds.

An index keeps notes on each study, so that a rebuild asks only whether its instances are still the same.
"""

import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Self

import radseek
from radseek.corpus.exams import sort_files
from radseek.corpus.reasons import Skipped
from radseek.corpus.row import Row
from radseek.corpus.study import Notes
from radseek.corpus.texts import kept
from radseek.digest import digest
from radseek.errors import InputError
from radseek.images.header import Header
from radseek.images.source import Source
from radseek.pacs import listing
from radseek.pacs.address import Pacs
from radseek.pacs.connection import STUDY_UID, Connection, DeclinedError, Entry, connect
from radseek.pacs.instance import Instance
from radseek.pacs.listing import value
from radseek.pacs.study import instances_of
from radseek.parallel import in_threads
from radseek.progress import Observer, track
from radseek.reports.names import mask_person

Recall = Callable[[str], bytes | None]  # notes, by their key
_CHANGES_BY_ITSELF = ("00080056", "00081190")  # availability, and the URL


@dataclass
class _Held:
    images: list[Header] = field(default_factory=list)
    reports: list[Row] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    uids: str = ""  # a digest of all its instances'

    def packed(self) -> bytes:
        """Without the patient's name and date of birth, which the list of studies gives again."""
        return zlib.compress(json.dumps(asdict(self.of_person("", ""))).encode())

    @classmethod
    def unpacked(cls, data: bytes) -> Self:
        images, reports, skipped, uids = json.loads(zlib.decompress(data)).values()
        return cls([Header(**each) for each in images], [Row(**each) for each in reports], skipped, uids)

    def of_person(self, name: str, born: str) -> Self:
        images = [replace(each, patient_name=name, born=born) for each in self.images]
        return replace(self, images=images, reports=[replace(each, names=(name,)) for each in self.reports])


def pacs_images(
    pacs: Pacs, reports: list[Row], notes: dict[str, Notes], recall: Recall, skipped: Skipped, observer: Observer
) -> Iterator[tuple[Source, Header]]:
    """Its reports go to `reports`, and what is to be kept of each study to `notes`, by UID."""
    connection = connect(pacs.url)
    entries, threads = listing.list_studies(connection, pacs), connection.settings.connections
    found = in_threads(partial(_study, connection, recall), entries, threads, 8 * threads)
    for (held, own), entry in zip(track(found, len(entries), "Reading the PACS", observer), entries, strict=True):
        notes |= {value(entry, STUDY_UID): own} if own else {}
        reports += [replace(row, text=kept(row.report)) for row in held.reports]
        for what, why in held.skipped:
            skipped.add(what, why)
        for header in held.images:
            if not pacs.modality or header.modality in pacs.modality:
                yield Instance(pacs.url, header), header


def _study(connection: Connection, recall: Recall, entry: Entry) -> tuple[_Held, Notes | None]:
    uid, person = value(entry, STUDY_UID), (value(entry, listing.NAME), value(entry, listing.BORN))
    lasting = {tag: element for tag, element in entry.items() if tag not in _CHANGES_BY_ITSELF}
    key = digest(radseek.__version__, connection.url, json.dumps(lasting, sort_keys=True))
    try:
        if (data := recall(key)) and _is_unchanged(connection, uid, held := _Held.unpacked(data)):
            return held.of_person(*person), Notes(key, data)
        instances = instances_of(connection, uid)
    except InputError as error:
        return _Held(skipped=[(f"{connection.url}/studies/{uid}", str(error))]), None
    held = _read(instances)
    # A listing may spell a name otherwise than the files do, and the name is needed to mask reports.
    sure = held == held.of_person(*person) and value(entry, listing.INSTANCES) in ("", str(len(instances)))
    declined = any(why.startswith("The PACS") for _, why in held.skipped)
    return held, Notes(key, held.packed()) if sure and not declined else None


def _is_unchanged(connection: Connection, uid: str, held: _Held) -> bool:
    """Counts do not tell: a final report may have taken the place of a draft."""
    try:
        return digest(*sorted(listing.list_instances(connection, uid))) == held.uids
    except DeclinedError:
        return False


def _read(instances: list[Instance]) -> _Held:
    held = _Held(uids=digest(*sorted(each.header.instance_uid for each in instances)))
    skipped = Skipped(lambda _, what, why: held.skipped.append((what, why)))
    held.images = [header for _, header in sort_files(instances, held.reports, skipped)]
    held.reports = [replace(row, text=mask_person(row.report, set(row.names))) for row in held.reports]
    return held
