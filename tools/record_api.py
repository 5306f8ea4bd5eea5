"""Records what programs may rely on, for `tests/test_api.py`: python -m tools.record_api

It only ever adds to the record, so that nothing which was promised can leave it unnoticed.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import pathlib
import pkgutil
import re
import runpy
import tempfile
from collections.abc import Iterator
from typing import Any

import flask
import numpy as np

import tagkd
from tagkd.__main__ import COMMANDS, main
from tagkd.active.project import exchange
from tagkd.active.project.library import Library
from tagkd.active.project.project import Project
from tagkd.active.project.store import LabelStore
from tagkd.data.albums import Photo
from tagkd.data.records import Record
from tagkd.features.images import Extracted
from tagkd.inference.predictor import Prediction
from tagkd.launch.configs import CONFIGS
from tagkd.owner.store import open_store
from tagkd.web.label import app
from tagkd.web.review import app as review_app
from tagkd.web.review.collection import Collection
from tagkd.web.review.jobs import Review

RECORD = pathlib.Path(__file__).parents[1] / "tests" / "fixtures" / "api.txt"
# Programs read their fields. One class may have been released under two names.
_RETURNED = {"Extracted": Extracted, "Photo": Photo, "Prediction": Prediction, "Record": Record}
_BY_FULL_NAME = ("tagkd.inference.export.join_tags", "tagkd.data.tfds_builder.Picalert")


def of_function(name: str, function: Any) -> Iterator[str]:
    """What a call may rely on. A new optional argument, after the others, only adds a line."""
    parameters = inspect.signature(function).parameters.values()
    yield f"{name} needs {sum(x.default is x.empty for x in parameters)}"
    for place, parameter in enumerate(parameters):
        if parameter.kind == parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name}"
        else:
            yield f"{name} takes {parameter.name} as {place}"


def _of_object(name: str, value: Any) -> Iterator[str]:
    yield name
    if not inspect.isclass(value):
        yield from of_function(name, value)
    elif not issubclass(value, BaseException):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from (f"{name}.{field.name}" for field in fields)
        for key in vars(value):
            is_constructor = key == "__init__" and not dataclasses.is_dataclass(value)
            if is_constructor or not key.startswith("_"):
                member = getattr(value, key)
                if callable(member):
                    yield from of_function(f"{name}.{key}", member)
                yield f"{name}.{key}"


def _output_of(*arguments: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        main(arguments)
    return output.getvalue()


def _of_outputs() -> Iterator[str]:
    """The fields that `predict` writes, in their order."""
    release = RECORD.parent / "release1"
    calls = {
        "predict": ["--tags=lake"],
        "predict with an image classifier": [
            f"--model={release / 'classifier'}",
            str(release / "photos/red00.jpg"),
        ],
    }
    for name, arguments in calls.items():
        with contextlib.chdir(RECORD.parents[2]):  # The classifier names its network from there.
            row = json.loads(_output_of("predict", "--format=jsonl", *arguments))
        yield from (f"{name} writes {field} as {place}" for place, field in enumerate(row))


def _of_routes(command: str, application: flask.Flask) -> Iterator[str]:
    for rule in application.url_map.iter_rules():
        method = "POST" if "POST" in (rule.methods or ()) else "GET"
        start, _, choices = rule.rule.partition("<any(")
        for name in re.findall("'(.*?)'", choices) or [""]:
            yield f"{command} serves {method} {start}{name}"


def _of_review() -> Iterator[str]:
    """The review page's routes."""
    scanner = tagkd.Scanner()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(open_store(folder)) as store,
    ):
        collection = Collection(store, scanner.model)
        review = Review(pathlib.Path(), pathlib.Path(folder), collection, scanner)
        yield from _of_routes("review", review_app.create_app(review))


def _of_page() -> Iterator[str]:
    """The labelling page's routes, the fields of its state, and the columns of its exports."""
    photos = [Photo(f"{number}.jpg", None) for number in range(4)]
    library = Library(pathlib.Path(), photos, list("abcd"), np.eye(4, dtype=np.float32))
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(LabelStore(pathlib.Path(folder, "labels.sqlite"))) as store,
    ):
        application = app.create_app(Project(library, store, ["one", "two"]))
        yield from _of_routes("label", application)
        client = application.test_client()
        yield from (f"label's state has {key}" for key in client.get("/api/state").get_json())
        for name in exchange.CSV_FILES:
            columns = client.get(f"/export/{name}").text.splitlines()[0].split(",")
            yield from (f"label's {name} has {x} as {place}" for place, x in enumerate(columns))


def promises() -> set[str]:
    """A line for each public name, argument, command, flag, key, variant, route and field."""
    lines = {x for name in tagkd.__all__ for x in _of_object(name, getattr(tagkd, name))}
    lines |= {x for name, kind in _RETURNED.items() for x in _of_object(name, kind)}
    for name in _BY_FULL_NAME:
        lines |= set(_of_object(name, pkgutil.resolve_name(name)))
    lines |= {*_of_outputs(), *_of_page(), *_of_review()}
    for command in COMMANDS:
        listed = re.findall(r"(?m)^ +((?:--\S+ ?)+)", _output_of(command, "--help"))
        flags = re.findall(r"--[\w.\[\]]+", " ".join(listed))
        lines |= {f"tagkd {command} {flag}" for flag in flags}
    for config in CONFIGS.glob("*.py"):
        variants = runpy.run_path(str(config)).get("VARIANTS", ())
        lines |= {f"tagkd {config.stem} --config=:{variant}" for variant in variants}
    return lines


if __name__ == "__main__":
    earlier = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("".join(f"{line}\n" for line in sorted({*earlier, *promises()})))
