"""A run's curves as TensorBoard's event files, which are made anew from `metrics.jsonl`'s lines."""

import importlib.util
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from etils import epath

from tagkd.core import files

_FILE = "events.out.tfevents.0.tagkd"  # TensorBoard reads the names that have "tfevents".
_STEPS = ("step", "labels")  # Training has the first, and active learning only the second.
_NOT_MEASURES = {*_STEPS, "split", "seed", "round", "temperature"}


def write(folder: epath.Path, lines: Sequence[Mapping[str, Any]]) -> None:
    """Sets each curve that `lines` have, as a run of TensorBoard's under `folder/tensorboard`."""
    if not importlib.util.find_spec("tensorboard"):  # Then nothing could show them either.
        return
    for name in dict.fromkeys(line["curve"] for line in lines):
        path = folder / "tensorboard" / re.sub(r"[^\w.=-]", ",", name) / _FILE
        content = _encode([line for line in lines if line["curve"] == name])
        if not files.is_local(path):
            files.write(path, content)
        elif content != files.read_if_there(path):
            # In place, and not by renaming: a TensorBoard that is running keeps the file open, and
            # reads on from where it was. Earlier points take as many bytes as they did before.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _encode(points: Sequence[Mapping[str, Any]]) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event  # It takes a third of a second.
    from tensorboard.summary.writer.record_writer import RecordWriter

    content = io.BytesIO()
    records = RecordWriter(content)
    # Events have no wall time, so that the same curve always gives the same bytes.
    records.write(Event(file_version="brain.Event:2").SerializeToString())
    for point in points:
        event = Event(step=next(point[key] for key in _STEPS if key in point))
        for key, value in point.items():
            if key not in _NOT_MEASURES and isinstance(value, int | float):
                event.summary.value.add(tag=key, simple_value=value)
        records.write(event.SerializeToString())
    return content.getvalue()
