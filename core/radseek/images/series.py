"""Choose the few frames that stand for a long series or a cine loop."""

from collections import defaultdict
from collections.abc import Sequence

from radseek.images.framing import KEY_FRAMES, MAX_VIEWS
from radseek.images.header import read_header
from radseek.images.source import Source

# Files that name no series, such as PNGs, may be slices or separate views, so more of them are kept.
LOOSE_FILES = 32


def key_frames(count: int, limit: int) -> list[int]:
    """The middle frame of each of up to `limit` equal stretches."""
    kept = min(count, limit)
    return [(2 * stretch + 1) * count // (2 * kept) for stretch in range(kept)]


def key_files(files: Sequence[Source], frames: int = KEY_FRAMES) -> list[Source]:
    """Of one study's files, all of a few, or the key slices of each series in their order.

    Files that are no images come last, so that rendering can say why each is of no use.
    """
    if len(files) <= MAX_VIEWS:
        return list(files)
    series: dict[str, list[tuple[float, int]]] = defaultdict(list)
    others = []
    for place, file in enumerate(files):
        if (header := read_header(file)).is_image:
            series[header.series_uid].append((header.position, place))
        else:
            others.append(file)
    chosen = []
    for series_uid, slices in sorted(series.items()):
        slices.sort()
        chosen += [files[slices[at][1]] for at in key_frames(len(slices), frames if series_uid else LOOSE_FILES)]
    return chosen + others
