"""Choose the few frames that stand for a long series or a cine loop."""

from collections import defaultdict
from collections.abc import Sequence

from radseek.images.header import read_header
from radseek.images.source import Source

KEY_FRAMES = 8


def key_frames(count: int) -> list[int]:
    """The middle frame of each of up to `KEY_FRAMES` equal stretches."""
    kept = min(count, KEY_FRAMES)
    return [(2 * stretch + 1) * count // (2 * kept) for stretch in range(kept)]


def key_files(files: Sequence[Source]) -> list[Source]:
    """Of one study's files, those to decode: all of a few, or the key slices of each series."""
    if len(files) <= KEY_FRAMES:
        return list(files)
    series: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for place, file in enumerate(files):
        header = read_header(file)
        series[header.series_uid].append((header.position, place))
    ordered = (sorted(slices) for slices in series.values())
    return [files[slices[index][1]] for slices in ordered for index in key_frames(len(slices))]
