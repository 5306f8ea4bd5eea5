"""Finds an owner's workdir, so that no mistake in its name can bypass their verdicts.

A list in the user's data folder says which workdirs have verdicts on which folders of photos.
"""

import contextlib
import difflib
import pathlib
from collections.abc import Iterator

import filelock
import platformdirs
from etils import epath

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import DamagedError, UserError, require
from tagkd.media.walk import VERDICT_STORE
from tagkd.owner.store import VerdictStore
from tagkd.owner.verdicts import Verdicts
from tagkd.runs.folder import require_unused

FORMAT = 1
_AFRESH = "or give --start_afresh to do without those verdicts"


def _data_folder() -> pathlib.Path:
    return files.real(platformdirs.user_data_dir("tagkd"))


def default_workdir() -> pathlib.Path:
    """The workdir of an owner who names none. It serves all of their folders."""
    return _data_folder() / "workdir"


def _listed() -> dict[str, list[str]]:
    """The folders of photos on which each workdir has verdicts."""
    path = epath.Path(_data_folder() / "workdirs.json")
    return files.read_json(path, FORMAT)["workdirs"] if files.exists(path) else {}


@contextlib.contextmanager
def _editing_list() -> Iterator[dict[str, list[str]]]:
    folder = _data_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".lock"):
        listed = _listed()
        yield listed
        content = {"format": FORMAT, "workdirs": {k: x for k, x in listed.items() if x}}
        text = files.json_text(content).encode(errors="backslashreplace")
        files.write(epath.Path(folder / "workdirs.json"), text, is_private=True)


def cover_reports() -> list[pathlib.Path]:
    """The folders in which `tagkd cover` has kept a record of its copies."""
    path = epath.Path(_data_folder() / "cover_reports.json")
    names = files.read_json(path, FORMAT)["reports"] if files.exists(path) else []
    return list(map(pathlib.Path, names))


def register_cover_report(report: pathlib.Path) -> None:
    """Notes such a folder, so that a later verdict can be held against its copies."""
    with _editing_list():
        reports = list(map(str, dict.fromkeys([*cover_reports(), report])))
        text = files.json_text({"format": FORMAT, "reports": reports})
        path = epath.Path(_data_folder() / "cover_reports.json")
        files.write(path, text.encode(errors="backslashreplace"), is_private=True)


def _overlap(one: files.PathLike, other: files.PathLike) -> bool:
    first, second = files.real(one), files.real(other)
    return first.is_relative_to(second) or second.is_relative_to(first)


def register(workdir: pathlib.Path, library: files.PathLike) -> None:
    """Notes that `workdir` has verdicts on the photos in `library`."""
    name = str(files.real(library))
    if name in _listed().get(str(workdir), ()):
        return
    try:
        with _editing_list() as listed:
            listed.setdefault(str(workdir), []).append(name)
    except OSError as error:  # The verdicts themselves are safe.
        log.warning("cannot note where your verdicts are (%s); always give --workdir", error)


def holders(library: files.PathLike) -> list[pathlib.Path]:
    """The workdirs that have verdicts on `library`, or on a folder above or below it."""
    listed = _listed().items()
    return [pathlib.Path(k) for k, folders in listed if any(_overlap(x, library) for x in folders)]


def verdicts_elsewhere(workdir: pathlib.Path) -> dict[pathlib.Path, Verdicts]:
    """The verdicts in each of the user's other workdirs."""
    others = [path for path in map(pathlib.Path, _listed()) if path != workdir]
    return {path: verdicts for path in others if (verdicts := verdicts_in(path))}


def verdicts_in(workdir: pathlib.Path) -> Verdicts:
    """The verdicts that stand in a workdir, which need not exist."""
    if not has_store(workdir):
        return Verdicts()
    with contextlib.closing(open_store(workdir)) as store:
        return store.verdicts()


def checked(workdir: files.PathLike) -> pathlib.Path:
    """The real path of a workdir that the user names. It must be new, empty or a workdir."""
    require(files.is_local(workdir), "--workdir must be a local folder, for SQLite")
    path = files.real(workdir)
    if not has_store(path) and files.exists(epath.Path(path, "shares.sqlite")):
        raise DamagedError(f"{path} has lost its {VERDICT_STORE}; restore it from a backup")
    require_unused(epath.Path(path), unless=VERDICT_STORE)
    return path


def choose(
    workdir: files.PathLike | None, library: files.PathLike, start_afresh: bool = False
) -> pathlib.Path:
    """The workdir for `library`: the named one, the one that has its verdicts, or the default.

    A workdir without verdicts is refused while another has some, unless the user wants to
    `start_afresh`.
    """
    if start_afresh:
        with _editing_list() as listed:
            for name, folders in listed.items():
                listed[name] = [x for x in folders if not _overlap(x, library)]
    known = holders(library)
    if workdir is None:
        named = " and ".join(map(str, known))
        require(len(known) < 2, f"{library} has verdicts in {named}; choose one with --workdir")
        workdir = known[0] if known else default_workdir()
        log.info("the workdir is %s", workdir)
    path = checked(workdir)
    if path in known and not has_store(path):
        raise UserError(f"the verdicts on {library} were in {path}; bring them back, {_AFRESH}")
    others = [x for x in known if x != path]
    if path not in known and not start_afresh and not verdicts_in(path):
        for other in (*others, *_unlisted_namesakes(path)):
            raise new_workdir_error(path, other)
    for other in others:
        log.warning("%s also has verdicts in %s", library, other)
    return path


def new_workdir_error(new: pathlib.Path, holder: pathlib.Path) -> UserError:
    """The refusal of a workdir without verdicts, for photos that have some in `holder`."""
    return UserError(
        f"{new} holds no verdicts, and yours are in {holder}; give --workdir={holder}, {_AFRESH}"
    )


def _unlisted_namesakes(workdir: pathlib.Path) -> list[pathlib.Path]:
    """The workdirs beside this one with nearly its name, of which the list does not know."""
    if workdir.exists() or not workdir.parent.is_dir():
        return []
    names = difflib.get_close_matches(workdir.name, [x.name for x in workdir.parent.iterdir()])
    unlisted = [x for x in map(workdir.with_name, names) if str(x) not in _listed()]
    return [path for path in unlisted if verdicts_in(path)]


def has_store(workdir: pathlib.Path) -> bool:
    """Whether a workdir has been made."""
    return files.exists(epath.Path(workdir, VERDICT_STORE))


def open_store(workdir: pathlib.Path) -> VerdictStore:
    """Opens the store in `workdir`, or creates it, for its owner's eyes alone."""
    workdir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return VerdictStore(workdir / VERDICT_STORE)
