"""From a file's own depth and colour space to 8-bit sRGB."""

import contextlib
import functools
import io
import re
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFilter

from tagkd.media import boxes
from tagkd.media.image_files import BadImageError

# The numbers of primaries and of transfer functions are those of ITU-T H.273.
_SRGB_PRIMARIES = (0, 1, 2, 5, 6, 7)  # Unstated ones, and those that differ from sRGB's by little.
_SRGB_TRANSFERS = (0, 1, 2, 4, 6, 13, 14, 15)
_LINEAR, _PQ, _HLG = 8, 16, 18
_FROM_BT2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_FROM_P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
_TO_SRGB_PRIMARIES = {9: _FROM_BT2020, 11: _FROM_P3, 12: _FROM_P3}
_WHITE_NITS = 203  # Where HDR puts the white of paper (ITU-R BT.2408).
_KNEE = 0.8  # Brighter light than this share of that white is compressed into what is left.
_TABLE_SIDE = 65
_PNG_CODES = re.compile(rb"(?s)\0\0\0\x04cICP(.)(.)")
_HEIF_CODES = re.compile(rb"(?s)colrnclx\0(.)\0(.)")


class ColourCodes(NamedTuple):
    """A colour space that a file states by two numbers, in place of a profile."""

    primaries: int
    transfer: int


def codes_of(content: bytes, image: Image.Image) -> ColourCodes | None:
    """The codes by which a file's colours must be read. None means its profile, or else sRGB."""
    found = None
    if image.format == "PNG":  # Its codes overrule its profile.
        found = _PNG_CODES.search(content, 0, content.find(b"IDAT"))
    elif image.format in ("HEIF", "AVIF") and not image.info.get("icc_profile"):
        if stated := image.info.get("nclx_profile"):
            return _unless_srgb(stated["color_primaries"], stated["transfer_characteristics"])
        if image.format == "AVIF":
            found = _HEIF_CODES.search(boxes.header(content))
    return _unless_srgb(found[1][0], found[2][0]) if found else None


def _unless_srgb(primaries: int, transfer: int) -> ColourCodes | None:
    is_srgb = primaries in _SRGB_PRIMARIES and transfer in _SRGB_TRANSFERS
    return None if is_srgb else ColourCodes(primaries, transfer)


def is_deep(image: Image.Image) -> bool:
    """Whether an image has one channel of more than 8 bits."""
    return image.mode.startswith(("I", "F"))


def white_of(image: Image.Image) -> float:
    """The value that is white in a deep image, as its format defines it."""
    if image.mode == "F":
        return 1.0
    tags = getattr(image, "tag_v2", {})
    bits = np.ravel(tags.get(ExifTags.Base.BitsPerSample, 16))[0]
    is_signed = np.ravel(tags.get(ExifTags.Base.SampleFormat, 1))[0] == 2
    stated = np.ravel(tags.get(ExifTags.Base.MaxSampleValue, 0))[0]
    return float(stated or 2 ** int(bits - is_signed) - 1)


def eight_bits(image: Image.Image, white: float) -> Image.Image:
    """A deep image in grey. Pillow would clip its values, and not scale them."""
    values = np.nan_to_num(np.asarray(image, np.float32)) * np.float32(255 / white)
    return Image.fromarray(np.rint(values.clip(0, 255)).astype(np.uint8))


def from_codes(image: Image.Image, codes: ColourCodes) -> Image.Image:
    """An image in sRGB, with any transparency. HDR's highlights are compressed, not cut off."""
    return image.convert("RGBA" if image.has_transparency_data else "RGB").filter(_table(codes))


@functools.lru_cache(maxsize=4)
def _table(codes: ColourCodes) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 1, _TABLE_SIDE)
    signal = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1)
    light = _light(signal, codes.transfer)
    if codes.primaries not in _SRGB_PRIMARIES:
        if codes.primaries not in _TO_SRGB_PRIMARIES:
            raise BadImageError(f"its colour primaries ({codes.primaries}) are not supported")
        light = (light @ np.transpose(_TO_SRGB_PRIMARIES[codes.primaries])).clip(0)
    if codes.transfer in (_PQ, _HLG):
        peak = light.max(axis=-1, keepdims=True).clip(_KNEE)
        light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    light = light.clip(0, 1)
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(_TABLE_SIDE, encoded.astype(np.float32))


def _light(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Linear light [..., 3], in which the white of paper is 1."""
    if transfer in _SRGB_TRANSFERS:
        return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    if transfer == _LINEAR:
        return signal
    if transfer == _PQ:  # SMPTE ST 2084.
        power = signal ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
        return 10_000 * ratio ** (1 / 0.1593017578125) / _WHITE_NITS
    if transfer == _HLG:  # ITU-R BT.2100, on a display of 1,000 nits.
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, upper)
        luminance = scene @ [[0.2627], [0.678], [0.0593]]
        return 1000 * scene * luminance**0.2 / _WHITE_NITS
    raise BadImageError(f"its transfer function ({transfer}) is not supported")


def from_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An RGB or CMYK image in sRGB. As in a viewer, a profile that does not fit is ignored."""
    if profile and image.mode in ("RGB", "CMYK") and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    with contextlib.suppress(OSError, ImageCms.PyCMSError):
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if not (own.profile.profile_description or "").startswith("sRGB"):
            srgb = ImageCms.createProfile("sRGB")
            # Without its cache of one pixel, a transform is safe under threads.
            return ImageCms.buildTransform(own, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    return None
