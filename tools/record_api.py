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

import numpy as np
from PIL import Image

import tagkd
from tagkd.__main__ import COMMANDS, main
from tagkd.active.project import exchange
from tagkd.active.project.library import Library
from tagkd.active.project.project import Project
from tagkd.active.project.store import LabelStore
from tagkd.data.records import Photo
from tagkd.launch.configs import CONFIGS
from tagkd.media.identity import Identity, tiny_thumbnail
from tagkd.scan import command, kinds

RECORD = pathlib.Path(__file__).parents[1] / "tests" / "fixtures" / "api.txt"
# The members that the manual shows. A class's other members may change.
MEMBERS = {
    "BertClassifier": "shape pooling dropout classes",
    "BertEncoder": "shape pooling dropout",
    "Encoder": "shape params tokenizer",
    "SemanticVae": "hidden dimensions outputs dropout",
    "TagCNN": "vocabulary_size vector_size widths filters dropout classes",
    "updates.Update": "rule epsilon max_step step",
    "Classifier": "log_odds reads to_files",
    "Comparison": "csv latex markdown rows text",
    "CoveredCopy": "content suffix covered doubts",
    "Extracted": "features kept",
    "Family": "train from_files needs distils prepare",
    "Finding": "id p_private decision because exposes decided_by doubts detections is_clear "
    "model_score",
    "ImageClassifier": "load predict probabilities save",
    "Inputs": "tags scores features",
    "Job": "train validation seed settings teacher",
    "Learner": "add_class ask classifier load mistakes pending predict save skip tell",
    "Mistake": "photo source given likely chance",
    "ModelFiles": "kind settings arrays texts",
    "Photo": "id path tags label split exposes faults score features",
    "Pool": "create",
    "Prediction": "id p_private decision because unfamiliar",
    "Predictor": "predict predict_one stream",
    "Round": "candidates classes count features labels pool probabilities rng",
    "Scanner": "scan scan_one stream",
    "TableOptions": "encoding headerless id_column label_column private_value sheet split_column "
    "tag_separator tags_column",
    "Trained": "classifier details",
}
_RETURNED = (  # Programs get these, and never make one.
    "tagkd.active.methods.mistakes:Mistake",
    "tagkd.data.records:Photo",
    "tagkd.features.images:Extracted",
    "tagkd.inference.predictor:Prediction",
    "tagkd.models.encoders:Encoder",
    "tagkd.reports.comparison:Comparison",
    "tagkd.scan.findings:Finding",
    "tagkd.share.covering:CoveredCopy",
)
_BY_FULL_NAME = ("tagkd.inference.export.join_tags",)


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
    if inspect.ismodule(value):
        for key, member in vars(value).items():
            if not key.startswith("_") and getattr(member, "__module__", "") == value.__name__:
                yield from _of_object(f"{name}.{key}", member)
        return
    if not inspect.isclass(value):
        yield from of_function(name, value)
        return
    if name in ("Learner", "Predictor", "Scanner"):
        yield from of_function(f"{name}.__init__", value.__init__)
    if "__call__" in vars(value):
        yield from of_function(f"{name}.__call__", value.__call__)
    fields = [x.name for x in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    for key in MEMBERS.get(name, "").split():
        if key in fields or hasattr(value, key):
            yield f"{name}.{key}"
        if key not in fields and inspect.isroutine(member := getattr(value, key, None)):
            yield from of_function(f"{name}.{key}", member)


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


def _of_exports() -> Iterator[str]:
    """The columns of the labelling page's tables."""
    photos = [Photo(f"{number}.jpg", None) for number in range(4)]
    identities = [Identity(name, name, tiny_thumbnail(Image.new("RGB", (1, 1)))) for name in "abcd"]
    library = Library(pathlib.Path(), photos, identities, np.eye(4, dtype=np.float32))
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(LabelStore(pathlib.Path(folder, "labels.sqlite"))) as store,
        contextlib.closing(Project(library, store, ["one", "two"])) as project,
    ):
        for name in exchange.CSV_FILES:
            columns = exchange.export(project, name).decode().splitlines()[0].split(",")
            yield from (f"label's {name} has {x} as {place}" for place, x in enumerate(columns))


def promises() -> set[str]:
    """A line for each public name, argument, command, flag, key, variant, kind and field."""
    lines = {x for name in tagkd.__all__ for x in _of_object(name, getattr(tagkd, name))}
    for name in _RETURNED:
        lines |= set(_of_object(name.partition(":")[2], pkgutil.resolve_name(name)))
    for name in _BY_FULL_NAME:
        lines |= set(_of_object(name, pkgutil.resolve_name(name)))
    lines |= {*_of_outputs(), *_of_exports(), *(f"scan has the kind {x}" for x in kinds.KINDS)}
    lines |= {f"scan writes {field} as {place}" for place, field in enumerate(command.FIELDS)}
    for name in COMMANDS:
        listed = re.findall(r"(?m)^ +((?:--\S+ ?)+)", _output_of(name, "--help"))
        flags = re.findall(r"--[\w.\[\]]+", " ".join(listed))
        lines |= {f"tagkd {name} {flag}" for flag in flags}
    for config in CONFIGS.glob("*.py"):
        variants = runpy.run_path(str(config)).get("VARIANTS", ())
        lines |= {f"tagkd {config.stem} --config=:{variant}" for variant in variants}
    return lines


if __name__ == "__main__":
    earlier = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("".join(f"{line}\n" for line in sorted({*earlier, *promises()})))
