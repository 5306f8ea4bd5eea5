"""Pixels as a viewer shows them."""

import concurrent.futures
import io
import struct
import threading

import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin

from tagkd.data.reader import read_records
from tagkd.media import hidden, images
from tagkd.media.issues import Severity
from tagkd.share.copies import clean_copy
from tests.helpers import FIXTURES, photo_with, raw_file, xmp

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8))


def saved(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_picture(progressive):
    whole = saved(NOISE, "JPEG", progressive=progressive)
    assert images.decode(whole[:-2]).tobytes() == images.decode(whole).tobytes()
    with pytest.raises(images.BadImageError, match="cut short"):
        images.decode(whole[:-300])


@pytest.mark.parametrize("value", [np.float32(0.4), np.uint16(102 * 257)], ids=repr)
@pytest.mark.parametrize("brightest", [1, 2])
def test_depth_comes_from_the_format_and_not_from_the_brightest_pixel(value, brightest):
    values = np.full((4, 4), value)
    values[0, 0] *= brightest
    assert images.decode(saved(Image.fromarray(values), "TIFF")).getpixel((3, 3)) == (102,) * 3


@pytest.mark.parametrize("value", [np.float32(102), np.uint16(102 * 16), np.int32(999)], ids=repr)
def test_a_picture_that_shows_as_black_or_white_is_not_passed(value):
    picture = images.Picture(saved(Image.fromarray(np.full((4, 4), value)), "TIFF"))
    (issue,) = hidden.issues_of(picture, b"", picture.rgb())
    assert issue.severity == Severity.PARTIAL and "black or white" in issue.message


def png_with_codes(colour, primaries, transfer):
    info = PngImagePlugin.PngInfo()
    info.add(b"cICP", bytes([primaries, transfer, 0, 1]))
    return saved(Image.new("RGB", (8, 8), colour), "PNG", pnginfo=info)


def heic_with_codes(colour, primaries, transfer):
    pillow_heif.register_heif_opener()
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer}
    return saved(Image.new("RGB", (64, 64), colour), "HEIF", quality=-1, chroma=444, **codes)


@pytest.mark.parametrize("write", [png_with_codes, heic_with_codes])
@pytest.mark.parametrize(
    ("stored", "primaries", "transfer", "shown"),
    [
        ((234, 51, 35), 12, 13, (255, 0, 0)),  # The red of sRGB, in Display P3.
        ((108, 108, 108), 9, 16, (123, 123, 123)),  # A fifth of the white of paper, in PQ.
        ((97, 97, 97), 9, 18, (101, 101, 101)),  # HLG's grey card, of 26 nits.
        ((55, 55, 55), 1, 8, (128, 128, 128)),  # Linear light.
    ],
    ids=["p3", "pq", "hlg", "linear"],
)
def test_wide_colour_and_hdr_are_converted_also_in_a_copy(
    write, stored, primaries, transfer, shown
):
    content = write(stored, primaries, transfer)
    np.testing.assert_allclose(images.decode(content).getpixel((4, 4)), shown, atol=7)
    copy = Image.open(io.BytesIO(clean_copy(content).content))
    np.testing.assert_allclose(copy.getpixel((4, 4)), shown, atol=7)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_copy_keeps_its_resolution(kind):
    copy = Image.open(io.BytesIO(clean_copy(saved(NOISE, kind, dpi=(600, 300))).content))
    np.testing.assert_allclose(np.array(copy.info["dpi"], float), (600, 300), atol=0.1)


def test_jpeg_xl_is_named():
    with pytest.raises(images.BadImageError, match="JPEG XL"):
        images.decode(b"\xff\x0a" + bytes(60))


def test_heic_and_raw_files_have_their_colours(tmp_path):
    red = images.decode((FIXTURES / "red.heic").read_bytes())
    np.testing.assert_allclose(np.asarray(red).mean((0, 1)), (220, 30, 30), atol=4)
    raw = images.decode(raw_file(tmp_path / "a", Image.new("RGB", (8, 8), "blue")).read_bytes())
    assert np.asarray(raw).mean((0, 1)).argmax() == 2


@pytest.mark.parametrize(
    ("kind", "count", "value"),
    [(3, 1, b"\6"), (4, 1, b"\6"), (3, 2, b"\6"), (1, 1, b"\6"), (2, 2, b"6")],
)
def test_exif_entries_of_the_wrong_type_cost_neither_pixels_nor_rotation(kind, count, value):
    entries = struct.pack("<HHI4s", 0x0112, kind, count, value) + struct.pack(
        "<HHI4s", 0x011A, 2, 3, b"72"
    )
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + entries + bytes(4)
    assert images.decode(saved(NOISE, "JPEG", exif=exif)).size == (48, 64)


@pytest.mark.parametrize(
    ("own", "stated", "size"), [(1, 6, (48, 64)), (6, 6, (48, 64)), (6, 1, (64, 48))]
)
def test_a_rotation_in_a_sidecar_takes_the_place_of_the_files_own(tmp_path, own, stated, size):
    exif = Image.Exif()
    exif[0x0112] = own
    NOISE.save(tmp_path / "a.jpg", exif=exif)
    field = f' xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="{stated}" xmlns:dc'
    (tmp_path / "a.xmp").write_bytes(xmp([]).replace(b" xmlns:dc", field.encode()))
    (photo,) = read_records(tmp_path)
    assert images.decode(photo.path.read_bytes(), stated_orientation=photo.orientation).size == size


def test_two_hundred_megapixels_are_decoded_small(tmp_path):
    path = photo_with(tmp_path / "a.jpg", ["lake"], Image.new("L", (16320, 12240), 102))
    assert [(x.tags, x.faults) for x in read_records(path)] == [(("lake",), ())]
    tiff = saved(Image.new("L", (16320, 12240), 102), "TIFF", compression="packbits")
    for content in (path.read_bytes(), tiff):
        image = images.decode(content, 224)
        assert 224 <= image.height < 4096 and image.getpixel((0, 0)) == (102, 102, 102)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "HEIF"])
@pytest.mark.parametrize("largest_side", [0, 90, 20])
def test_a_small_picture_is_the_same_from_whichever_size_it_is_made(kind, largest_side):
    smooth = NOISE.resize((8, 6)).resize((256, 192), Image.Resampling.BICUBIC)
    picture = images.Picture(saved(smooth, kind, quality=95), 6, largest_side)
    expected = np.asarray(smooth.reduce(8).transpose(Image.Transpose.ROTATE_270), float)
    assert np.abs(np.asarray(picture.rgb(20)) - expected).mean() < 2


def test_two_threads_decode_at_once(monkeypatch):
    barrier = threading.Barrier(2, timeout=20)
    monkeypatch.setattr("tagkd.media.orientation.as_stored", lambda x, _: (barrier.wait(), x)[1])
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        one, other = threads.map(lambda x: images.Picture(x).digest, [saved(NOISE, "PNG")] * 2)
    assert one == other
