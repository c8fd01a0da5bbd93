"""Choose the few frames that stand for a long series or a cine loop."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from radseek.digest import digest
from radseek.images.dicom import open_image
from radseek.images.framing import KEY_FRAMES, MAX_VIEWS
from radseek.images.header import Header, read_header
from radseek.images.source import Source
from radseek.stages import checkpoint

# Files that name no series, such as PNGs, may be slices or separate views, so more of them are kept.
LOOSE_FILES = 32


def key_frames(count: int, limit: int) -> list[int]:
    """The middle frame of each of up to `limit` equal stretches."""
    kept = min(count, limit)
    return [(2 * stretch + 1) * count // (2 * kept) for stretch in range(kept)]


def key_files(files: Sequence[Source], frames: int = KEY_FRAMES) -> list[Source]:
    """Of one study's files, all of a few, or the key slices of each series in their order.

    Localizers and screen captures are left out where there are other images. Files that are no images come last, so
    that rendering can say why each is of no use.
    """
    if len(files) == 1:
        return list(files)
    headers = {file: read_header(file) for file in files}
    images = {file: header for file, header in headers.items() if header.is_image}
    images = _without_copies({file: header for file, header in images.items() if not header.is_aside} or images)
    others = [file for file, header in headers.items() if not header.is_image]
    if len(images) <= MAX_VIEWS:
        return [*images, *others]
    series = defaultdict(list)
    for file in sorted(images, key=lambda file: (images[file].series_uid, images[file].position)):
        series[images[file].series_uid].append(file)
    chosen = [each[at] for uid, each in series.items() for at in key_frames(len(each), frames if uid else LOOSE_FILES)]
    return chosen + others


def _without_copies(images: dict[Source, Header]) -> dict[Source, Header]:
    """Careless anonymisers give different pictures one UID, so the pixels decide where that and the place agree."""

    def place(header: Header) -> tuple[str, float]:
        return header.instance_uid, header.position

    uses, firsts = Counter(map(place, images.values())), dict[object, Source]()
    for file, header in images.items():
        repeated = header.instance_uid and uses[place(header)] > 1
        firsts.setdefault((place(header), _pixels(file)) if repeated else file, file)
    return {file: images[file] for file in firsts.values()}


def _pixels(file: Source) -> object:
    checkpoint()
    try:
        return digest(bytes(open_image(file.read()).pixels))
    except Exception:  # rendering says why
        return file
