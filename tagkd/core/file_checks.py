"""Names what a model's file really is, when it is not what its name says."""

import json
import pathlib
import re

from tagkd.core.errors import UserError

_AGAIN = "download it again"
_PICKLE = ("a PyTorch pickle, which is never loaded", "save the model as safetensors")
_SIGNATURES = {  # By a pattern of its first bytes: what a file is, and the remedy.
    rb"\Z": ("an empty file", _AGAIN),
    rb"version https://git-lfs": ("a Git LFS pointer", "run `git lfs pull` in its folder"),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)": ("an HTML page", "download the raw file"),
    rb"(?s)PK\x03\x04.*data\.pkl": _PICKLE,
    rb"\x80[\x02-\x05]": _PICKLE,
    rb"PK\x03\x04|\x1f\x8b": ("a compressed archive", "unpack it"),
    rb"GGUF": ("a GGUF model", "get the model's safetensors"),
    rb"\x89HDF": ("an HDF5 file, as Keras saves", "get the model's safetensors"),
}
_START_BYTES = 512
_LENGTH_BYTES = 8  # A safetensors file begins with the length of its header, which is JSON.


def identify(content: bytes) -> tuple[str, str] | None:
    """What a file is and the remedy, if it is one of the things that get saved by mistake."""
    for pattern, finding in _SIGNATURES.items():
        if re.match(pattern, content[:_START_BYTES]):
            return finding
    return None


def check_file_type(path: pathlib.Path, expected: str) -> None:
    """Raises a `UserError` if `path` is such a thing, in place of `expected`."""
    with path.open("rb") as file:
        finding = identify(file.read(_START_BYTES))
    if finding:
        kind, remedy = finding
        raise UserError(f"{path} is not {expected} but {kind}; {remedy}")


def check_weights(path: pathlib.Path) -> None:
    """Raises a `UserError` that says why `path` did not open as safetensors, if that shows."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header_length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        if file.peek(2)[:2] != b'{"':
            check_file_type(path, "safetensors")
            return
        whole = _LENGTH_BYTES + header_length
        if whole <= size:
            whole += _data_length(file.read(header_length))
    if size < whole:
        raise UserError(f"{path} is cut short, at {size:,} of at least {whole:,} bytes; {_AGAIN}")


def _data_length(header: bytes) -> int:
    """How many bytes of tensors a header promises. A garbled one promises none."""
    try:
        entries = json.loads(header)
        entries.pop("__metadata__", None)
        return max(int(entry["data_offsets"][1]) for entry in entries.values())
    except (ValueError, LookupError, TypeError):
        return 0
