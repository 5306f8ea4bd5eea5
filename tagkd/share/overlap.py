"""Keeps the folder that will be shared apart from the library and the workdir."""

import os
import pathlib
from collections.abc import Iterator

from tagkd.core.errors import require
from tagkd.core.files import real


def check_output(output: pathlib.Path, library: pathlib.Path, workdir: pathlib.Path) -> None:
    """Refuses an output that a scan would read, or with which private files would be shared."""
    target = real(output)
    nearest = next(path for path in (target, *target.parents) if os.path.lexists(path))
    require(nearest.is_dir(), f"the output must be a folder, and {nearest} is not one")
    for folder in (library, *_links_under(library)):
        what = f"the library {library}" if folder == library else f"the library's link {folder}"
        require(
            not _is_within(target, real(folder)),
            f"the output {output} is inside {what}; choose a folder outside it",
        )
        require(
            not _is_within(real(folder), target),
            f"the output {output} holds {what}, which would be shared too; choose a new folder",
        )
    require(
        not _is_within(real(workdir), target),
        f"the output {output} holds the workdir {workdir}, which names private photos; "
        "choose a new folder",
    )


def _is_within(path: pathlib.Path, folder: pathlib.Path) -> bool:
    if not os.path.exists(folder):
        return path.is_relative_to(folder)
    # A disk that ignores case, or one that is mounted twice, has several names for a folder.
    return any(os.path.exists(above) and above.samefile(folder) for above in (path, *path.parents))


def _links_under(library: pathlib.Path) -> Iterator[pathlib.Path]:
    """The links that a scan follows, and those that lead nowhere until the output is made."""
    seen = set()
    for folder, subfolders, names in os.walk(real(library), followlinks=True):
        if real(folder) in seen:
            subfolders.clear()
            continue
        seen.add(real(folder))
        for name in (*subfolders, *names):
            if os.path.islink(os.path.join(folder, name)):
                yield pathlib.Path(folder, name)
