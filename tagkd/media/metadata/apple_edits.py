"""The `.AAE` file in which an iPhone keeps the edits that are not in the photo's own file."""

import plistlib
import re
import zlib

_OWN_EDITOR = "com.apple.photo"  # Markup, and other apps, store their edits in forms of their own.
_HIDING = re.compile(rb'"identifier"\s*:\s*"\w*(crop|straighten|retouch|inpaint)', re.IGNORECASE)
_MOST_BYTES = 16 << 20


def hides_something(content: bytes) -> bool:
    """Whether the edits may hide a part of the picture, as a crop does and a filter does not."""
    try:
        edits = plistlib.loads(content)
        steps = zlib.decompressobj(-zlib.MAX_WBITS).decompress(edits["adjustmentData"], _MOST_BYTES)
        return edits["adjustmentFormatIdentifier"] != _OWN_EDITOR or bool(_HIDING.search(steps))
    except Exception:  # Three parsers may fail, each in its own ways. What is not known may hide.
        return True
