"""A training's `predictions.csv`: what each model says of each photo that it did not learn from."""

import csv
import dataclasses
import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core import spreadsheets
from tagkd.core.errors import DamagedError
from tagkd.runs.folder import PREDICTIONS, Run

_COLUMNS = ("id", "part", "label")


class PartPredictions(NamedTuple):
    """Some photos' labels, and what the models say of them."""

    private: np.ndarray  # 1 for each photo that is, and otherwise 0.
    probabilities: dict[str, np.ndarray]  # By model.


@dataclasses.dataclass(frozen=True)
class Predictions:
    """Columns with one entry for each photo."""

    ids: Sequence[str]
    parts: Sequence[str]  # "validation" or "test".
    labels: Sequence[str]  # "private" or "public".
    probabilities: Mapping[str, np.ndarray]  # By model.

    def of_part(self, part: str) -> PartPredictions:
        """The photos of validation, or those of test."""
        chosen = np.array(self.parts) == part
        private = (np.array(self.labels) == "private").astype(int)
        probabilities = {model: p[chosen] for model, p in self.probabilities.items()}
        return PartPredictions(private[chosen], probabilities)


def write(run: Run, folder: str, table: Predictions) -> None:
    """Writes the file, with a column `p_<model>` for each model."""
    header = [*_COLUMNS, *(f"p_{model}" for model in table.probabilities)]
    numbers = (p.tolist() for p in table.probabilities.values())
    rows = zip(table.ids, table.parts, table.labels, *numbers, strict=True)
    run.write(f"{folder}/{PREDICTIONS}", spreadsheets.csv_text([header, *rows]))


def read(run: Run, folder: str) -> Predictions:
    """Reads what `write` wrote."""
    name = f"{folder}/{PREDICTIONS}"
    try:
        rows = csv.reader(io.StringIO(run.read(name).decode(), newline=""))
        columns = {header: values for header, *values in zip(*rows, strict=True)}
        ids = [spreadsheets.plain_cell(cell) for cell in columns.pop("id")]
        parts = columns.pop("part")
        labels = columns.pop("label")
        probabilities = {k.removeprefix("p_"): np.array(p, float) for k, p in columns.items()}
    except (ValueError, KeyError, csv.Error) as error:
        raise DamagedError(f"{run.path / name} is damaged; its run's command mends it") from error
    return Predictions(ids, parts, labels, probabilities)
