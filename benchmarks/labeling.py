"""The time from an answer to the next photo: python -m benchmarks.labeling

A client on loopback posts each answer to the real server, which commits it to disk, refits and
chooses. It then fetches the next photo, which a browser would have had already. The features are
synthetic, and every photo is one generated JPEG of 1,024 by 768 pixels.
"""

import contextlib
import http.client
import json
import pathlib
import socket
import tempfile
import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from absl import app, flags
from PIL import Image

from benchmarks import harness
from benchmarks.synthetic import CLASSES, class_vectors, synthetic
from tagkd.reports.tables import Table

_SIZES = flags.DEFINE_list("pools", ["10000", "100000"], "Numbers of photos.")
_ANSWERS = flags.DEFINE_integer("answers", 100, "How many to time.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _measure(count: int, answers: int, folder: pathlib.Path) -> dict[str, Any]:
    from tagkd.data.albums import Photo
    from tagkd.labeling.app import create_app
    from tagkd.labeling.library import Library
    from tagkd.labeling.project import Project
    from tagkd.labeling.serving import create_server
    from tagkd.labeling.store import Store
    from tagkd.training import runtime

    runtime.prepare()
    features, labels = synthetic(count)
    pixels = np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((1024, 768)).save(folder / "photo.jpg")
    photos = [Photo(str(i), folder / "photo.jpg", (CLASSES[x],)) for i, x in enumerate(labels)]
    library = Library(folder, photos, [photo.id for photo in photos], features, class_vectors)
    project = Project(library, Store(folder / f"{count}.sqlite"), CLASSES)
    listener = socket.create_server(("127.0.0.1", 0))
    server = create_server(create_app(project), listener)
    threading.Thread(target=server.run, daemon=True).start()
    with contextlib.closing(http.client.HTTPConnection(*listener.getsockname())) as client:

        def fetch(path: str, body: Any = None) -> bytes:
            headers = {"Content-Type": "application/json"}
            client.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            response = client.getresponse()
            assert response.status == 200, response.read()
            return response.read()

        photo, times = json.loads(fetch("/api/state"))["queue"][0], []
        for _ in range(answers):
            start = time.perf_counter()
            answer = {"photo": photo["id"], "answer": int(labels[int(photo["name"])]) + 1}
            photo = json.loads(fetch("/api/answer", answer))["queue"][0]
            answered = time.perf_counter()
            fetch(f"/{photo['url']}")
            times.append((answered - start, time.perf_counter() - start))
    alone, with_photo = 1000 * np.array(times).T
    return {
        "photos": count,
        "median_ms": float(np.median(alone)),
        "p95_ms": float(np.quantile(alone, 0.95)),
        "with_photo_median_ms": float(np.median(with_photo)),
        "peak_gigabytes": harness.peak_gigabytes(),
    }


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in map(int, _SIZES.value):
            with harness.process() as call:
                rows.append(call(_measure, count, _ANSWERS.value, pathlib.Path(folder)))
    cells = [[f"{round(value, 2):,}" for value in row.values()] for row in rows]
    print(Table(f"{_ANSWERS.value} answers, {len(CLASSES)} classes", list(rows[0]), cells).text())
    harness.save(_OUTPUT.value, rows=rows)


if __name__ == "__main__":
    app.run(main)
