"""A picture as 4 by 4 pixels, in a cell of a table. Saving it again hardly changes them."""

import re

import numpy as np

from tagkd.media.identity import Identity, are_near_copies

COLUMN = "picture_at_export"

_CODE = re.compile(r"p[0-9a-f]{96}")  # With its letter, no spreadsheet takes it for a number.
_BLOCKS = (4, 4, 4, 4, 3)  # A thumbnail's rows and columns of blocks, each of 4 by 4 pixels.


def code_of(identity: Identity) -> str:
    """The text of a photo's cell."""
    blocks = np.frombuffer(identity.thumbnail, np.uint8).reshape(_BLOCKS)
    return "p" + blocks.mean(axis=(1, 3)).astype(np.uint8).tobytes().hex()


def _thumbnail(code: str) -> bytes:
    pixels = np.frombuffer(bytes.fromhex(code[1:]), np.uint8).reshape(4, 1, 4, 1, 3)
    return np.broadcast_to(pixels, _BLOCKS).tobytes()


def is_of_another(cell: str, identity: Identity) -> bool:
    """Whether a cell holds the code of a picture that this photo does not show."""
    if not _CODE.fullmatch(cell) or cell == (own := code_of(identity)):
        return False
    return not are_near_copies([_thumbnail(cell)], [_thumbnail(own)]).any()
