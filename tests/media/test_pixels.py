"""Pixels as a viewer shows them."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

from tagkd.data.reader import read_records
from tagkd.media import images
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


@pytest.mark.parametrize(
    "values",
    [
        np.float32(0.4),
        np.float32(102),
        np.uint16(102 * 16),
        np.uint16(102 * 257),
        np.int32(102 * 257),
    ],
    ids=repr,
)
def test_deep_and_float_tiffs_are_not_black(values):
    grey = images.decode(saved(Image.fromarray(np.full((4, 4), values)), "TIFF"))
    np.testing.assert_allclose(grey, 102, atol=1)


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
    assert images.decode(photo.path.read_bytes(), orientation=photo.orientation).size == size


def test_two_hundred_megapixels_are_decoded_small(tmp_path):
    path = photo_with(tmp_path / "a.jpg", ["lake"], Image.new("L", (16320, 12240), 102))
    assert [(x.tags, x.faults) for x in read_records(path)] == [(("lake",), ())]
    for least_side in (224, 0):
        image = images.decode(path.read_bytes(), least_side)
        assert 224 <= image.height < 4096 and image.getpixel((0, 0)) == (102, 102, 102)
