"""The ablations behind `kd.py:best`: python -m benchmarks.ablations [--only=NAME,NAME]

Each is `kd.py:picalert` on split 1 with a few keys changed, and is judged on validation alone.
They share the teachers of the run `base`. The same command resumes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from absl import app, flags

from benchmarks import harness
from tagkd.core import console, metrics
from tagkd.core.errors import look_up
from tagkd.launch.configs import load_config
from tagkd.privacy.experiments import kd
from tagkd.runs import predictions
from tagkd.runs.folder import finished_run
from tagkd.training import runtime

_WORKDIR = flags.DEFINE_string("workdir", "runs/ablations", "Each run gets a folder in this one.")
_ONLY = flags.DEFINE_list("only", [], "The ablations to run, if not all.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

_ENSEMBLE = {"distill.teachers": ("bert", "ngram", "tagcnn"), "distill.teacher_run": "base"}
_SETS = {"student.as_sets": True, "student.drop_tags": 0.15}
ABLATIONS: dict[str, dict[str, Any]] = {
    "base": {"models": ("ngram", "tagcnn", "bert", "tagcnn_kd", "bert_kd")},
    "label_smoothing": {"models": ("bert",), "bert.label_smoothing": 0.2},
    "single_tag_windows": {
        "models": ("tagcnn",),
        "tagcnn.widths": (1,),
        "tagcnn.filters": 512,
        "tagcnn.epochs": 6,
        "tagcnn.learning_rate": 2e-3,
        "tagcnn.drop_tags": 0.15,
    },
    "ensemble": {"models": ("ensemble", "tagcnn_kd"), **_ENSEMBLE},
    "ensemble_sets": {"models": ("bert_kd",), **_ENSEMBLE, **_SETS},
    "ensemble_sets_warm": {
        "models": ("bert_kd",),
        **_ENSEMBLE,
        **_SETS,
        "student.warm_start": True,
        "student.bert_epochs": 1,
    },
    "large": {
        "models": ("bert",),
        "encoder": "google-bert/bert-base-uncased",
        "bert.frozen_layers": 4,
        "bert.pooling": "mean",
        "bert.learning_rate": 3e-5,
    },
    "large_teacher": {"models": ("bert_kd",), "distill.teacher_run": "large"},
}


def _run(name: str) -> dict[str, np.ndarray]:
    """The validation labels, and each model's probabilities."""
    changes = dict(look_up("ablation", name, ABLATIONS))
    if teacher := changes.get("distill.teacher_run"):
        _run(teacher)
        changes["distill.teacher_run"] = f"{_WORKDIR.value}/{teacher}"
    config = load_config("kd", ":picalert")
    config.update_from_flattened_dict({"splits": (1,), "distill.temperatures": (1.0,), **changes})
    kd.run(config, f"{_WORKDIR.value}/{name}")
    run = finished_run(f"{_WORKDIR.value}/{name}", "kd")
    labels, columns = predictions.read(run, "split1").of_part("validation")
    return {"label": labels, **columns}


def _row(labels: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    """Average precision, and its lead over `theirs` with a bootstrap interval over photos."""

    def lead(at: np.ndarray) -> float:
        first, second = (metrics.average_precision(labels[at], p[at]) for p in (ours, theirs))
        return first - second

    draws = np.random.default_rng(0).integers(len(labels), size=(300, len(labels)))
    low, high = np.quantile([lead(at) for at in draws], [0.025, 0.975])
    return {
        "average_precision": metrics.average_precision(labels, ours),
        "minus_bert": lead(np.arange(len(labels))),
        "low": float(low),
        "high": float(high),
    }


def _rows(scored: Mapping[str, Mapping[str, np.ndarray]]) -> list[dict[str, Any]]:
    labels, teacher = scored["base"]["label"], scored["base"]["bert"]
    return [
        {"ablation": name, "model": model, **_row(labels, p, teacher)}
        for name, columns in scored.items()
        for model, p in columns.items()
        if model != "label"
    ]


def main(_: Sequence[str]) -> None:
    """Runs, prints and saves."""
    console.show_notices()
    runtime.prepare()
    names = dict.fromkeys(["base", *(_ONLY.value or ABLATIONS)])
    rows = _rows({name: _run(name) for name in names})
    print(harness.table("Validation photos of split 1", rows))
    harness.save(_OUTPUT.value, ablations={name: ABLATIONS[name] for name in names}, rows=rows)


if __name__ == "__main__":
    app.run(main)
