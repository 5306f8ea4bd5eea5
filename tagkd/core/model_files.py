"""The folder of a saved model: `model.json`, `weights.safetensors` and any text files."""

import dataclasses
import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from etils import epath

from tagkd.core import file_checks, files
from tagkd.core.errors import DamagedError

FORMAT = 1
# Every kind but these two is a privacy model that reads tags.
IMAGE_CLASSIFIER = "image_classifier"
PIXELS = "pixels"
_WEIGHTS = "weights.safetensors"

Reader = Callable[[epath.Path], bytes | None]  # Gives None for a file that is absent.
Writer = Callable[[epath.Path, bytes | str], None]


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    """Everything that is stored of a model. None of it is pickled."""

    kind: str
    settings: dict[str, Any]
    arrays: Mapping[str, np.ndarray]
    texts: Mapping[str, str] = dataclasses.field(default_factory=dict)  # By file name.


def encode_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """`arrays` as safetensors, which would silently misread a transposed array."""
    return safetensors.numpy.save({k: np.array(v, order="C", copy=None) for k, v in arrays.items()})


def decode_arrays(content: bytes) -> dict[str, np.ndarray]:
    """Undoes `encode_arrays`."""
    return safetensors.numpy.load(content)


def save(folder: files.PathLike, model: ModelFiles, write: Writer = files.write) -> None:
    """Writes a model. `model.json` comes last, and holds the checksums of the rest."""
    path = files.absolute(folder)
    contents = {name: text.encode() for name, text in model.texts.items()}
    contents[_WEIGHTS] = encode_arrays(model.arrays)
    for name, content in contents.items():
        write(path / name, content)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    description = {"kind": model.kind, "settings": model.settings, "files": checksums}
    write(path / "model.json", files.json_text({"format": FORMAT, **description}))


def describe(folder: files.PathLike, read: Reader = files.read_if_there) -> dict[str, Any]:
    """The content of `model.json`, if it is whole and of a format that is known."""
    path = files.absolute(folder)
    stored = read(path / "model.json")
    if stored is None:
        inside = sorted(str(found.parent) for found in path.glob("*/*/model.json"))
        advice = f"; it holds {', '.join(inside[:6])}" if inside else ""
        raise DamagedError(f"{path} is not a model folder: it has no model.json{advice}")
    description = files.parse_json(stored, path / "model.json", FORMAT)
    kinds = {"kind": str, "settings": dict, "files": dict}
    complete = all(isinstance(description.get(key), kind) for key, kind in kinds.items())
    if not complete or _WEIGHTS not in description["files"]:
        raise DamagedError(f"{path / 'model.json'} is damaged")
    return description


def load(folder: files.PathLike, read: Reader = files.read_if_there) -> ModelFiles:
    """Reads a model, refusing one that is damaged or of a newer format."""
    path = files.absolute(folder)
    description = describe(folder, read)
    contents = {}
    for name, checksum in description["files"].items():
        content = read(path / name) if name == epath.Path(name).name else None
        if content is None:
            raise DamagedError(f"the model in {path} is damaged: {name} is missing")
        if hashlib.sha256(content).hexdigest() != checksum:
            raise DamagedError(f"the model in {path} is damaged: {name} {_fault(content)}")
        contents[name] = content
    arrays = decode_arrays(contents.pop(_WEIGHTS))
    texts = {name: content.decode() for name, content in contents.items()}
    return ModelFiles(description["kind"], description["settings"], arrays, texts)


def _fault(content: bytes) -> str:
    is_safetensors = content[8:10] == b'{"'  # The length before that could pass for a signature.
    finding = None if is_safetensors else file_checks.identify(content)
    return "is {}; {}".format(*finding) if finding else "fails its checksum"
