"""Files whose content is only in the cloud. Opening one would download it, so none is opened."""

import os
import pathlib

CAUSE = "it is a placeholder for a file in the cloud, and was not opened; download it first"

_DATALESS = 0x40000000  # Among macOS's flags.
_RECALLED = 0x400000 | 0x40000 | 0x1000  # Among Windows's attributes: on access, on open, offline.
_STUB = ".icloud"


def real_name(name: str) -> str:
    """The name of the file for which a stub such as `.IMG.jpg.icloud` stands, or else `name`."""
    return name.removeprefix(".").removesuffix(_STUB) if name.endswith(_STUB) else name


def is_placeholder(path: pathlib.Path) -> bool:
    """Whether a file or a folder is one."""
    try:
        status = os.stat(path)
    except OSError:
        return False
    is_dataless = getattr(status, "st_flags", 0) & _DATALESS
    is_recalled = getattr(status, "st_file_attributes", 0) & _RECALLED and not path.is_dir()
    return bool(is_dataless or is_recalled or path.name.endswith(_STUB))
