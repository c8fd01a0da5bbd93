"""Choose the few frames that stand for a long series or a cine loop."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from radseek.digest import digest
from radseek.errors import InputError
from radseek.images.dicom import open_image
from radseek.images.framing import KEY_FRAMES, MAX_VIEWS
from radseek.images.header import Header, read_header
from radseek.images.source import Source, is_remote
from radseek.stages import checkpoint

# Files that name no series, such as PNGs, may be slices or separate views, so more of them are kept.
LOOSE_FILES = 32


def key_frames(count: int, limit: int) -> list[int]:
    """The middle frame of each of up to `limit` equal stretches."""
    kept = min(count, limit)
    return [(2 * stretch + 1) * count // (2 * kept) for stretch in range(kept)]


def chosen_frame(frame: int, count: int) -> int:
    """Counted from 0."""
    if frame > count:
        raise InputError(f"frame: there is no frame {frame:,}; the last is {count:,}.")
    return frame - 1


def key_files(files: Sequence[Source], frames: int = KEY_FRAMES) -> list[Source]:
    """Of one study's files, all of a few, or the key slices of each series in their order.

    Localizers and screen captures are left out where there are other images. Files that are no images come last, so
    that rendering can say why each is of no use.
    """
    if len(files) == 1:
        return [needed_of(files[0], frames)]
    headers = {file: read_header(file) for file in files}
    chosen = [needed_of(file, frames) for file in thin(in_order(headers), frames)]
    return chosen + [file for file, header in headers.items() if not header.is_image]


def needed_of(file: Source, frames: int, frame: int | None = None) -> Source:
    """Of a remote file, only its key frames; or the one that is chosen."""
    if not is_remote(file):
        return file
    count = file.header.frames
    return file.only([chosen_frame(frame, count)] if frame else key_frames(count, frames))


def in_order(headers: Mapping[Source, Header]) -> dict[Source, Header]:
    """A study's images, each once: a few views as they were given, and else by series and position."""
    images = {file: header for file, header in headers.items() if header.is_image}
    images = _without_copies({file: header for file, header in images.items() if not header.is_aside} or images)
    if len(images) <= MAX_VIEWS:
        return images
    return dict(sorted(images.items(), key=lambda each: (each[1].series_uid, each[1].position)))


def thin(images: Mapping[Source, Header], frames: int) -> list[Source]:
    if len(images) <= MAX_VIEWS:
        return list(images)
    series = defaultdict(list)
    for file, header in images.items():
        series[header.series_uid].append(file)
    return [each[at] for uid, each in series.items() for at in key_frames(len(each), frames if uid else LOOSE_FILES)]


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
