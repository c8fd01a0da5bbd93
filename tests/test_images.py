import csv
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from helpers import as_bytes
from radseek.errors import InputError, TooLargeError
from radseek.images.codecs import decode_frame
from radseek.images.dicom import open_image
from radseek.images.display import render_frame
from radseek.images.framing import Framing
from radseek.images.picture import shrink, whole
from radseek.images.render import needs_worker, render
from radseek.images.series import key_files
from radseek.images.source import MemoryFile
from radseek_cli.phantom import Findings, draw
from radseek_cli.sample import radiograph

SIDE = 64
# Odd sizes, which no codec's halving divides.
CHEST = draw(Findings(effusion="left", nodule="right"), np.random.default_rng(0), 600)[:593, :521].copy()
EXPECTED = np.asarray(Image.fromarray(CHEST / np.float32(4095) * 255).resize((SIDE, SIDE), Image.Resampling.BICUBIC))
CODECS = {
    uid.JPEG2000Lossless: lambda p: imagecodecs.jpeg2k_encode(p, codecformat="j2k", reversible=True, bitspersample=12),
    uid.JPEGLosslessSV1: lambda p: imagecodecs.jpeg8_encode(p, lossless=True, predictor=1, bitspersample=12),
    uid.JPEGExtended12Bit: lambda p: imagecodecs.jpeg8_encode(p, level=95, bitspersample=12),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
}


def encode(dataset, syntax, frame=None):
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif frame or syntax in CODECS:
        dataset.add_new("PixelData", "OB", encapsulate([bytes(frame or CODECS[syntax](dataset.pixel_array))]))
    dataset.file_meta.TransferSyntaxUID = syntax
    return as_bytes(dataset)


def grey(data):
    return render(data, SIDE)[0].square(Framing(SIDE))[..., 0].astype(float)


def dicom_of(pixels, photometric="MONOCHROME2", bits=16, **attributes):
    dataset = radiograph(CHEST, "test")
    del dataset.WindowCenter, dataset.WindowWidth
    dataset.set_pixel_data(pixels, photometric, bits)
    dataset.update(attributes)
    return dataset


def shown(values, dtype="u2", **attributes):
    return render(as_bytes(dicom_of(np.array([values], dtype), **attributes)), SIDE)[0].pixels[0].tolist()


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return [dataset]


def table(first, entries, bits):
    (dataset,) = item()
    dataset.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    dataset.add_new("LUTData", "OW", np.array(entries, "<u2").tobytes())
    return [dataset]


def saved(image, kind, **options):
    file = BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("inverted", [False, True], ids=["MONOCHROME2", "MONOCHROME1"])
@pytest.mark.parametrize(
    "syntax",
    [
        *CODECS,
        uid.RLELossless,
        uid.ExplicitVRLittleEndian,
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_every_encoding_gives_the_picture_that_was_drawn(syntax, inverted):
    data = encode(radiograph(CHEST, "test", inverted=inverted), syntax)
    assert np.abs(grey(data) - EXPECTED).mean() < (2 if syntax == uid.JPEG2000Lossless else 0.6)
    assert needs_worker(data) == (syntax not in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian))


def test_jpeg_2000_decodes_no_more_pixels_than_needed():
    image = open_image(encode(radiograph(CHEST, "test"), uid.JPEG2000Lossless))
    assert decode_frame(image, 0, SIDE)[0].shape == (75, 66)
    assert np.array_equal(decode_frame(image, 0, 512)[0], CHEST)


def test_signed_jpeg_2000_keeps_its_values_when_reduced():
    signed = CHEST.astype(np.int16) - 2048
    data = encode(dicom_of(signed, bits=12, WindowCenter=0, WindowWidth=4096), uid.JPEG2000Lossless)
    assert np.abs(grey(data) - EXPECTED).mean() < 2


def test_baseline_jpeg_in_dicom_png_and_jpeg_agree():
    image = Image.fromarray((CHEST >> 4).astype(np.uint8))
    jpeg = saved(image, "JPEG", quality=95)
    wrapped = encode(dicom_of(np.asarray(image), bits=8), uid.JPEGBaseline8Bit, jpeg)
    for data in (
        jpeg,
        wrapped,
        saved(image, "PNG"),
        saved(image.convert("RGBA"), "PNG"),
        saved(image.convert("P"), "PNG"),
    ):
        assert np.abs(grey(data) - EXPECTED).mean() < 1.5


@pytest.mark.parametrize("scale", [1, 16])
def test_16_bit_png_is_stretched_and_not_clipped(scale):
    picture = grey(saved(Image.fromarray(CHEST * scale), "PNG"))
    assert np.corrcoef(picture.ravel(), EXPECTED.ravel())[0, 1] > 0.999
    assert picture.max() > 200


def test_jpeg_is_turned_as_its_exif_says():
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = Image.fromarray((CHEST >> 4).astype(np.uint8)).rotate(90, expand=True)
    assert np.abs(grey(saved(turned, "JPEG", exif=exif, quality=95)) - EXPECTED).mean() < 1.5


def test_colour_survives_each_way_of_storing_it():
    orange = np.full((32, 32, 3), (250, 120, 10), np.uint8)
    ybr = np.asarray(Image.fromarray(orange).convert("YCbCr"))
    jpeg = saved(Image.fromarray(orange), "JPEG", quality=95)
    for data in (
        as_bytes(dicom_of(orange, "RGB", 8)),
        as_bytes(dicom_of(orange, "RGB", 8, PixelRepresentation=1)),
        as_bytes(dicom_of(orange.astype("u2") * 16, "RGB", 12, PixelRepresentation=1)),
        as_bytes(dicom_of(ybr, "YBR_FULL", 8)),
        encode(dicom_of(orange, "RGB", 8), uid.RLELossless),
        encode(dicom_of(ybr, "YBR_FULL", 8), uid.JPEGBaseline8Bit, jpeg),
        jpeg,
    ):
        assert render(data, SIDE)[0].square(Framing(SIDE))[5, 5].tolist() == pytest.approx([250, 120, 10], abs=3)


def test_rescale_comes_before_the_window_and_inversion_last():
    attributes = {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": [0.5, 9], "WindowWidth": [101, 9]}
    assert shown([0, 475, 485, 525, 900], **attributes) == [0, 0, 51, 255, 255]
    assert shown([0, 475, 485, 525, 900], photometric="MONOCHROME1", **attributes) == [255, 255, 204, 0, 0]


def test_modality_and_voi_lookup_tables():
    voi = table(10, [0, 819, 4095], 12)
    assert shown([0, 10, 11, 12, 99], VOILUTSequence=voi) == [0, 0, 51, 255, 255]
    assert shown([0, 10, 11, 12, 99], VOILUTSequence=voi, photometric="MONOCHROME1") == [255, 255, 204, 0, 0]
    assert shown([0, 1, 2], ModalityLUTSequence=table(0, [12, 10, 11], 16), VOILUTSequence=voi) == [255, 0, 51]


def test_sigmoid_window():
    assert shown([75, 125], WindowCenter=100, WindowWidth=100, VOILUTFunction="SIGMOID") == [69, 186]


def test_enhanced_multi_frame_takes_rescale_and_window_from_its_groups():
    groups = item(
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1000),
        FrameVOILUTSequence=item(WindowCenter=0.5, WindowWidth=101),
    )
    assert shown([950, 970, 1050], SharedFunctionalGroupsSequence=groups) == [0, 51, 255]


def test_without_a_window_padding_does_not_set_the_range():
    assert shown([-2000, 0, 200, 1000], "i2", PixelPaddingValue=-2000) == pytest.approx([0, 0, 51, 255], abs=1)


def test_bits_above_those_stored_are_ignored():
    dataset = radiograph(CHEST, "test")
    dataset.PixelData = (CHEST | 0x8000).tobytes()
    assert np.abs(grey(as_bytes(dataset)) - EXPECTED).mean() < 1


@pytest.mark.parametrize("peak", [None, 4095])
def test_shrinking_is_the_mean_of_blocks(peak):
    pixels = CHEST[:512, :384]
    assert np.allclose(shrink(pixels, whole(pixels), SIDE, peak=peak)[0], pixels.reshape(128, 4, 128, 3).mean((1, 3)))


def test_thumbnail_keeps_the_proportions():
    width, height = Image.open(BytesIO(render(as_bytes(radiograph(CHEST[:200].copy(), "t")), SIDE)[0].thumbnail())).size
    assert width / height == pytest.approx(521 / 200, rel=0.02)


def test_a_cine_loop_gives_evenly_spread_frames():
    frames = np.arange(32, dtype=np.uint8)[:, None, None] * np.ones((8, 8), np.uint8)
    assert [each.pixels[0, 0] for each in render(as_bytes(dicom_of(frames, bits=8)), SIDE)] == list(range(2, 32, 4))


def test_a_series_gives_key_slices_in_order_of_position():
    axial = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    files = [
        MemoryFile(str(z), as_bytes(dicom_of(CHEST[:4, :4].copy(), ImagePositionPatient=[0, 0, int(z)], **axial)))
        for z in np.random.default_rng(0).permutation(16)
    ]
    assert [int(file.locator) for file in key_files(files)] == list(range(1, 16, 2))


def without_pixels():
    dataset = radiograph(CHEST, "test")
    del dataset.PixelData
    return as_bytes(dataset)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>" + b" " * 500, "HTML"),
        (b"hello", "not DICOM, PNG or JPEG"),
        (without_pixels(), "no pixel data"),
        (as_bytes(radiograph(CHEST, "test"))[:-999], "cut off"),
        (as_bytes(radiograph(CHEST, "test"))[:200], "cut off"),
        *((encode(radiograph(CHEST, "test"), syntax)[:-999], "cut off") for syntax in CODECS),
        (saved(Image.fromarray(CHEST), "PNG")[:-999], "cut off"),
        (saved(Image.fromarray(CHEST >> 4).convert("L"), "JPEG")[:-999], "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        render(data, SIDE)


def test_too_many_pixels_are_refused_from_the_header():
    with pytest.raises(TooLargeError, match="limit"):
        render(as_bytes(dicom_of(CHEST, Rows=60000, Columns=60000)), SIDE)


def test_public_dicom_files_render_like_dcmtk(outside_data):
    folder = outside_data / "dicom"
    with (folder / "INDEX.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        data = (folder / row["path"]).read_bytes()
        if row["expect"] == "skip":
            with pytest.raises(InputError):
                render(data, 224)
        elif row["expect"] == "image":
            ours = Image.fromarray(render_frame(open_image(data), 0, 224).pixels).convert("RGB")
            if row["reference_png"]:
                theirs = Image.open(folder / row["reference_png"]).convert("RGB")
                ours = ours.resize(theirs.size, Image.Resampling.BOX)
                assert np.corrcoef(np.ravel(ours), np.ravel(theirs))[0, 1] > 0.95, row["path"]


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_16_bit_png_with_several_channels_renders_like_the_grey_one(channels):
    layered = grey(bytes(imagecodecs.png_encode(np.dstack([CHEST] * channels))))
    assert np.abs(layered - grey(saved(Image.fromarray(CHEST), "PNG"))).max() <= 1


@pytest.mark.parametrize("tile", [128, 100, 173])
def test_tiled_jpeg_2000(tile):
    frame = saved(Image.fromarray(CHEST), "JPEG2000", tile_size=(tile, tile), no_jp2=True)
    data = encode(dicom_of(CHEST, WindowCenter=2048, WindowWidth=4096), uid.JPEG2000Lossless, frame)
    assert np.abs(grey(data) - EXPECTED).mean() < 2


def test_proportions_follow_the_pixel_spacing():
    assert render(as_bytes(dicom_of(CHEST[:100, :50].copy(), PixelSpacing=[1, 2])), SIDE)[0].aspect == 1


def test_stray_files_never_take_the_place_of_images():
    png = saved(Image.new("L", (2, 2)), "PNG")
    files = [MemoryFile(f"{n}{kind}", data) for n in range(12) for kind, data in ((".png", png), (".json", b"{}"))]
    assert key_files(files) == files[::2] + files[1::2]


def test_a_window_that_is_no_number_is_ignored():
    assert shown([0, 200, 1000], WindowCenter="NaN", WindowWidth=100) == shown([0, 200, 1000])
