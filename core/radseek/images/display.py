"""From a DICOM frame's stored values to what a viewer shows (DICOM PS3.4, N.2)."""

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, convert_color_space

from radseek.errors import InputError
from radseek.images.codecs import decode_frame
from radseek.images.dicom import DicomImage, number, numbers
from radseek.images.picture import Picture, Pixels, auto_window, quantise, ramp, shrink, whole

NO_WINDOW = "A window needs a greyscale DICOM. Leave out window_center and window_width."


def render_frame(image: DicomImage, index: int, side: int, window: tuple[float, float] | None = None) -> Picture:
    """The frame as a radiologist's viewer would show it, small but with enough pixels for `side`."""
    dataset = image.dataset
    frame = decode_frame(image, index, side)
    stored, peak = _stored_values(dataset, frame.values)
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
        peak = 255 if stored.max() < 256 else 65535
    small, extents = shrink(stored, frame.reduced or whole(stored), side, peak=peak)
    if small.ndim == 2:
        pixels = quantise(_grey(dataset, index, small, window))
    elif window:
        raise InputError(NO_WINDOW)
    else:
        pixels = quantise(small / (peak or 255))
        pixels = convert_color_space(pixels, "YBR_FULL", "RGB") if frame.ybr else pixels
    return Picture(pixels, extents, dataset.Columns / dataset.Rows * _pixel_aspect(dataset), index + 1, image.frames)


def _pixel_aspect(dataset: Dataset) -> float:
    """A pixel's width over its height."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "PixelAspectRatio"):
        match numbers(dataset, keyword):
            case [height, width] if 0 < height / 20 < width < height * 20:
                return width / height
    return 1


def _stored_values(dataset: Dataset, frame: Pixels) -> tuple[Pixels, int | None]:
    """The values with their sign and without their unused bits; and the largest, if they are unsigned."""
    if frame.dtype.kind == "f":
        return np.nan_to_num(frame, posinf=0, neginf=0), None
    bits = min(int(dataset.get("BitsStored") or 64), 8 * frame.itemsize)
    if dataset.get("PixelRepresentation") == 1 and frame.ndim == 2:  # colours have no sign, whatever a header says
        unused = 8 * frame.itemsize - bits
        signed = frame.view(frame.dtype.str.replace("u", "i"))
        return (signed << unused >> unused if unused else signed), None
    unsigned, peak = frame.view(frame.dtype.str.replace("i", "u")), 2**bits - 1
    return (unsigned & peak if unsigned.max() > peak else unsigned), peak


def _grey(dataset: Dataset, index: int, stored: Pixels, window: tuple[float, float] | None) -> Pixels:
    """Brightness from 0 to 1: the modality transform, then the window, then one inversion."""
    values = _modality_transform(_frame_group(dataset, index, "PixelValueTransformationSequence"), stored)
    voi = _frame_group(dataset, index, "FrameVOILUTSequence")
    brightness = _linear(values, *window) if window else _voi_transform(voi, values)
    if brightness is None or _is_blank(brightness):
        if window:
            raise InputError(f"The window shows nothing: the values run from {values.min():g} to {values.max():g}.")
        plain_bytes = values is stored and dataset.get("BitsStored") == 8 and not dataset.get("PixelRepresentation")
        brightness = ramp(values, *((0, 255) if plain_bytes else auto_window(_unpadded(dataset, stored, values))))
    inverse = (
        dataset.get("PhotometricInterpretation") == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    )
    return 1 - brightness if inverse else brightness


def _frame_group(dataset: Dataset, index: int, keyword: str) -> Dataset:
    """Where an enhanced multi-frame image keeps these attributes; for any other image, the dataset itself."""
    own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[index : index + 1]
    for groups in (*own, *(dataset.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(keyword):
            found: Dataset = groups[keyword][0]
            return found
    return dataset


def _modality_transform(attributes: Dataset, stored: Pixels) -> Pixels:
    if tables := attributes.get("ModalityLUTSequence"):
        return _look_up(tables[0], stored)[0]
    slope, intercept = number(attributes, "RescaleSlope") or 1, number(attributes, "RescaleIntercept") or 0
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept


def _voi_transform(attributes: Dataset, values: Pixels) -> Pixels | None:
    """By the first window, or else the first VOI LUT."""
    centre, width = number(attributes, "WindowCenter"), number(attributes, "WindowWidth")
    if centre is not None and width is not None and width > 0:
        function = attributes.get("VOILUTFunction")
        if function == "SIGMOID":
            return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
        return _linear(values, centre, width, exact=function == "LINEAR_EXACT")
    if tables := attributes.get("VOILUTSequence"):
        shown, white = _look_up(tables[0], values)
        return shown / white
    return None


def _linear(values: Pixels, centre: float, width: float, *, exact: bool = False) -> Pixels:
    return ramp(values, centre - width / 2, centre + width / 2 - (not exact))


def _look_up(table: Dataset, values: Pixels) -> tuple[Pixels, int]:
    """The values through a LUT, and the largest that its entries could be."""
    count, first, bits = (int(each) for each in table.LUTDescriptor)
    entries = table.LUTData
    if isinstance(entries, bytes):
        wide = ">u2" if table.original_encoding[1] is False else "<u2"
        entries = np.frombuffer(entries, "u1" if len(entries) < 2 * (count or 2**16) else wide)
    entries = np.array(entries, np.float32, ndmin=1)
    if first >= 2**15 and values.min() < 0:  # a signed first value, written as unsigned
        first -= 2**16
    rows = np.clip(np.rint(values) - first, 0, len(entries) - 1).astype(np.intp)
    return entries[rows], 2 ** max(bits, int(entries.max()).bit_length()) - 1


def _is_blank(brightness: Pixels) -> bool:
    """Whether a window misses the pixels altogether."""
    return bool(brightness.min() >= 1 or brightness.max() <= 0)


def _unpadded(dataset: Dataset, stored: Pixels, values: Pixels) -> Pixels:
    padding = numbers(dataset, "PixelPaddingValue") + numbers(dataset, "PixelPaddingRangeLimit")
    kept = values[(stored < min(padding)) | (stored > max(padding))] if padding else values
    return kept if kept.size else values
