"""The folder of a saved model: `model.json`, `weights.safetensors` and any text files."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from etils import epath

from tagkd.core import files, hosts
from tagkd.core.errors import UserError, require

FORMAT = 1
IMAGE_CLASSIFIER = "image_classifier"  # Every other kind is a privacy model.
_WEIGHTS = "weights.safetensors"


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


def read_arrays(path: epath.Path) -> dict[str, np.ndarray]:
    """Reads what `encode_arrays` made."""
    return safetensors.numpy.load(files.read(path))


def save(folder: files.PathLike, model: ModelFiles) -> None:
    """Writes a model. `model.json` comes last, and holds the checksums of the rest."""
    path = files.absolute(folder)
    contents = {name: text.encode() for name, text in model.texts.items()}
    contents[_WEIGHTS] = encode_arrays(model.arrays)
    for name, content in contents.items():
        files.write(path / name, content)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    description = {"kind": model.kind, "settings": model.settings, "files": checksums}
    files.write_json(path / "model.json", {"format": FORMAT, **description})


@hosts.by_leader
def describe(folder: files.PathLike) -> dict[str, Any]:
    """The content of `model.json`, if it is whole and of a format that is known."""
    path = files.absolute(folder)
    if not (path / "model.json").exists():
        inside = sorted(str(found.parent) for found in path.glob("*/*/model.json"))
        advice = f"; it holds {', '.join(inside[:6])}" * bool(inside)
        raise UserError(f"{path} is not a model folder: it has no model.json{advice}")
    description = files.read_json(path / "model.json", FORMAT)
    kinds = {"kind": str, "settings": dict, "files": dict}
    complete = all(isinstance(description.get(key), kind) for key, kind in kinds.items())
    require(complete and _WEIGHTS in description["files"], f"{path / 'model.json'} is damaged")
    return description


@hosts.by_leader
def _checked(path: epath.Path, name: str, checksum: str) -> bytes:
    present = name == epath.Path(name).name and (path / name).exists()
    require(present, f"the model in {path} is damaged: {name} is missing")
    content = (path / name).read_bytes()
    intact = hashlib.sha256(content).hexdigest() == checksum
    require(intact, f"the model in {path} is damaged: {name} fails its checksum")
    return content


def load(folder: files.PathLike) -> ModelFiles:
    """Reads a model, refusing one that is damaged or of a newer format."""
    path, description = files.absolute(folder), describe(folder)
    contents = {name: _checked(path, name, x) for name, x in description["files"].items()}
    arrays = safetensors.numpy.load(contents.pop(_WEIGHTS))
    texts = {name: content.decode() for name, content in contents.items()}
    return ModelFiles(description["kind"], description["settings"], arrays, texts)


def gather_arrays(topic: str, arrays: Mapping[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    """Each process's `arrays`."""
    if hosts.place()[1] == 1:
        return [dict(arrays)]
    return [
        safetensors.numpy.load(content) for content in hosts.gather(topic, encode_arrays(arrays))
    ]
