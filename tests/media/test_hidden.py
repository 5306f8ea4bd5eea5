"""What a file holds beside the picture that is judged."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageDraw, ImageOps

from tagkd.media import hidden, images


def scene(seed):
    blocks = np.random.default_rng(seed).integers(40, 256, size=(6, 8, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize((320, 200), Image.Resampling.BICUBIC)


def saved(image, kind="JPEG", **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def found(content):
    picture = images.Picture(content)
    return [issue.message for issue in hidden.issues_of(picture, content, picture.rgb())]


def with_thumbnail(thumbnail):
    return saved(scene(0), comment=saved(thumbnail))


def writing(colour):
    image = Image.new("RGBA", (300, 200))
    ImageDraw.Draw(image).multiline_text((10, 10), "Balance 1,204.50\n" * 9, colour, font_size=16)
    return image


def cleared(image):
    image.putalpha(0)
    return image


@pytest.mark.parametrize(
    "content",
    [
        saved(scene(0)) + saved(scene(1)),
        saved(scene(0), "PNG") + saved(scene(1)),
        saved(scene(0), "MPO", save_all=True, append_images=[scene(1)]),
        with_thumbnail(scene(1).resize((160, 100))),
    ],
    ids=["appended", "after a png", "mpo", "old thumbnail"],
)
def test_another_picture_within_the_file_is_a_doubt(content):
    assert "another picture" in found(content)[0]


@pytest.mark.parametrize(
    "content",
    [
        with_thumbnail(ImageOps.pad(scene(0), (160, 120))),
        with_thumbnail(scene(0).rotate(90, expand=True).resize((100, 160))),
        saved(scene(0)) + saved(scene(1), xmp=b"http://ns.adobe.com/hdr-gain-map/1.0/"),
        saved(scene(0)) + b"\xff\xd8\xff\xe0 by chance",
        with_thumbnail(ImageOps.fit(scene(0), (120, 120))),
        saved(scene(0), comment=saved(scene(0))[:-2500]),
        saved(scene(0), "PNG") + bytes(4096),
        saved(writing("black"), "PNG"),
        saved(scene(0).convert("RGBA"), "PNG"),
    ],
    ids=[
        "bars",
        "turned",
        "gain map",
        "chance",
        "centre",
        "cut off",
        "padding",
        "dark on clear",
        "opaque",
    ],
)
def test_previews_maps_and_plain_transparency_are_not(content):
    assert found(content) == []


@pytest.mark.parametrize("image", [writing("white"), cleared(scene(0))], ids=["white", "cleared"])
def test_what_vanishes_on_white_is_not_passed(image):
    assert "transparency" in found(saved(image, "PNG"))[0]


def test_a_deep_grey_tiff_is_no_raw_file():
    grey = np.asarray(scene(0).convert("L"))
    content = saved(Image.fromarray(grey.astype(np.uint16) * 257), "TIFF")
    np.testing.assert_array_equal(np.asarray(images.decode(content))[..., 0], grey)


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "HEIF", "AVIF", "JPEG2000"]
)
def test_data_after_the_end_of_any_format_is_a_doubt(kind):
    pillow_heif.register_heif_opener()
    whole = saved(scene(0), kind)
    assert found(whole) == []
    (message,) = found(whole + b"PK\3\4" + b"an archive.." * 50)
    assert message == "it has 604 bytes after its end, which were not read"
