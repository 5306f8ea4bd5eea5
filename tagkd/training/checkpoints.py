"""Orbax checkpoints of a training loop. The caller decides when to save; the last two are kept."""

import errno
import importlib.metadata
import json
import os
import re
import shutil
import zlib
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import DamagedError, UserError, first_line, require
from tagkd.runs import hosts
from tagkd.training import collectives
from tagkd.training.parallel import Tree

FORMAT = 1
_BYTES_BESIDE_AN_ARRAY = 16_384
_FINISHED = "commit_success.txt"  # Orbax writes it last.


class Saved(NamedTuple):
    """The content of a checkpoint."""

    arrays: Tree
    notes: dict[str, Any]


class _TooNewError(UserError):
    """A later tagkd wrote the checkpoint."""


def can_save_in_a_job() -> bool:
    """Whether Orbax lets one process of several save alone."""
    release = re.findall(r"\d+", importlib.metadata.version("orbax-checkpoint"))[:3]
    return tuple(map(int, release)) >= (0, 12, 13)


def _context() -> Any:
    from orbax.checkpoint import v1 as orbax  # It takes seconds to import.

    context = orbax.Context()
    # Weights hardly shrink, and to compress them holds a copy of all in memory.
    context.array.saving.use_compression = False
    # Training waits for a save, so Orbax need not copy the arrays. Releases may lack the option.
    if hasattr(context.memory_options, "deepcopy_host_arrays"):
        context.memory_options.deepcopy_host_arrays = False
    if jax.distributed.is_initialized():  # Every process has the whole state, so one saves alone.
        context.multiprocessing_options.primary_host = jax.process_index()
        context.multiprocessing_options.active_processes = {jax.process_index()}
    return context


def _checkpointer(folder: epath.Path) -> Any:
    from orbax.checkpoint import v1 as orbax

    if jax.distributed.is_initialized():
        folder.mkdir(parents=True, exist_ok=True)
    return orbax.training.Checkpointer(
        folder,
        context=_context(),
        save_decision_policy=orbax.training.save_decision_policies.FixedIntervalPolicy(1),
        preservation_policy=orbax.training.preservation_policies.LatestN(2),
        cleanup_tmp_directories=True,
    )


def _by_name(tree: Tree) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}


def _checksum(arrays: dict[str, Any], notes: str) -> int:
    """Orbax does not notice every change to what it has stored."""
    checksum = zlib.crc32(notes.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ravel(arrays[name]).view(np.uint8).data, checksum)
    return checksum


def _check_room(folder: epath.Path, arrays: Tree) -> None:
    """Orbax meets a full disk with pages of tracebacks from its threads, so it is asked first."""
    if files.is_local(folder):
        folder.mkdir(parents=True, exist_ok=True)
        needed = sum(x.nbytes + _BYTES_BESIDE_AN_ARRAY for x in jax.tree.leaves(arrays))
        if shutil.disk_usage(folder).free < needed:
            raise OSError(f"{os.strerror(errno.ENOSPC)}: it needs {needed / 1e6:,.1f} MB")


@hosts.by_leader
def save(folder: epath.Path, step: int, arrays: Tree, notes: dict[str, Any]) -> None:
    """Saves `arrays` and JSON `notes`, and returns when they are on disk."""
    named = _by_name(arrays)
    text = json.dumps(notes)
    about = {"format": FORMAT, "json": text, "checksum": str(_checksum(named, text))}
    content = {"arrays": named, "notes": about}
    try:
        _check_room(folder, arrays)
        with _checkpointer(folder) as checkpointer:
            checkpointer.save_checkpointables(step, content, force=True, overwrite=True)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as the second.
        raise UserError(
            f"cannot save a checkpoint in {folder} ({first_line(error)}); the earlier ones are kept"
        ) from error


@hosts.by_leader
def exist(folder: epath.Path) -> bool:
    """Whether anything was saved in `folder`."""
    return folder.exists()


def restore(folder: epath.Path, like: Tree) -> Saved | None:
    """The newest readable checkpoint, with the structure of `like`; None if none was saved."""
    require(  # Now, and not at the first save.
        not jax.distributed.is_initialized() or can_save_in_a_job(),
        "training on several hosts needs a newer package: pip install 'orbax-checkpoint>=0.12.13'",
    )
    names = list(_by_name(like))
    process, _ = hosts.process_index_and_count()
    found = None
    if process == 0:  # The leader reads, and the others get what it found.
        with hosts.working_in(None):
            found = _newest(folder, names) if files.exists(folder) else None
    notes = hosts.gather("resuming", found.notes if found else None)[0]
    if notes is None:
        return None
    arrays = collectives.gather_arrays("a checkpoint", found.arrays if found else {})[0]
    tree = jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in names])
    return Saved(tree, notes)


def _remove_unfinished_saves(folder: epath.Path) -> None:
    """On a disk, a save gets its name at its end. In a bucket it has it from the start.

    Orbax would remove them too, but then fails if that has left the folder empty.
    """
    if not files.is_local(folder):
        for path in files.children(folder):
            if path.name.isdecimal() and not files.exists(path / _FINISHED):
                path.rmtree()


def _newest(folder: epath.Path, names: list[str]) -> Saved | None:
    """The newest checkpoint that is whole, with its arrays by name."""
    _remove_unfinished_saves(folder)
    saved = [path for path in files.children(folder) if path.name.isdecimal()]
    for path in sorted(saved, key=lambda path: int(path.name), reverse=True):
        try:
            return _load(path, names)
        except (_TooNewError, MemoryError):
            raise
        except Exception as error:  # Orbax passes on the errors of each of its back ends.
            # They do not tell damage from a failure of storage, but a plain read raises the latter.
            for name in files.names_under(path):
                files.read(path / name)
            log.warning("checkpoint %s is damaged: %s", path, first_line(error))
    require(
        not saved, f"every checkpoint in {folder} is damaged; remove it to train that model anew"
    )
    return None


def _load(path: epath.Path, names: list[str]) -> Saved:
    from orbax.checkpoint import v1 as orbax

    with _context():
        content = orbax.load_checkpointables(path)
    about = content["notes"]
    if about["format"] > FORMAT:
        raise _TooNewError(f"a checkpoint has format {about['format']}: upgrade tagkd")
    arrays = {name: content["arrays"][name] for name in names}
    # Those of the first release have no checksum.
    if "checksum" in about and about["checksum"] != str(_checksum(arrays, about["json"])):
        raise DamagedError("it fails its checksum")
    return Saved(arrays, json.loads(about["json"]))
