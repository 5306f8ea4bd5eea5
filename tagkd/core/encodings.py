"""The encoding of text that does not state its own. chardet tells it."""

import codecs


def detect(content: bytes) -> str:
    """The name of the encoding of `content`. Plain ASCII counts as UTF-8."""
    if content.isascii() and b"\0" not in content:
        return "utf-8"
    if content.startswith(codecs.BOM_UTF8):  # It states its encoding, whatever damage follows.
        return "utf-8-sig"
    import chardet  # `predict --tags` starts sooner without it.

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(content, encoding_era=era, max_bytes=len(content) + 1)["encoding"]
    return found or "utf-8"


def is_unicode(encoding: str) -> bool:
    """Whether a detected encoding is certain. Among the older code pages, detection is a guess."""
    return encoding.lower().startswith("utf")
