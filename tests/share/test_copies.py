"""What a clean copy holds. ExifTool fills the originals, and inspects the copies."""

import io
import json
import shutil
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from tagkd.media import images
from tagkd.media.image_files import BadImageError
from tagkd.share.copies import SUFFIXES, CopyOptions, clean_copy
from tests.helpers import FIXTURES, exiftool, exiftool_jobs, needs_exiftool, raw_file

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8))
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SECRET = b"Secret, and long enough to be a caption"
TAKEN = "2019:07:14 10:11:12"
PERSONAL = [
    "-GPSLatitude=48.8", "-GPSLatitudeRef=N", "-GPSLongitude=2.3", "-GPSLongitudeRef=E",
    "-XMP:GPSLatitude=48.8", "-XMP:City=Secret", "-IPTC:Sub-location=Secret", "-Artist=Secret",
    "-Copyright=Secret", "-OwnerName=Secret", "-EXIF:SerialNumber=Secret", "-Make=Secret",
    "-EXIF:Model=Secret", "-EXIF:Software=Secret", "-ImageUniqueID=Secret", "-Comment=Secret",
    "-ImageDescription=Secret", "-UserComment=Secret", "-XPKeywords=Secret", "-Subject=Secret",
    "-IPTC:Keywords=Secret", "-PersonInImage=Secret", "-RegionName=Secret", "-PNG:Author=Secret",
    f"-EXIF:DateTimeOriginal={TAKEN}", "-OffsetTimeOriginal=+02:00",
    f"-XMP:DateCreated={TAKEN}+02:00",
]  # fmt: skip
# All that ExifTool may find, beside what it says of the file itself and of the stock profile.
STRUCTURE = {
    "ImageWidth", "ImageHeight", "BitDepth", "ColorType", "Compression", "Filter", "Interlace",
    "ProfileName", "JFIFVersion", "ResolutionUnit", "XResolution", "YResolution", "BitsPerSample",
    "EncodingProcess", "ColorComponents", "YCbCrSubSampling", "PhotometricInterpretation",
    "StripOffsets", "SamplesPerPixel", "RowsPerStrip", "StripByteCounts", "PlanarConfiguration",
    "WebP_Flags", "VP8Version", "HorizontalScale", "VerticalScale", "FileType", "MIMEType",
    "FileTypeExtension", "ExifByteOrder", "SourceFile",
}  # fmt: skip
BECOMES = {
    "jpg": "JPEG", "png": "PNG", "webp": "WEBP", "tif": "TIFF", "heic": "JPEG", "avif": "JPEG",
    "dng": "JPEG", "gif": "PNG",
}  # fmt: skip


def saved(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def opened(content):
    return Image.open(io.BytesIO(content))


def copied(content, **options):
    return opened(clean_copy(content, CopyOptions(**options)).content)


def segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def metadata(folder):
    groups = ["--System:all", "--Composite:all", "--ICC_Profile:all", "--ExifToolVersion"]
    found = {}
    for tags in json.loads(exiftool("-j", "-a", "-u", "-ee", *groups, folder)):
        kind = tags["SourceFile"].rpartition("/")[2].partition(".")[0]
        found[kind] = {name: value for name, value in tags.items() if name not in STRUCTURE}
    return found


@needs_exiftool
def test_exiftool_finds_nothing_personal_in_copies_of_files_that_were_full_of_it(tmp_path):
    originals = tmp_path / "originals"
    originals.mkdir()
    paths = {kind: originals / f"{kind}.{kind}" for kind in BECOMES}
    for kind in ("jpg", "png", "webp", "tif", "avif", "gif"):
        NOISE.save(paths[kind], icc_profile=SRGB)
    shutil.copy(FIXTURES / "red.heic", paths["heic"])
    raw_file(paths["dng"], NOISE)
    NOISE.save(tmp_path / "small.jpg", comment=SECRET)
    jobs = dict.fromkeys(paths.values(), PERSONAL)
    exiftool_jobs(jobs | {paths["jpg"]: [*PERSONAL, f"-ThumbnailImage<={tmp_path}/small.jpg"]})
    before = metadata(originals)
    assert "ThumbnailImage" in before["jpg"]
    assert all({"GPSLatitude", "RegionName", "Subject"} <= set(before[kind]) for kind in BECOMES)

    for keep_date in (False, True):
        folder = tmp_path / str(keep_date)
        folder.mkdir()
        for kind, path in paths.items():
            copy = clean_copy(path.read_bytes() + SECRET, CopyOptions(keep_date=keep_date))
            assert copy.format == BECOMES[kind] and b"Secret" not in copy.content
            (folder / f"{kind}{SUFFIXES[copy.format][0]}").write_bytes(copy.content)
        left = {"DateTimeOriginal": TAKEN} if keep_date else {}
        assert metadata(folder) == dict.fromkeys(BECOMES, left)


JPEGS = {
    "baseline": saved(NOISE, "JPEG"),
    "progressive": saved(NOISE, "JPEG", progressive=True),
    "restart markers": saved(NOISE, "JPEG", restart_marker_blocks=2),
    "grey": saved(NOISE.convert("L"), "JPEG"),
    "flat": saved(Image.new("RGB", (64, 64), "white"), "JPEG"),
    "CMYK": saved(NOISE.convert("CMYK"), "JPEG"),
    "RGB, by Adobe's marker": saved(NOISE, "JPEG", keep_rgb=True),
}


@pytest.mark.parametrize("kind", JPEGS)
def test_a_jpeg_loses_all_that_was_added_to_it_and_is_not_compressed_again(kind):
    plain = JPEGS[kind]
    added = b"".join(segment(marker, SECRET) for marker in (*range(0xE0, 0xF0), 0xFE))
    last_scan = plain.rindex(b"\xff\xda")
    full = plain[:2] + added + plain[2:last_scan] + added + plain[last_scan:-2] + added
    full += b"\xff\xd9" + JPEGS["baseline"] + b"\0\0\0\x18ftypmp42" + SECRET
    assert clean_copy(full).content == plain


@pytest.mark.parametrize("kind", ["baseline", "progressive"])
@pytest.mark.parametrize("end", [SECRET + b"\xff\xd9", SECRET, b""])
def test_data_before_a_jpegs_end_marker_or_in_its_place_is_erased(kind, end):
    copy = clean_copy(JPEGS[kind][:-2] + end).content
    assert b"Sec" not in copy and b"caption" not in copy
    assert opened(copy).tobytes() == opened(JPEGS[kind]).tobytes()


def test_rows_below_a_jpegs_stated_height_are_erased():
    whole = saved(NOISE, "JPEG", subsampling=0)
    size, shorter = struct.pack(">HH", 40, 56), struct.pack(">HH", 8, 56)
    copy = clean_copy(whole.replace(size, shorter, 1)).content
    restored = np.asarray(opened(copy.replace(shorter, size, 1)), int)
    errors = np.abs(restored - np.asarray(opened(whole)))
    assert errors[:8].max() == 0 and errors[8:].mean() > 30


@pytest.mark.parametrize("kind", ["MPO", "TIFF", "PNG", "WEBP", "GIF"])
def test_only_the_first_picture_is_copied(kind):
    first, second = (Image.new("RGB", (16, 16), colour) for colour in ("blue", "red"))
    copy = copied(saved(first, kind, save_all=True, append_images=[second]))
    assert getattr(copy, "n_frames", 1) == 1
    np.testing.assert_allclose(copy.convert("RGB"), first, atol=6)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_transparency_stays_and_what_it_hides_goes(kind):
    pixels = np.array(NOISE.convert("RGBA"))
    pixels[:10, :, 3], pixels[10:20, :, 3] = 0, 128
    copy = np.asarray(copied(saved(Image.fromarray(pixels), kind, lossless=True, exact=True)))
    assert not copy[:10].any()
    np.testing.assert_array_equal(copy[10:], pixels[10:])


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "I;16", "F", "CMYK"])
def test_each_kind_of_pixel_looks_as_it_did(mode):
    original = saved(NOISE.convert("L").convert(mode), "PNG" if mode == "I;16" else "TIFF")
    copy = clean_copy(original).content
    np.testing.assert_array_equal(images.decode(copy), images.decode(original))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "PNG RGBA", "TIFF", "TIFF RGBA", "WEBP"])
def test_a_copy_is_upright_by_its_own_rotation_or_its_sidecars(kind, orientation):
    kind, _, mode = kind.partition(" ")
    exif = Image.Exif()
    exif[0x0112] = orientation
    stated = saved(NOISE.convert(mode or "RGB"), kind, exif=exif, lossless=True)
    unstated = saved(NOISE.convert(mode or "RGB"), kind, lossless=True)
    expected = opened(unstated).copy()
    expected.getexif()[0x0112] = orientation
    expected = ImageOps.exif_transpose(expected)
    for copy in (copied(stated), copied(unstated, orientation=orientation)):
        np.testing.assert_array_equal(
            ImageOps.exif_transpose(copy).convert("RGB"), expected.convert("RGB")
        )


def own_profile():
    """sRGB with red and blue swapped, which names its owner in a text and in a private tag."""
    profile = bytearray(
        SRGB.replace("built-in".encode("utf-16-be"), "Secret's".encode("utf-16-be"))
    )
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red : red + 4], profile[blue : blue + 4] = b"bXYZ", b"rXYZ"
    profile[48:54] = b"Secret"  # The device's maker and model.
    return bytes(profile).replace(b"chrm", b"mmod") + SECRET


@pytest.mark.parametrize("version", [2, 4])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_profile_keeps_its_colours_and_names_nobody(kind, version):
    assert copied(saved(NOISE, kind, icc_profile=SRGB)).info["icc_profile"] == SRGB
    own = own_profile()[:8] + bytes([version]) + own_profile()[9:]
    cleaned = copied(saved(NOISE, kind, icc_profile=own)).info["icc_profile"]
    assert b"Secret" not in cleaned.replace(b"\0", b"") and b"mmod" not in cleaned
    assert ImageCms.getProfileDescription(io.BytesIO(cleaned)).strip() == "Colour profile"
    before, after = (
        ImageCms.profileToProfile(NOISE, io.BytesIO(profile), io.BytesIO(SRGB)).tobytes()
        for profile in (own, cleaned)
    )
    assert before == after != NOISE.tobytes()


@pytest.mark.parametrize(("script", "is_kept"), [(b"Display P3", True), (b"Secret's P", False)])
def test_a_stock_name_is_kept_only_if_every_script_agrees(script, is_kept):
    text = b"desc" + bytes(7) + b"\x0bDisplay P3\0" + bytes(10) + b"\x0b" + script.ljust(67, b"\0")
    profile = SRGB[:128] + struct.pack(">I4sII", 1, b"desc", 144, len(text)) + text
    cleaned = copied(saved(NOISE, "JPEG", icc_profile=profile)).info["icc_profile"]
    assert (script in cleaned) == is_kept


def test_colours_that_are_stated_without_a_profile_are_kept():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 55_556))
    chunks.add(b"cHRM", struct.pack(">8I", *range(30_000, 30_008)))
    original = saved(NOISE, "PNG", pnginfo=chunks)
    assert copied(original).info == opened(original).info != {}
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}, 0xA431: "Secret"}
    copy = clean_copy(saved(NOISE, "JPEG", exif=exif)).content
    assert opened(copy).getexif().get_ifd(0xA005) == {1: "R03"} and b"Secret" not in copy


@pytest.mark.parametrize(
    ("stated", "kept"),
    [(TAKEN + " Secret", TAKEN), ("0000:00:00 00:00:00", None), ("Secret", None)],
)
def test_only_a_real_date_is_kept(stated, kept):
    exif = Image.Exif()
    exif[0x8769] = {0x9003: stated}
    copy = copied(saved(NOISE, "JPEG", exif=exif), keep_date=True)
    assert copy.getexif().get_ifd(0x8769).get(0x9003) == kept


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (JPEGS["baseline"][:-200], "cut short"),
        (saved(NOISE, "PNG")[:-200], "truncated"),
        (saved(NOISE, "JPEG", icc_profile=SRGB[:300]), "colour profile is damaged"),
        (SECRET, "not an image"),
    ],
    ids=["JPEG", "PNG", "profile", "text"],
)
def test_a_file_that_cannot_be_cleaned_has_no_copy(content, cause):
    with pytest.raises(BadImageError, match=cause):
        clean_copy(content)
