"""Finds a pretrained model's files, in a folder or on the Hugging Face hub."""

import contextlib
import hashlib
import json
import os
import pathlib
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import safetensors

from tagkd.core import aligned, file_checks
from tagkd.core.caches import warn_of_fault, writable_cache
from tagkd.core.console import log, progress
from tagkd.core.errors import UserError, first_line, require
from tagkd.core.files import local

# The hub's client reads this when it is first imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

WEIGHTS = "model.safetensors"
# Our bundled heads and thresholds were fitted to these revisions.
REVISIONS = {
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "google/owlvit-base-patch32": "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
}
_PATIENCE_SECONDS = 10  # For the hub's first answer. Some networks drop packets in silence.
_ANNOUNCED_BYTES = 10**6  # A model's JSON files are not worth a line.
_STRIP = (
    16  # Rows that are transposed at once. They stay in the cache, which is four times as fast.
)
_NUMBER = re.compile(r"\d+")


def fetch(name: str, required: Sequence[str], optional: Sequence[str] = ()) -> pathlib.Path:
    """A folder with the `required` files of the model `name`. Downloads only what is not cached."""
    folder = local(name)
    if not folder.is_dir():
        require(not name.startswith((".", "/", "~")) and name, f"no such model folder: {name!r}")
        folder = _cached(name, required) or download(name, required, optional)
    _require_files(name, required, [path.name for path in folder.iterdir() if path.is_file()])
    return folder


def _require_files(name: str, required: Sequence[str], present: Collection[str]) -> None:
    for file in required:
        hint = "; weights in pickle files are never loaded" if file == WEIGHTS else ""
        require(file in present, f"model {name!r} has no {file}{hint}")


def first_offered(name: str, files: Sequence[str]) -> str:
    """The first of `files` that the model has. If one is cached, the hub is not asked."""
    folder = local(name)
    if folder.is_dir():
        present = {path.name for path in folder.iterdir()}
    else:
        present = {file for file in files if _cached(name, [file])} or _listing(name)
    require(present & set(files), f"model {name!r} has none of {', '.join(files)}")
    return next(file for file in files if file in present)


def portable_name(name: str) -> str:
    """A hub name as it is, or a folder's absolute path."""
    folder = local(name)
    return str(folder.resolve()) if folder.is_dir() else name


def _cached(name: str, files: Sequence[str]) -> pathlib.Path | None:
    import huggingface_hub

    revision = REVISIONS.get(name)
    try:
        paths = [huggingface_hub.try_to_load_from_cache(name, x, revision=revision) for x in files]
    except huggingface_hub.errors.HFValidationError:
        return None
    folders = {pathlib.Path(path).parent if isinstance(path, str) else None for path in paths}
    return folders.pop() if len(folders) == 1 else None


def _listing(name: str) -> set[str]:
    import huggingface_hub

    with _hub_errors(name):
        model = huggingface_hub.model_info(
            name, revision=REVISIONS.get(name), timeout=_PATIENCE_SECONDS
        )
    return {file.rfilename for file in model.siblings or []}


def cache_folder() -> str:
    """Where downloads are kept."""
    from huggingface_hub import constants

    return constants.HF_HUB_CACHE


def download(name: str, required: Sequence[str], optional: Sequence[str]) -> pathlib.Path:
    """Asks the hub which of the files a model has, and gets those that are not cached."""
    import huggingface_hub

    offered = _listing(name)
    revision = REVISIONS.get(name)
    _require_files(name, required, offered)
    # The required ones come last, so that a download that was cut off never passes for whole.
    files = [file for file in dict.fromkeys([*optional, *required]) if file in offered]
    missing = [file for file in files if not _cached(name, [file])]
    with _hub_errors(name):  # A mirror's listing may lack the sizes, so each file is asked.
        addresses = [huggingface_hub.hf_hub_url(name, file, revision=revision) for file in missing]
        total = sum(huggingface_hub.get_hf_file_metadata(url).size or 0 for url in addresses)
    if total >= _ANNOUNCED_BYTES:
        log.info(
            "downloading %s of %s (%s MB) from the Hugging Face hub to %s; this happens once",
            ", ".join(missing),
            name,
            f"{total / 1e6:,.0f}",
            cache_folder(),
        )
    with progress("downloading", total, "B") as bar, _hub_errors(name):
        bar.unit_scale = True

        try:
            paths = [
                huggingface_hub.hf_hub_download(name, x, revision=revision, tqdm_class=_relay(bar))
                for x in files
            ]
        except KeyboardInterrupt:
            log.warning("the unfinished download of %s is lost, and starts again next time", name)
            raise
    return pathlib.Path(paths[0]).parent


def _relay(bar: Any) -> Any:
    """A class that stands in for the hub's bars of one file, and moves ours.

    The hub may show one bar for the bytes that are written, and another for those that arrive.
    """
    from huggingface_hub import utils

    relays = []

    class Relay(utils.tqdm):
        def __init__(self, *args: Any, **options: Any):
            super().__init__(*args, **options | {"disable": True})
            relays.append(self)
            self.update(options.get("initial", 0))

        def update(self, n: float | None = 1) -> None:
            if self is relays[0]:
                bar.update(n or 0)

    return Relay


@contextlib.contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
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
            f"({first_line(error.__cause__ or error)}); check the network, or see `tagkd fetch`"
        ) from error


def read_json(name: str, file: str) -> dict[str, Any]:
    """One of the model's JSON files."""
    path = fetch(name, [file]) / file
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        file_checks.check_file_type(path, "JSON")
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


def model_digest(name: str, others: Sequence[str], settings: str) -> str:
    """Changes with a model's weights, its config, those `others` of its files, and `settings`."""
    files = ["config.json", *others, WEIGHTS]
    digests = [_file_digest((fetch(name, [file]) / file).resolve()) for file in files]
    return hashlib.sha256(repr((digests, settings)).encode()).hexdigest()[:32]


def _file_digest(path: pathlib.Path) -> str:
    """Hashing a large file takes seconds, so the result is kept for as long as it is untouched."""
    status = path.stat()
    identity = repr((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    note = f"v2-{hashlib.sha256(identity.encode()).hexdigest()}"
    notes = writable_cache("digests", note)
    if notes and len(known := (notes / note).read_text()) == 64:  # Unless new, or cut off.
        return known
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if notes:
        try:
            (notes / note).write_text(digest)
        except OSError as error:
            warn_of_fault(error.strerror or str(error))
    return digest


class Checkpoint:
    """A PyTorch checkpoint's tensors, renamed and transposed the way Flax wants them."""

    def __init__(self, name: str, prefix: str):
        """Opens the weights of `name`. `prefix` is dropped from keys that have it."""
        import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16.

        self.name = name
        self.path = fetch(name, [WEIGHTS]) / WEIGHTS
        try:
            self._file = safetensors.safe_open(self.path, framework="numpy")
        except safetensors.SafetensorError as error:
            file_checks.check_weights(self.path)
            raise UserError(f"{self.path} is damaged: {first_line(error)}") from error
        self._keys = {
            key.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): key
            for key in self._file.keys()  # noqa: SIM118  It is not a dict.
        }

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> np.ndarray:
        return aligned.copy(self._tensor(key), np.float32)

    def _tensor(self, key: str) -> np.ndarray:
        return self._file.get_tensor(self._stored(key))

    def _stored(self, key: str) -> str:
        if key in self:
            return self._keys[key]
        lack = f"the weights of {self.name!r} lack the tensor {key!r}"
        pattern = _NUMBER.sub("", key)
        if any(_NUMBER.sub("", stored) == pattern for stored in self._keys):
            raise UserError(f"{lack}: they have fewer layers than config.json says")
        names = sorted(self._keys.values()) or ["none at all"]
        raise UserError(
            f"{lack}: they seem to be another architecture's than config.json names, "
            f"with tensors such as {names[len(names) // 2]!r}"
        )

    def rows(self, key: str, rows: np.ndarray) -> np.ndarray:
        """Some rows of a matrix, without reading the others."""
        matrix = self._file.get_slice(self._stored(key))
        require(
            rows.max() < matrix.get_shape()[0],
            f"the weights and tokenizer of model {self.name!r} do not belong together",
        )
        return np.concatenate([matrix[row : row + 1] for row in rows.tolist()]).astype(np.float32)

    def digest(self) -> str:
        """The SHA-256 of the weights' file."""
        return _file_digest(self.path.resolve())

    def dense(self, *keys: str) -> dict[str, np.ndarray]:
        """The parameters of one linear layer, or of several side by side."""
        weights = [self._tensor(f"{key}.weight") for key in keys]
        parts = [x[at : at + _STRIP].T for x in weights for at in range(0, len(x), _STRIP)]
        kernel = aligned.empty((len(parts[0]), sum(x.shape[-1] for x in parts)), np.float32)
        return {
            "kernel": np.concatenate(parts, axis=1, out=kernel),
            "bias": np.concatenate([self[f"{key}.bias"] for key in keys]),
        }

    def norm(self, key: str) -> dict[str, np.ndarray]:
        """The parameters of a normalisation layer."""
        return {"scale": self[f"{key}.weight"], "bias": self[f"{key}.bias"]}
