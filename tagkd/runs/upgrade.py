"""Brings the folder of a run from an earlier release up to today's format."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import safetensors
from etils import epath

from tagkd.core import files, model_files
from tagkd.core.errors import DamagedError
from tagkd.runs import curves, stages
from tagkd.runs.stages import Marker


def upgraded_files(folder: epath.Path) -> dict[str, bytes]:
    """The new content of each file that is in an earlier format, by its path within `folder`.

    A job that owns the run writes these files. Any other reads them in place of the stored ones.
    """
    upgraded: dict[str, bytes] = {}
    for name, content in _markers_of_format_1(folder):
        marker = None
        if set(content) == {"format", "result"}:
            with contextlib.suppress(DamagedError):  # A stage with a damaged model is made again.
                marker = _with_checksums(folder, name, content["result"])
                upgraded |= _sealed_scores(folder, name)
        elif content.pop("checksum", None) == stages.checksum(content):
            del content["format"]
            written = content["files"] or {}
            if name == stages.CONFIG_COPY:
                content["result"]["config"].pop("glance_size", None)  # `pixels` had this key.
            marker = Marker(**content | {"files": written}, digest=stages.checksum(written))
        if marker and name == stages.CONFIG_COPY:
            upgraded["config.json"] = files.json_text(marker.result).encode()
        if marker:
            upgraded[stages.marker_file(name)] = marker.encode().encode()
    return upgraded


def lacks_groups(description: dict[str, Any]) -> bool:
    """Whether a `config.json` is of a run that drew its splits without regard to groups."""
    is_of_privacy = description["experiment"] in ("kd", "semi")
    data = description["config"].get("data")
    return is_of_privacy and data is not None and "grouped" not in data


def current_config(description: dict[str, Any]) -> dict[str, Any]:
    """The config of a `config.json`, with each later key whose default is not what the run did."""
    config = description["config"]
    if lacks_groups(description):
        return config | {"data": config["data"] | {"grouped": False}}
    return config


def with_later_scores(results: dict[str, Any]) -> dict[str, Any]:
    """The content of a `results.json`, with macro F1 in each row that has only its two terms."""
    for row in results["rows"]:
        if "f1_public" in row and "f1_macro" not in row:
            terms = (row["f1_private"], row["f1_public"])
            row["f1_macro"] = None if None in terms else sum(terms) / 2
    return results


def _markers_of_format_1(folder: epath.Path) -> Iterator[tuple[str, dict[str, Any]]]:
    names = [name.removesuffix(".json") for name in files.names_under(folder / stages.FOLDER)]
    for name in (*names, stages.CONFIG_COPY):
        path = folder / stages.marker_file(name)
        with contextlib.suppress(DamagedError):
            content = files.read_json(path, stages.FORMAT)
            if content["format"] == 1:
                yield name, content


def _with_checksums(folder: epath.Path, stage: str, result: dict[str, Any]) -> Marker:
    """The marker of a stage that recorded only its result, as those of the first release did.

    Its digest is empty, since the folders of its students' checkpoints are named without one.
    """
    checksums = {}
    if stage.startswith("split") or files.exists(folder / stage):
        model_files.load(folder / stage)  # A model has checksums of its own, which this checks.
        for name in files.names_under(folder / stage):
            checksums[f"{stage}/{name}"] = stages.checksum(files.read(folder / stage / name))
    stored = curves.parse(files.read_if_there(folder / curves.NAME) or b"")
    own = {name: lines for name, lines in stored.items() if _is_curve_of(stage, result, lines)}
    return Marker(result, checksums, curves=own)


def _is_curve_of(stage: str, result: dict[str, Any], lines: str) -> bool:
    point = json.loads(lines.partition("\n")[0])
    keys = [part.partition("=")[0] for part in point["curve"].split()]
    is_of_method = stage == f"seed{point.get('seed')}/{point.get('method')}"
    return is_of_method or all(result.get(key) == point.get(key) for key in keys)


def _sealed_scores(folder: epath.Path, stage: str) -> dict[str, bytes]:
    """The stored scores of a stage's model, with the seal that the first release lacked."""
    split, _, model = stage.partition("/")
    sealed = {}
    for path in files.children(folder / split / "scores"):
        if path.name.rsplit(".", 2)[0] == model.replace("/", "-"):
            with contextlib.suppress(safetensors.SafetensorError):
                arrays = model_files.decode_arrays(files.read(path))
                if set(arrays) == {"log_odds"}:
                    description = files.read(folder / stage / "model.json")
                    arrays["seal"] = stages.seal(description, np.asarray(arrays["log_odds"]))
                    sealed[f"{split}/scores/{path.name}"] = model_files.encode_arrays(arrays)
    return sealed
