"""Records what programs may rely on, for `tests/test_api.py`: python -m tools.record_api

It only ever adds to the record, so that nothing which was promised can leave it unnoticed.
"""

import contextlib
import dataclasses
import inspect
import io
import pathlib
import re
import runpy
from collections.abc import Iterator
from typing import Any

import tagkd
from tagkd.__main__ import COMMANDS, main
from tagkd.data.albums import Photo
from tagkd.data.records import Record
from tagkd.features.images import Extracted
from tagkd.inference.predictor import Prediction
from tagkd.launch.configs import CONFIGS
from tagkd.launch.experiments import EXPERIMENTS

RECORD = pathlib.Path(__file__).parents[1] / "tests" / "fixtures" / "api.txt"
_RETURNED = (Extracted, Photo, Prediction, Record)  # Programs read their fields.


def _of_function(name: str, function: Any) -> Iterator[str]:
    parameters = list(inspect.signature(function).parameters.values())
    yield f"{name} needs {sum(x.default is x.empty for x in parameters)}"
    for place, x in enumerate(parameters):
        yield f"{name} takes {x.name}" + f" as {place}" * (x.kind != x.KEYWORD_ONLY)


def _of_object(name: str, value: Any) -> Iterator[str]:
    yield name
    if not inspect.isclass(value):
        yield from _of_function(name, value)
    elif not issubclass(value, BaseException):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from (f"{name}.{field.name}" for field in fields)
        for key in vars(value):
            is_constructor = key == "__init__" and not dataclasses.is_dataclass(value)
            if is_constructor or not key.startswith("_"):
                member = getattr(value, key)
                yield from _of_function(f"{name}.{key}", member) if callable(member) else ()
                yield f"{name}.{key}"


def promises() -> set[str]:
    """A line for each public name, argument, command, flag, config key and variant."""
    lines = {x for name in tagkd.__all__ for x in _of_object(name, getattr(tagkd, name))}
    lines |= {x for kind in _RETURNED for x in _of_object(kind.__name__, kind)}
    for command in COMMANDS:
        with contextlib.redirect_stdout(io.StringIO()) as usage:
            main([command, "--help"])
        listed = re.findall(r"(?m)^ +((?:--\S+ ?)+)", usage.getvalue())
        flags = re.findall(r"--[\w.\[\]]+", " ".join(listed))
        lines |= {f"tagkd {command} {flag}" for flag in flags}
    for name in EXPERIMENTS:
        variants = runpy.run_path(str(CONFIGS / f"{name}.py")).get("VARIANTS", ())
        lines |= {f"tagkd {name} --config=:{variant}" for variant in variants}
    return lines


if __name__ == "__main__":
    earlier = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("".join(f"{line}\n" for line in sorted({*earlier, *promises()})))
