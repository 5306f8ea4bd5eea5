"""One epoch on PicAlert's rows, and on ten times as many: python -m benchmarks.scaling

The larger table has copies of each row, each with one tag that is new, so that the vocabulary grows
too. Only time and memory mean anything: copies of a photo fall on both sides of the split.
"""

import csv
import pathlib
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from absl import app, flags

from benchmarks import harness
from tagkd.data import datasets
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.photos import Photos
from tagkd.launch.configs import load_config
from tagkd.reports.tables import Table

_MODELS = flags.DEFINE_list("models", ["tagcnn", "bert"], "Each is measured in its own process.")
_TIMES = flags.DEFINE_integer("times", 10, "How many times as many rows the larger table has.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _write(photos: Photos, times: int, path: pathlib.Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["id", "tags", "label"])
        for copy in range(times):
            for name, tags, label in zip(photos.ids, photos.tags, photos.labels, strict=True):
                first = tags[0] + (str(copy) if copy else "")
                table.writerow([f"{name}-{copy}", ";".join([first, *tags[1:]]), LABEL_NAMES[label]])


def _measure(model: str, path: pathlib.Path) -> dict[str, Any]:
    from tagkd.privacy import kd
    from tagkd.training import runtime

    runtime.prepare()
    config = load_config("kd", ":picalert")
    changes = {"models": (model,), "splits": (1,), "data.path": str(path), f"{model}.epochs": 1}
    config.update_from_flattened_dict(changes)
    start = time.perf_counter()
    (row,) = kd.run(config, path.with_name(f"{path.stem}-{model}"))["rows"]
    return {
        "photos_per_second": row["train_examples_per_second"],
        "run_seconds": time.perf_counter() - start,
        "peak_gigabytes": harness.peak_gigabytes(),
    }


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    photos, rows = datasets.load_dataset(datasets.DataSettings(name="picalert")).photos, []
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, _TIMES.value):
            _write(photos, times, path := pathlib.Path(folder, f"{times}.csv"))
            for model in _MODELS.value:
                with harness.process() as call:
                    measured = call(_measure, model, path)
                rows.append({"model": model, "rows": times * len(photos), **measured})
    cells = [
        [f"{x:,.2f}" if isinstance(x, float) else str(x) for x in row.values()] for row in rows
    ]
    print(Table("A whole run of one epoch", list(rows[0]), cells).text())
    harness.save(_OUTPUT.value, rows=rows)


if __name__ == "__main__":
    app.run(main)
