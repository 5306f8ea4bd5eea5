"""The encoding of text that does not state its own. chardet tells it."""

import codecs


def detect(content: bytes) -> str:
    """The name of the encoding of `content`. A damaged line does not change that of the others."""
    if content.startswith(codecs.BOM_UTF8):  # It states its encoding, whatever damage follows.
        return "utf-8-sig"
    if b"\0" not in content and _is_mostly_utf8(content):
        return "utf-8"
    import chardet  # `predict --tags` starts sooner without it.

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(content, encoding_era=era, max_bytes=len(content) + 1)["encoding"]
    return found or "utf-8"


def _is_mostly_utf8(content: bytes) -> bool:
    lines = content.decode("utf-8", "replace").splitlines()
    is_damaged = ["\ufffd" in line for line in lines if not line.isascii()]
    return 2 * sum(is_damaged) <= len(is_damaged)


def is_unicode(encoding: str) -> bool:
    """Whether a detected encoding is certain. Among the older code pages, detection is a guess."""
    return encoding.lower().startswith("utf")
