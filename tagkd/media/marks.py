"""The names and flags by which an owner, or their gallery, has put a photo away."""

import os
import pathlib
import re
import stat
import sys

from tagkd.media import placeholders
from tagkd.media.names import folded

# Each is the id of a kind. Google Takeout names its folders in the user's language.
_FOLDERS = {
    "deleted": r"trash(ed)?|bin|(recently )?deleted( (items|photos|pictures|files))?|recycle ?bin"
    r"|papierkorb|(zuletzt )?gelöscht|corbeille|supprimés récemment|papelera|eliminados?|cestino"
    r"|prullenbak|lixeira|kosz|корзина|ゴミ箱|回收站",
    "locked": r"locked( folder)?|secure folder|safe folder|vault|gesperrter ordner|sicherer ordner"
    r"|dossier (verrouillé|sécurisé)|carpeta (bloqueada|privada|segura)"
    r"|cartella (bloccata|protetta)",
    "hidden": r"\..+|(my )?(private|hidden|secret|confidential)( (album|folder|photos|pictures|pics"
    r"|files|items|stuff))?|do(n'?t| not) (share|publish|post)|not for sharing|nsfw|privat|geheim"
    r"|versteckt|ausgeblendet|privée?s?|masquée?s?|privad[oa]s?|ocult[oa]s?|privat[oi]|nascost[ei]"
    r"|.+ \(?(private?|privée?s?|privad[oa]s?)",
}
_IN_A_BIN = r"\.(trashed|pending)-\d+-"  # What Android puts before a name.
_FILES = {"deleted": f"{_IN_A_BIN}.+", "hidden": r"\..+"}
_PREFIX = re.compile(rf"^({_IN_A_BIN}|\.)")


def _mark(name: str, patterns: dict[str, str]) -> str:
    return next((mark for mark, pattern in patterns.items() if re.fullmatch(pattern, name)), "")


def _is_hidden_by_system(path: pathlib.Path) -> bool:
    """Whether macOS or Windows hides it. Linux hides by name alone."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    attributes = getattr(status, "st_file_attributes", 0)
    return bool(
        getattr(status, "st_flags", 0) & stat.UF_HIDDEN or attributes & stat.FILE_ATTRIBUTE_HIDDEN
    )


def of_folder(folder: pathlib.Path) -> tuple[str, ...]:
    """The marks of the photos in a folder and below it. Android hides one that has `.nomedia`."""
    name = folded(os.path.basename(os.path.abspath(folder)))
    words = re.sub(r"[\s_-]+", " ", name).strip(" .0123456789!#@~+()[]")
    if mark := _mark(words, _FOLDERS) or _mark(name, _FOLDERS):
        return (mark,)
    # Windows calls the root of a drive hidden, and that has no name.
    is_hidden = name and (_is_hidden_by_system(folder) or os.path.lexists(folder / ".nomedia"))
    return ("hidden",) if is_hidden else ()


def of_file(path: pathlib.Path) -> tuple[str, ...]:
    """The marks of a photo's own file."""
    if mark := _mark(placeholders.real_name(path.name), _FILES):
        return (mark,)
    return ("hidden",) if sys.platform != "linux" and _is_hidden_by_system(path) else ()


def unmarked_name(name: str) -> str:
    """What a file was called before it was hidden or deleted."""
    return _PREFIX.sub("", name)
