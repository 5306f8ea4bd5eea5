"""Prediction from a file to an output: python -m benchmarks.predict --run=runs/kd-teacher

The rows are PicAlert's. Where it has too few they repeat, each with one new tag, so that the
vocabulary keeps growing. Times include loading the model, and leave out imports and compilation.
"""

import contextlib
import csv
import functools
import os
import pathlib
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from absl import app, flags

from benchmarks import harness
from tagkd.data import catalogue
from tagkd.data.datasets.examples import Examples
from tagkd.inference import predict
from tagkd.reports.tables import Table

_RUN = flags.DEFINE_string("run", "runs/kd-teacher", "Of `kd.py:ensemble`, on split 1.")
_SIZES = flags.DEFINE_list("sizes", ["100000", "1000000"], "Rows for the compact model alone.")
_ROUNDS = flags.DEFINE_integer("rounds", 3, "Timed passes.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

_FEW = 3000  # Rows for the teacher.


def _write(path: pathlib.Path, photos: Examples, count: int) -> str:
    order = np.random.default_rng(0).permutation(len(photos))
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "tags"])
        for row in range(count):
            new = (f"tag{row}",) * (count > len(photos))
            writer.writerow([row, ";".join(photos.tags[order[row % len(photos)]] + new)])
    return str(path)


def _ours(model: str | None, explain: bool, path: str) -> float:
    from tagkd.data.cleaning import clean_tag

    clean_tag.cache_clear()  # Every pass starts as cold as a command does.
    start = time.perf_counter()
    with pathlib.Path(os.devnull).open("w") as output:
        predict.score_tags(
            predict.PredictRequest([path], model=model, format="csv", explain=explain), output
        )
    return time.perf_counter() - start


def _prepare() -> None:
    from tagkd.training import runtime

    runtime.prepare()


@functools.cache
def _ngrams(folder: str) -> Any:
    from tagkd.privacy.model import PrivacyModel

    return PrivacyModel.load(folder).classifier


def _scikit_learn(folder: str, path: str) -> float:
    """Its two vectorisers and the product, on a bare CSV reader: no cleaning and no loading."""
    import scipy.sparse
    from sklearn.feature_extraction.text import TfidfVectorizer

    model = _ngrams(folder)
    analysers: tuple[dict[str, Any], ...] = (
        {"token_pattern": r"\S+"},
        {"analyzer": "char_wb", "ngram_range": (3, 5)},
    )
    vectorisers = []
    for terms, options in zip(model.terms.values(), analysers, strict=True):
        vectoriser = TfidfVectorizer(
            lowercase=False, sublinear_tf=True, vocabulary=terms.columns, **options
        )
        vectoriser.idf_ = terms.idf
        vectorisers.append(vectoriser)
    start = time.perf_counter()
    with pathlib.Path(path).open() as file, pathlib.Path(os.devnull).open("w") as output:
        _, *rows = csv.reader(file)
        texts = [tags.replace(";", " ") for _, tags in rows]
        features = scipy.sparse.hstack([vectoriser.transform(texts) for vectoriser in vectorisers])
        log_odds = features @ model.weights + model.bias
        csv.writer(output).writerows(zip((row[0] for row in rows), log_odds.tolist(), strict=True))
    return time.perf_counter() - start


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    photos = catalogue.load_dataset(catalogue.DataSettings(name="picalert")).photos
    split, rows = f"{_RUN.value}/split1", list[dict[str, Any]]()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        files = {
            n: _write(pathlib.Path(folder, f"{n}.csv"), photos, n) for n in (_FEW, len(photos))
        }
        cases: dict[str, tuple[int, Callable[[str], float]]] = {
            "compact": (len(photos), functools.partial(_ours, None, True)),
            "compact, --noexplain": (len(photos), functools.partial(_ours, None, False)),
            "scikit-learn n-grams": (
                len(photos),
                functools.partial(_scikit_learn, f"{split}/ngram"),
            ),
            "teacher, --noexplain": (_FEW, functools.partial(_ours, f"{split}/ensemble", False)),
        }
        calls = {name: stack.enter_context(harness.process()) for name in cases}
        calls["teacher, --noexplain"](_prepare)
        passes = [
            [calls[name](timed, files[count]) for name, (count, timed) in cases.items()]
            for _ in range(1 + _ROUNDS.value)
        ]
        for (name, (count, _timed)), seconds in zip(
            cases.items(), np.array(passes[1:]).T, strict=True
        ):
            peak = calls[name](harness.peak_gigabytes)
            rows.append({"name": name, "rows": count, "seconds": list(seconds), "peak": peak})
        for count in map(int, _SIZES.value):
            path = _write(pathlib.Path(folder, "large.csv"), photos, count)
            with harness.process() as call:
                once, peak = call(_ours, None, True, path), call(harness.peak_gigabytes)
            rows.append({"name": "compact", "rows": count, "seconds": [once], "peak": peak})
    cells = [
        [
            row["name"],
            f"{row['rows']:,}",
            harness.spread(row["seconds"]),
            f"{row['rows'] / np.median(row['seconds']):,.0f}",
            f"{row['peak']:.2f}",
        ]
        for row in rows
    ]
    print(Table("From CSV to CSV", ["", "rows", "seconds", "rows/s", "peak GB"], cells).text())
    harness.save(_OUTPUT.value, rows=rows)


if __name__ == "__main__":
    app.run(main)
