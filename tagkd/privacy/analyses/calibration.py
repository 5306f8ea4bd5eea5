"""How well a model's probabilities hold on test, before and after temperature scaling."""

import dataclasses

import numpy as np

from tagkd.core import odds
from tagkd.core.calibration import Reliability, calibration_scores
from tagkd.privacy.experiments.split_run import SplitRun
from tagkd.runs.folder import Row


def measure(split_run: SplitRun, model: str) -> Row:
    """A row of scores, and the bins of the two reliability diagrams."""
    labels = split_run.labels("test")
    plain = split_run.log_odds(model, "test").astype(float)
    calibration = split_run.load(model).calibration
    scaled = plain / calibration.temperature
    row = {
        "analysis": "calibration",
        "model": model,
        "split": split_run.number,
        "temperature": calibration.temperature,
        **calibration_scores(labels, plain),
        **{f"{name}_scaled": value for name, value in calibration_scores(labels, scaled).items()},
    }
    reliability = [
        {"model": model, "scaled": False, **_bins(labels, plain)},
        {"model": model, "scaled": True, **_bins(labels, scaled)},
    ]
    return {"rows": [row], "reliability": reliability}


def _bins(labels: np.ndarray, log_odds: np.ndarray) -> Row:
    sums = dataclasses.asdict(Reliability.of(labels, odds.probabilities(log_odds)))
    return {name: by_bin.tolist() for name, by_bin in sums.items()}
