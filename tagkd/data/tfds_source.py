"""`tfds:NAME`: a prepared tensorflow-datasets data set, unpacked once into an ordinary folder.

That folder has `metadata.jsonl` and any photos, so the readers of all other data serve it too.
"""

import contextlib
import hashlib
import json
import os
import pathlib
import re
import shutil
import sys
from collections.abc import Iterator
from typing import Any

import filelock
from etils import epath

from tagkd.core import files
from tagkd.core.caches import cache_folder
from tagkd.core.console import progress
from tagkd.core.errors import UserError, first_line, from_extra, require, some
from tagkd.data.records import SPLIT_NAMES
from tagkd.data.tables import columns

FORMAT = 1  # Raise it when the unpacked folder changes: old ones are then never read.
TABLE = "metadata.jsonl"

_NAME = re.compile(r"tfds:(\w[\w.-]*(?:/\w[\w.-]*)?)(?::(\d+\.\d+\.\d+))?")
_ENDINGS = {b"\x89PN": "png", b"GIF": "gif", b"RIF": "webp"}  # Photos are decoded by content.


def _library() -> Any:
    with from_extra("tfds", "tfds:NAME"):
        import tensorflow_datasets
    return tensorflow_datasets


def _prepare_picalert(name: str, root: epath.Path) -> epath.Path:
    from tagkd.data.tfds_builder import Picalert

    config = name.partition("/")[2] or "split1"
    require(config in Picalert.builder_configs, f"picalert has split1 to split5, not {config!r}")
    options = _library().download.DownloadConfig(try_download_gcs=False)
    turn = cache_folder("tfds") / "picalert.lock"  # Of the processes on one host, one prepares it.
    with filelock.FileLock(turn), contextlib.redirect_stdout(sys.stderr):
        builder = Picalert(config=config, data_dir=root)
        builder.download_and_prepare(download_config=options)
    return epath.Path(builder.data_dir)


def _locate(source: str) -> epath.Path:
    """The folder of the named version, or else of the newest. Nothing but PicAlert is prepared."""
    if not (found := _NAME.fullmatch(source)):
        raise UserError(f"{source!r} is not of the form tfds:NAME[/CONFIG][:VERSION]")
    name = found[1]
    version = found[2] or "*"
    root = files.absolute(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets")
    if name.partition("/")[0] == "picalert" and not found[2]:
        return _prepare_picalert(name, root)
    folders = [(root / name).glob(f"{x}{version}/dataset_info.json") for x in ("", "*/")]
    folders = [x.parent for p in folders for x in p if re.fullmatch(r"[\d.]+", x.parent.name)]
    require(folders, f"{source} is not prepared in {root}; prepare it, or set $TFDS_DATA_DIR")
    configs = sorted({folder.parent.name for folder in folders})
    require(len(configs) == 1, f"{source} has the configs {some(configs, 9)}; add /CONFIG")
    return max(folders, key=lambda folder: [int(part) for part in folder.name.split(".")])


def _cell(feature: Any, stored: Any) -> Any:
    """Text, a whole number, a class's name or a list of these. Anything else is None."""
    kinds = _library().features
    is_list = isinstance(feature, kinds.Sequence)
    item = feature.feature if is_list else feature
    if not isinstance(item, kinds.Tensor) or item.shape != ():
        return None
    values = [x.decode(errors="replace") for x in stored.bytes_list.value]
    if isinstance(item, kinds.ClassLabel):
        values = [item.int2str(x) if x >= 0 else "" for x in stored.int64_list.value]
    values = values or list(stored.int64_list.value)
    return values if is_list else next(iter(values), None)


def _rows(builder: Any, folder: pathlib.Path) -> Iterator[dict[str, Any]]:
    """The row of each record. Its photo, if it has one, is written as it was stored."""
    from tensorflow_datasets.proto import tf_example_pb2

    tfds = _library()
    features = builder.info.features
    names = sorted(features.keys())
    pictures = [name for name in names if isinstance(features[name], tfds.features.Image)]
    picture = "image" if "image" in pictures else next(iter(pictures), "")
    undecoded = tfds.decode.DeserializeMethod.RAW_BYTES  # Decoding may need TensorFlow.
    for split in sorted(builder.info.splits):
        records = builder.as_data_source(split, deserialize_method=undecoded)
        with progress(f"unpacking {split}", len(records), "photos") as bar:
            for index in range(len(records)):
                stored = tf_example_pb2.Example.FromString(records[index]).features.feature
                cells = {name: _cell(features[name], stored[name]) for name in names}
                row = {name: cell for name, cell in cells.items() if cell is not None}
                if picture:
                    (content,) = stored[picture].bytes_list.value
                    name = f"{split}-{index:07}.{_ENDINGS.get(content[:3], 'jpg')}"
                    (folder / name).write_bytes(content)
                    row = {k: v for k, v in row.items() if not columns.file_column([k])}
                    row["file_name"] = name
                yield row | {"split": SPLIT_NAMES.get(split, "")}
                bar.update()


def local_path(source: str) -> pathlib.Path:
    """The file or folder that a user names. For a data set, it is the folder in the cache."""
    if not files.is_tfds(source):
        return files.local(source)
    return _unpack(source)


def _unpack(source: str) -> pathlib.Path:
    cache_folder("tfds").mkdir(parents=True, exist_ok=True)
    tfds = _library()
    prepared = _locate(source)
    listing = sorted((x.name, x.stat().length, x.stat().mtime) for x in prepared.iterdir())
    digest = hashlib.sha256(json.dumps([str(prepared), listing]).encode()).hexdigest()[:16]
    folder = cache_folder("tfds") / f"v{FORMAT}-{re.sub(r'[/:]', '-', source[5:])}-{digest}"
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / TABLE).exists():  # It is written last.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            files.write(epath.Path(folder / TABLE), _table(tfds, source, prepared, folder))
    return folder


def _table(tfds: Any, source: str, prepared: epath.Path, folder: pathlib.Path) -> str:
    try:
        builder = tfds.builder_from_directory(prepared)
        formats = {kind.value for kind in builder.info.available_file_formats()}
        require(
            formats & {"array_record", "parquet"},
            f"{source} is in a format that needs TensorFlow; "
            "prepare it with file_format='array_record'",
        )
        return "".join(json.dumps(row) + "\n" for row in _rows(builder, folder))
    except (UserError, OSError):
        raise
    except Exception as error:  # The library passes on the errors of each of its back ends.
        raise UserError(f"cannot read {source} in {prepared}: {first_line(error)}") from error
