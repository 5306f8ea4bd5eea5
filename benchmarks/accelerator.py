"""Whether a GPU or a TPU gives the CPU's results, and how fast: python -m benchmarks.accelerator

It downloads nothing: the networks have their real sizes and random weights. The file that it
writes names the hardware and the libraries, and holds nothing else about you or your files.
"""

import importlib
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from absl import app, flags

from benchmarks import harness
from tagkd.core.errors import first_line

# The largest error that passes, as a share of the size of the CPU's result in float32.
TOLERANCES = {"float32": 1e-3, "bfloat16": 5e-2}
CHECKED_ROWS = 2  # The first rows of a batch, which the CPU computes too.
TOKENS = 64  # In a row of tags.

Call = Callable[..., Any]


class Case(NamedTuple):
    """One thing to check."""

    network: str
    task: str  # "predict" or "train".
    rows: int  # For each accelerator. A CPU gets an eighth of them.


CASES = [
    Case("SigLIP 2", "predict", 32),
    Case("DINOv2-small", "predict", 32),
    Case("ResNet-50", "predict", 32),
    Case("OWL-ViT", "predict", 16),
    Case("VAE", "predict", 1024),
    Case("TagCNN", "predict", 128),
    Case("MiniLM", "predict", 128),
    Case("BERT-base", "predict", 128),
    Case("TagCNN", "train", 64),
    Case("MiniLM", "train", 64),
    Case("BERT-base", "train", 64),
]
_ROUNDS = 3
_NAMES = list(dict.fromkeys(case.network for case in CASES))


def _in_worker(module: str, function: str, *arguments: Any) -> Any:
    """Each library is imported in its own process alone, as a device serves one at a time."""
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(*arguments)


def _use_one_cpu() -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    importlib.import_module("jax").config.update("jax_num_cpu_devices", 1)


def error_of(outputs: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """The largest distance between an output and the CPU's, as a share of the latter's length."""
    pairs = zip(outputs, expected, strict=True)
    return float(np.max([np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in pairs]))


def check(case: Case, precision: str, rows: int, expected: Any, call: Call) -> dict[str, Any]:
    """One line of the report. A failure is a part of it."""
    line = {"network": case.network, "task": case.task, "precision": precision, "rows": rows}
    arguments = (case.task, case.network, precision, rows, _ROUNDS)
    try:
        outputs, rates = call(_in_worker, "accelerator_jax", *arguments)
    except Exception as error:  # Each back end has errors of its own.
        return line | {"passed": False, "failure": first_line(error)}
    distance = error_of(outputs, expected)
    if not np.isfinite(distance):
        return line | {"passed": False, "failure": "its outputs are not finite"}
    passed = distance <= TOLERANCES[precision]
    return line | {"passed": passed, "error": distance, "rows_per_second": rates}


def _check_all(cases: Sequence[Case]) -> dict[str, Any]:
    lines = []
    with harness.process() as on_cpu, harness.process() as on_devices:
        on_cpu(_use_one_cpu)
        on_cpu(_in_worker, "accelerator_jax", "start")
        setting = on_devices(_in_worker, "accelerator_jax", "start")
        for case in cases:
            print(f"{case.network}, {case.task}", file=sys.stderr)
            arguments = (case.task, case.network, "float32", CHECKED_ROWS, 0)
            expected, _ = on_cpu(_in_worker, "accelerator_jax", *arguments)
            rows = len(setting["devices"]) * case.rows // (8 if setting["backend"] == "cpu" else 1)
            for precision in dict.fromkeys(["float32", setting["precision"]]):
                lines.append(check(case, precision, rows, expected, on_devices))
    return setting | {"checks": lines}


def _add_pytorch(report: dict[str, Any]) -> None:
    """On one device, and only if that is of our kind: PyTorch does not run on a TPU as it comes."""
    with harness.process() as call:
        device = call(_in_worker, "accelerator_torch", "device")
        if (device == "cpu") != (report["backend"] == "cpu"):
            return
        report["pytorch_device"] = device
        for line in report["checks"]:
            rows = line["rows"] // len(report["devices"])
            work = (line["network"], line["task"], line["precision"], rows, _ROUNDS)
            try:
                line["pytorch"] = call(_in_worker, "accelerator_torch", "rates", *work)
            except RuntimeError as error:
                line["pytorch_failure"] = first_line(error)


def _shown(line: dict[str, Any]) -> dict[str, str]:
    def rate(key: str) -> str:
        return f"{statistics.median(line[key]):,.1f}" if line.get(key) else ""

    return {key: line[key] for key in ("network", "task", "precision")} | {
        "result": "passed" if line["passed"] else "FAILED",
        "error": line.get("failure") or f"{line['error']:.1e}",
        "rows/s": rate("rows_per_second"),
        "PyTorch, one device": rate("pytorch"),
    }


def run(networks: Sequence[str], output: str) -> bool:
    """Checks, prints and saves. Returns whether all of it passed."""
    start = time.perf_counter()
    report = _check_all([case for case in CASES if case.network in networks])
    harness.save(output, **report)  # Whatever becomes of PyTorch.
    if importlib.util.find_spec("torch"):
        _add_pytorch(report)
    harness.save(output, **report, seconds=time.perf_counter() - start)
    title = f"{len(report['devices'])} × {report['devices'][0]}, against one CPU in float32"
    print(harness.table(title, list(map(_shown, report["checks"]))))
    if report["backend"] == "cpu":
        print("JAX found no accelerator, so this checked the CPU; install '.[cuda]' or '.[tpu]'")
    print(f"The report is {output}")
    return all(line["passed"] for line in report["checks"])


if __name__ == "__main__":
    chosen = flags.DEFINE_multi_enum("network", _NAMES, _NAMES, "Those to check.")
    path = flags.DEFINE_string("output", "accelerator.json", "The report.")
    app.run(lambda _: 0 if run(chosen.value, path.value) else 1)
