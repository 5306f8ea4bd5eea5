"""`make check-accelerator`, with simulated devices in the place of accelerators."""

import json
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import accelerator, accelerator_jax

TRAINING = accelerator.Case("TagCNN", "train", rows=4)


def here(function, *arguments):
    return function(*arguments)


@pytest.fixture(scope="module")
def expected():
    return accelerator_jax.train("TagCNN", "float32", accelerator.CHECKED_ROWS, rounds=0)[0]


def test_four_devices_pass_with_a_larger_batch(expected, four_devices):
    with four_devices():
        line = accelerator.check(TRAINING, "float32", 4, expected, here)
    assert line["passed"] and len(line["rows_per_second"]) == 3


@pytest.mark.parametrize(
    ("spoil", "report"),
    [
        (lambda loss, gradient, moved: [loss, -gradient, moved], {"error": pytest.approx(2)}),
        (lambda loss, gradient, moved: [loss, gradient, 0 * moved], {"error": 1}),
        (lambda loss, *others: [np.nan, *others], {"failure": "its outputs are not finite"}),
        (lambda *outputs: 1 / 0, {"failure": "division by zero"}),
    ],
)
def test_a_device_that_goes_wrong_fails(expected, spoil, report):
    line = accelerator.check(TRAINING, "bfloat16", 4, expected, lambda *_: (spoil(*expected), []))
    assert not line["passed"] and {key: line[key] for key in report} == report


@pytest.mark.slow
def test_the_whole_check_offline(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    output = tmp_path / "report.json"
    subprocess.run(
        [sys.executable, "-m", "benchmarks.accelerator", f"--output={output}"], check=True
    )
    checks = json.loads(output.read_text())["checks"]
    assert {(x["network"], x["task"]) for x in checks} == {x[:2] for x in accelerator.CASES}
    assert all(x["passed"] for x in checks) and any(x.get("pytorch") for x in checks)
