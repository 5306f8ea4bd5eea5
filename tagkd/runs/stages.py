"""The markers of a run's finished stages, and the check of each stage against what it wrote."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from etils import epath

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import DamagedError
from tagkd.runs.curves import CurveFile

FORMAT = 2
FOLDER = "stages"
CONFIG_COPY = ".config"  # A marker whose result is the content of `config.json`.
RESULTS_SEAL = ".results"  # A marker whose result has the checksum of `results.json`.
_UNFINISHED = "it has not finished"


def checksum(content: Any) -> str:
    """The SHA-256 of bytes, or of any other value as JSON."""
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return hashlib.sha256(data).hexdigest()


def seal(description: bytes, log_odds: np.ndarray) -> np.ndarray:
    """A checksum of stored scores and of the `model.json` of the model that gave them."""
    content = description + log_odds.dtype.str.encode() + log_odds.tobytes()
    return np.frombuffer(hashlib.sha256(content).digest(), np.uint8)


def marker_file(stage: str) -> str:
    """The path of a stage's marker within the run's folder."""
    return f"{FOLDER}/{stage}.json"


@dataclasses.dataclass(frozen=True)
class Marker:
    """What a finished stage leaves under `stages/`."""

    result: dict[str, Any]
    files: dict[str, str] = dataclasses.field(default_factory=dict)  # The checksum of each.
    needs: dict[str, str] = dataclasses.field(default_factory=dict)  # Other stages' digests.
    curves: dict[str, str] = dataclasses.field(default_factory=dict)
    digest: str = ""  # Tells one outcome of the stage from another.

    def encode(self) -> str:
        """The marker's file, which has a checksum of its own."""
        content = {"format": FORMAT, **dataclasses.asdict(self)}
        return files.json_text(content | {"checksum": checksum(content)})

    @classmethod
    def decode(cls, stored: bytes, path: epath.Path) -> Self:
        """The marker in the bytes that `encode` gave. `path` is for messages."""
        content = files.parse_json(stored, path, FORMAT)
        if content.pop("checksum", None) != checksum(content):
            raise DamagedError(f"{path} is damaged: it fails its checksum")
        del content["format"]
        return cls(**content)


class StageLog:
    """The stages of one folder. An error from storage is passed on, and never taken for damage.

    Args:
        folder: The run's folder.
        read: Gives the content of a file by its path within that folder, or None if it is absent.
    """

    def __init__(self, folder: epath.Path, read: Callable[[str], bytes | None]):
        self._folder = folder
        self._read = read
        self.written: dict[str, str] = {}  # The checksum of each file that this process wrote.
        self._checked: set[str] = set()  # The stages whose files are known to be whole.
        # Of the stage in progress: its faulty marker, if it had one, and what it has written.
        self._replaced: Marker | None = None
        self._files: dict[str, str] = {}
        self._curves: dict[str, str] = {}

    def path(self, name: str) -> epath.Path:
        """The file of a stage's marker."""
        return self._folder / marker_file(name)

    def marker(self, name: str) -> Marker | None:
        """A stage's marker, unless it is missing or damaged."""
        stored = self._read(marker_file(name))
        with contextlib.suppress(DamagedError):
            return Marker.decode(stored or b"", self.path(name))
        return None

    def digest(self, name: str) -> str | None:
        """The digest in a stage's marker, or None if it has no marker."""
        marker = self.marker(name)
        return marker.digest if marker else None

    @functools.cached_property
    def curve_file(self) -> CurveFile:
        """`metrics.jsonl`, once it is mended from the markers."""
        recorded: dict[str, str] = {}
        for name in files.names_under(self._folder / FOLDER):
            if marker := self.marker(name.removesuffix(".json")):
                recorded |= marker.curves
        return CurveFile(self._folder, recorded)

    def fault(self, name: str, needs: Sequence[str]) -> str:
        """Why a stage must be made again, or nothing if it is finished and whole."""
        marker = self.marker(name)
        if marker is None:
            return "its marker is damaged" if files.exists(self.path(name)) else _UNFINISHED
        for need, digest in (dict.fromkeys(needs, "") | marker.needs).items():
            if self.digest(need) != digest:
                return f"it was made from an earlier {need}"
        if name not in self._checked:
            if fault := self.fault_among(marker.files):
                return fault
            self._checked.add(name)
        return ""

    def fault_among(self, checksums: Mapping[str, str]) -> str:
        """The first of these files that is not as its checksum says, or nothing."""
        for file, expected in checksums.items():
            content = files.read_if_there(self._folder / file)
            if content is None:
                return f"{file} is missing"
            if checksum(content) != expected:
                return f"{file} is damaged"
        return ""

    def begin(self, name: str, needs: Sequence[str], is_due: bool) -> bool:
        """Starts a stage's record, unless it stands. `is_due` if it should have finished before."""
        fault = self.fault(name, needs)
        if not fault:
            return False
        if fault != _UNFINISHED:
            log.warning("making %s again: %s", name, fault)
        elif is_due:
            log.warning("making %s again: its marker is missing", name)
        self._replaced = self.marker(name)
        self._files = {}
        self._curves = {}
        self.reopen(name)
        return True

    def reopen(self, name: str) -> None:
        """Removes a stage's marker."""
        self._checked.discard(name)
        self.path(name).unlink(missing_ok=True)

    def reopen_dependants(self) -> None:
        """Removes the marker of each stage that is made from others."""
        for file in list(files.names_under(self._folder / FOLDER)):
            name = file.removesuffix(".json")
            if (marker := self.marker(name)) and marker.needs:
                self.reopen(name)

    def write(self, path: epath.Path, content: bytes | str, is_private: bool = False) -> None:
        """Writes a file, as one of those of any stage in progress."""
        data = content.encode() if isinstance(content, str) else content
        files.write(path, data, is_private)
        name = path.relative_to(self._folder).as_posix()
        self._files[name] = self.written[name] = checksum(data)

    def write_curve(self, name: str, lines: str) -> None:
        """Sets a curve, as one of those of any stage in progress."""
        self.curve_file.replace(name, lines)
        self._curves[name] = lines

    def finish(self, name: str, result: dict[str, Any], needs: Sequence[str]) -> None:
        """Writes the marker, which commits all that was written since `begin`."""
        if self._replaced and self._files and self._replaced.files == self._files:
            result = self._replaced.result  # Only timings differ, and an analysis knows these.
        digests = {need: self.digest(need) or "" for need in needs}
        self.curve_file.flush()
        marker = Marker(result, self._files, digests, self._curves, checksum(self._files))
        files.write(self.path(name), marker.encode(), is_private=True)  # Some hold thumbnails.
        self._checked.add(name)
