"""Lists the files under a folder. Only known clutter is passed over without a doubt."""

import os
import pathlib
import re
from collections.abc import Callable, Iterator

from tagkd.core.errors import UserError
from tagkd.media import placeholders
from tagkd.media.metadata import inspection
from tagkd.media.skip_log import SkipLog

# Each marks a workdir, whose exports describe no photo within it.
LABEL_STORE = "labels.sqlite"
VERDICT_STORE = "verdicts.sqlite"

_CLUTTER_FOLDERS = {
    "a bin": r"\.trash(es|-\d+)?|\$recycle\.bin|recycler|[#@]recycle|\.recycle|\.dtrash",
    "a cache of thumbnails": r"@eadir|\.@__thumb|\.thumbnails|.+\.lrdata",
    "the system's own": r"__macosx|\.appledouble|\.spotlight-v100|\.fseventsd|\.temporaryitems"
    r"|system volume information|\.git|\.stfolder",
}
_CLUTTER_FILES = re.compile(
    r"\.ds_store|\._.+|(eh)?thumbs\.db|desktop\.ini|\.directory|\.nomedia|\.localized|icon\r"
    r"|zbthumbnail\.info|\.bridge(cache|cachet|sort)|\.git(keep|ignore|attributes)|\.?picasa\.ini",
    re.IGNORECASE,
)
# These hold previews of photos that were hidden or deleted, which only their databases tell apart.
_APPLICATIONS_LIBRARY = re.compile(
    r".+\.((migrated)?(photos?|ap)library|lrlibrary|cocatalog)|(iphoto|photo booth) library",
    re.IGNORECASE,
)
_EXPORT_FROM_IT = (
    "it is an application's own library, which also holds hidden and deleted photos; export photos "
    "to a folder (in Photos: File > Export), and give that"
)
_OF_A_WORKDIR = re.compile(
    r"(labels|verdicts|shares)\.sqlite(-journal)?|(\.share)?\.lock|left-out\.csv"
    r"|classifier/(model\.json|weights\.safetensors)|export/(labels|predictions|metadata)\.(csv|jsonl)"
)


def clutter_folder(name: str) -> str:
    """What a folder of this name is, if it is known clutter."""
    kinds = _CLUTTER_FOLDERS.items()
    return next((kind for kind, names in kinds if re.fullmatch(names, name, re.IGNORECASE)), "")


def is_clutter(path: pathlib.Path) -> bool:
    """Whether a file or a folder is known clutter. A photo is not, whatever its name."""
    if _CLUTTER_FILES.fullmatch(path.name) and path.is_file():
        return not inspection.holds_media(path)
    return bool(clutter_folder(path.name)) and path.is_dir()


def files_under(
    root: pathlib.Path, skipped: SkipLog, enters: Callable[[pathlib.Path], bool] = lambda _: True
) -> Iterator[pathlib.Path]:
    """A folder's files by name, then those of each subfolder. All else goes to the `skipped`."""
    seen = set()  # Linked folders are followed, each once.
    workdir = ""
    if any(map(_APPLICATIONS_LIBRARY.fullmatch, pathlib.Path(os.path.abspath(root)).parts)):
        raise UserError(f"{root}: {_EXPORT_FROM_IT}")
    waiting = [root]
    while waiting:
        folder = waiting.pop()
        if os.path.realpath(folder) in seen:
            skipped.ignored[folder] = "a link to a folder that is read"
            continue
        seen.add(os.path.realpath(folder))
        files, subfolders = _listing(folder, skipped)
        if folder / LABEL_STORE in files or folder / VERDICT_STORE in files:
            workdir = f"{folder}{os.sep}"
        for path in files:
            is_ours = workdir and _OF_A_WORKDIR.fullmatch(str(path).removeprefix(workdir))
            if (is_ours or _CLUTTER_FILES.fullmatch(path.name)) and not inspection.holds_media(
                path
            ):
                skipped.ignored[path] = "tagkd's own" if is_ours else "the system's own"
            else:
                yield path
        for subfolder in reversed(subfolders):
            if kind := clutter_folder(subfolder.name):
                skipped.ignored[subfolder] = kind
            elif _APPLICATIONS_LIBRARY.fullmatch(subfolder.name):
                skipped.leave_out(subfolder, _EXPORT_FROM_IT)
            elif placeholders.is_placeholder(subfolder):
                skipped.leave_out(subfolder, placeholders.CAUSE)
            elif enters(subfolder):
                waiting.append(subfolder)


def _listing(
    folder: pathlib.Path, skipped: SkipLog
) -> tuple[list[pathlib.Path], list[pathlib.Path]]:
    """The regular files and the folders in `folder`."""
    files: list[pathlib.Path] = []
    subfolders: list[pathlib.Path] = []
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        skipped.leave_out(folder, f"the folder cannot be listed: {error.strerror}")
        entries = []
    for entry in entries:
        path = folder / entry.name
        try:
            if entry.is_dir():
                subfolders.append(path)
            elif entry.is_file():
                files.append(path)
            else:
                skipped.leave_out(path, "it is a broken link, or not a regular file")
        except OSError as error:
            skipped.leave_out(path, error.strerror or str(error))
    return files, subfolders
