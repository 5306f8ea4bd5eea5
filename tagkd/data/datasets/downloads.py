"""Downloads files whose content is pinned by a checksum."""

import pathlib
from collections.abc import Mapping

import pooch

from tagkd.core.console import log
from tagkd.core.errors import UserError, first_line, require


def matches(path: pathlib.Path, checksum: str) -> bool:
    """Whether a file has the SHA-256 `checksum`."""
    return pooch.file_hash(path) == checksum


def verify(path: pathlib.Path, checksum: str) -> None:
    """Requires the file at `path` to have the SHA-256 `checksum`."""
    require(path.is_file(), f"{path} is missing")
    require(
        matches(path, checksum),
        f"{path} differs from the published file; restore it, or remove it to download it again",
    )


def download(files: Mapping[str, tuple[str, str]], folder: pathlib.Path, advice: str) -> None:
    """Fetches those of `files`, given as name: (address, SHA-256), that `folder` lacks.

    A file gets its name only once it is complete and has passed its check.
    """
    pooch.get_logger().setLevel("ERROR")
    for name, (address, checksum) in files.items():
        if (folder / name).exists():
            continue
        log.info("downloading %s", address)
        try:
            pooch.retrieve(address, f"sha256:{checksum}", name, folder)
        except ValueError as error:
            raise UserError(f"the download of {address} fails its checksum; {advice}") from error
        except OSError as error:
            answered = getattr(error, "response", None) is not None
            cause = first_line(error) if answered else f"no network: {type(error).__name__}"
            raise UserError(f"cannot download {address} ({cause}); {advice}") from error
