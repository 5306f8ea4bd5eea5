"""A model's log-odds of some photos, kept in a run's folder so that they are computed once.

They are no stage, since they are made whenever something first needs them. Instead each file has a
seal, which is a checksum of the scores and of the model that gave them.
"""

import numpy as np
import safetensors

from tagkd.core import model_files
from tagkd.core.console import log
from tagkd.runs import stages
from tagkd.runs.folder import Run


def _seal(run: Run, model: str, log_odds: np.ndarray) -> np.ndarray:
    return stages.seal(run.read(f"{model}/model.json"), log_odds)


def write(run: Run, file: str, model: str, log_odds: np.ndarray) -> None:
    """Stores the scores of the model in the run's folder `model`."""
    arrays = {"log_odds": log_odds, "seal": _seal(run, model, np.asarray(log_odds))}
    run.write_aside(file, model_files.encode_arrays(arrays))


def read(run: Run, file: str, model: str) -> np.ndarray | None:
    """What `write` stored, unless it is missing, or damaged, or the model has changed since."""
    if not run.has(file):
        if run.has("results.json"):
            log.warning("making %s again: it is missing", file)
        return None
    try:
        arrays = model_files.decode_arrays(run.read(file))
    except safetensors.SafetensorError:
        arrays = {}
    log_odds = arrays.get("log_odds")
    seal = arrays.get("seal", ())
    if log_odds is not None and np.array_equal(seal, _seal(run, model, log_odds)):
        return log_odds
    log.warning("making %s again: it is damaged, or was made from an earlier %s", file, model)
    return None
