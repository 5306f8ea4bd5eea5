"""Every format in each of the eight orientations, against ImageMagick as a second decoder."""

import io
import shutil
import subprocess

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from tagkd.media import images
from tagkd.share.copies import CopyOptions, clean_copy
from tests.helpers import exiftool_jobs, needs_exiftool, raw_file

CORNERS = np.array([[(230, 20, 20), (20, 200, 20)], [(20, 20, 230), (230, 230, 20)]], np.uint8)
STORED = Image.fromarray(CORNERS).resize((96, 64), Image.Resampling.NEAREST)
# By EXIF's definition: the stored corners at the top left, top right, bottom left, bottom right.
SHOWN = {1: "0123", 2: "1032", 3: "3210", 4: "2301", 5: "0213", 6: "2031", 7: "3120", 8: "1302"}
KINDS = ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"]

needs_imagemagick = pytest.mark.skipif(not shutil.which("convert"), reason="needs ImageMagick")


def saved(kind, orientation):
    pillow_heif.register_heif_opener()
    exif, content = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    STORED.save(content, kind, exif=exif.tobytes())
    return content.getvalue()


def corners_of(image):
    found = np.asarray(image.convert("RGB").resize((4, 4), Image.Resampling.BOX), int)[::3, ::3]
    distances = np.abs(found.reshape(4, 1, 3) - CORNERS.reshape(4, 3)).sum(axis=-1)
    return "".join(map(str, distances.argmin(axis=1)))


def by_imagemagick(content):
    done = subprocess.run(
        ["convert", "-", "-auto-orient", "bmp:-"], input=content, capture_output=True, check=True
    )
    return Image.open(io.BytesIO(done.stdout))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stated_by", ["file", "sidecar", "both", "sidecar against the file"])
def test_a_rotation_is_applied_once(kind, stated_by):
    for orientation, corners in SHOWN.items():
        own = {"sidecar": 1, "sidecar against the file": 6}.get(stated_by, orientation)
        stated = 0 if stated_by == "file" else orientation
        content = saved(kind, own)
        picture = images.Picture(content, stated)
        copy = images.decode(clean_copy(content, CopyOptions(stated)).content)
        assert corners_of(picture.rgb()) == corners_of(copy) == corners
        assert picture.size == copy.size == ((64, 96) if orientation > 4 else (96, 64))


@needs_imagemagick
@pytest.mark.parametrize("kind", KINDS)
def test_a_second_decoder_shows_each_copy_upright(kind):
    for orientation, corners in SHOWN.items():
        assert corners_of(by_imagemagick(clean_copy(saved(kind, orientation)).content)) == corners


@needs_exiftool
def test_a_raw_file_is_turned_once(tmp_path):
    paths = {x: raw_file(tmp_path / f"{x}.dng", STORED) for x in SHOWN}
    exiftool_jobs({path: [f"-Orientation#={x}"] for x, path in paths.items()})
    for orientation, path in paths.items():
        for stated in (0, orientation):
            copy = clean_copy(path.read_bytes(), CopyOptions(stated))
            assert corners_of(images.decode(copy.content)) == SHOWN[orientation]
