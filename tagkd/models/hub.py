"""Finds a pretrained model's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
import pathlib
from collections.abc import Collection, Sequence
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16, in which some checkpoints are stored.
import numpy as np
import safetensors

from tagkd.core.errors import UserError, first_line, require
from tagkd.core.files import local

WEIGHTS = "model.safetensors"


def fetch(name: str, required: Sequence[str], optional: Sequence[str] = ()) -> pathlib.Path:
    """A folder with the `required` files of the model `name`. Downloads only what is not cached."""
    folder = local(name)
    if not folder.is_dir():
        require(not name.startswith((".", "/", "~")) and name, f"no such model folder: {name!r}")
        folder = _cached(name, required) or _download(name, [*required, *optional])
    for file in required:
        hint = "; weights in pickle files are never loaded" if file == WEIGHTS else ""
        require((folder / file).is_file(), f"model {name!r} has no {file}{hint}")
    return folder


def portable_name(name: str) -> str:
    """A hub name as it is, or a folder's absolute path."""
    folder = local(name)
    return str(folder.resolve()) if folder.is_dir() else name


def _cached(name: str, files: Sequence[str]) -> pathlib.Path | None:
    import huggingface_hub

    try:
        paths = [huggingface_hub.try_to_load_from_cache(name, file) for file in files]
    except huggingface_hub.errors.HFValidationError:
        return None
    folders = {pathlib.Path(path).parent if isinstance(path, str) else None for path in paths}
    return folders.pop() if len(folders) == 1 else None


def _download(name: str, files: Sequence[str]) -> pathlib.Path:
    import huggingface_hub
    from huggingface_hub import errors

    try:
        return pathlib.Path(huggingface_hub.snapshot_download(name, allow_patterns=list(files)))
    except Exception as error:  # Its HTTP client, and so its errors, vary between releases.
        causes = (error, error.__cause__)
        status = [getattr(getattr(cause, "response", None), "status_code", 0) for cause in causes]
        if isinstance(error, errors.HFValidationError) or {401, 403, 404} & set(status):
            raise UserError(
                f"unknown model {name!r}: it is neither a folder nor a model that you can read "
                "on the Hugging Face hub"
            ) from error
        raise UserError(
            f"cannot download {name!r} from the Hugging Face hub "
            f"({first_line(error.__cause__ or error)}); check the network, or give a model folder"
        ) from error


def read_json(name: str, file: str) -> dict[str, Any]:
    """One of the model's JSON files."""
    try:
        content = json.loads((fetch(name, [file]) / file).read_text(encoding="utf-8"))
    except ValueError as error:
        raise UserError(f"{file} of model {name!r} is damaged: {first_line(error)}") from error
    require(isinstance(content, dict), f"{file} of model {name!r} is not a JSON object")
    return content


def read_config(name: str, architectures: Collection[str]) -> dict[str, Any]:
    """The model's `config.json`, if it has one of `architectures`. Fetches no weights."""
    config = read_json(name, "config.json")
    require(
        config.get("model_type") in architectures,
        f"model {name!r} has the architecture {config.get('model_type')!r}; "
        f"supported here: {', '.join(architectures)}",
    )
    return config


class Checkpoint:
    """A PyTorch checkpoint's tensors, renamed and transposed the way Flax wants them."""

    def __init__(self, name: str, prefix: str):
        """Opens the weights of `name`. `prefix` is dropped from keys that have it."""
        self._name = name
        self.path = fetch(name, [WEIGHTS]) / WEIGHTS
        try:
            self._file = safetensors.safe_open(self.path, framework="numpy")
        except safetensors.SafetensorError as error:
            raise UserError(f"{self.path} is damaged: {first_line(error)}") from error
        self._keys = {
            key.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): key
            for key in self._file.keys()  # noqa: SIM118  It is not a dict.
        }

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> np.ndarray:
        require(key in self, f"the weights of {self._name!r} lack the tensor {key!r}")
        return np.asarray(self._file.get_tensor(self._keys[key]), np.float32)

    def digest(self) -> str:
        """The SHA-256 of the weights' file."""
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def dense(self, *keys: str) -> dict[str, np.ndarray]:
        """The parameters of one linear layer, or of several side by side."""
        return {
            "kernel": np.concatenate([self[f"{key}.weight"] for key in keys]).T.copy(),
            "bias": np.concatenate([self[f"{key}.bias"] for key in keys]),
        }

    def norm(self, key: str) -> dict[str, np.ndarray]:
        """The parameters of a normalisation layer."""
        return {"scale": self[f"{key}.weight"], "bias": self[f"{key}.bias"]}
