"""The time from an answer to the next photo: python -m benchmarks.labeling

A client on loopback posts each answer to the real server, which commits it to disk and names the
next photo, while it refits beside that. The client then fetches the photo, which a browser would
have had already, and pauses as briefly as a very quick person. Halfway it adds a class, answers
"none of these" for the first time, and undoes that. The features are synthetic, and every photo is
one generated JPEG of 1,024 by 768 pixels.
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
_PAUSE = flags.DEFINE_float("pause", 0.3, "Seconds between a photo and its answer.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _vectors(names: Sequence[str]) -> np.ndarray:
    """Names other than those of the synthetic classes resemble no tag."""
    unlike = np.zeros(len(CLASSES), np.float32)
    return np.array([class_vectors([name])[0] if name in CLASSES else unlike for name in names])


def _measure(count: int, answers: int, pause: float, folder: pathlib.Path) -> dict[str, Any]:
    from tagkd.active.project.library import Library
    from tagkd.active.project.project import Project
    from tagkd.active.project.store import LabelStore
    from tagkd.data.albums import Photo
    from tagkd.media.identity import Identity
    from tagkd.training import runtime
    from tagkd.web.guards import Access
    from tagkd.web.label.app import create_app
    from tagkd.web.serving import create_server

    runtime.prepare()
    features, labels = synthetic(count)
    pixels = np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((1024, 768)).save(folder / "photo.jpg")
    photos = [Photo(str(i), folder / "photo.jpg", (CLASSES[x],)) for i, x in enumerate(labels)]
    library = Library(
        folder, photos, [Identity(x.id, x.id, b"") for x in photos], features, _vectors
    )
    project = Project(library, LabelStore(folder / f"{count}.sqlite"), CLASSES)
    listener = socket.create_server(("127.0.0.1", 0))
    server = create_server(create_app(project, Access("token")), listener)
    threading.Thread(target=server.run, daemon=True).start()
    with contextlib.closing(http.client.HTTPConnection(*listener.getsockname())) as client:

        def fetch(path: str, body: Any = None) -> bytes:
            headers = {"Content-Type": "application/json", "Cookie": f"tagkd_{client.port}=token"}
            client.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            response = client.getresponse()
            assert response.status == 200, response.read()
            return response.read()

        def timed(path: str, body: Any = None) -> tuple[bytes, float]:
            start = time.perf_counter()
            return fetch(path, body), 1000 * (time.perf_counter() - start)

        photo = json.loads(fetch("/api/state"))["queue"][0]

        def act(action: str, /, **body: Any) -> float:
            nonlocal photo
            time.sleep(pause)
            content, milliseconds = timed(f"/api/{action}", body)
            state = json.loads(content)
            assert not state["warnings"], state["warnings"]
            photo = state["queue"][0]
            return milliseconds

        def answer() -> float:
            return act("answer", photo=photo["id"], answer=int(labels[int(photo["name"])]) + 1)

        times, loads = [], []
        for number in range(answers):
            if number == answers // 2:
                new_class = act("add_class", name="another")
                first_none = act("answer", photo=photo["id"], answer=0)
                undo = act("undo", action=None)
            times.append(answer())
            loads.append(timed(f"/{photo['url']}")[1])
        fetch("/api/state")  # It waits for the learner.
        answer()
        refit = timed("/api/state")[1]
    project.close()
    return {
        "photos": count,
        "median_ms": float(np.median(times)),
        "p95_ms": float(np.quantile(times, 0.95)),
        "slowest_ms": max(times),
        "with_photo_median_ms": float(np.median(np.add(times, loads))),
        "new_class_ms": new_class,
        "first_none_ms": first_none,
        "undo_ms": undo,
        "refit_ms": refit,
        "peak_gigabytes": harness.peak_gigabytes(),
    }


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in map(int, _SIZES.value):
            with harness.process() as call:
                rows.append(
                    call(_measure, count, _ANSWERS.value, _PAUSE.value, pathlib.Path(folder))
                )
    cells = [[f"{round(value, 2):,}" for value in row.values()] for row in rows]
    print(Table(f"{_ANSWERS.value} answers, {len(CLASSES)} classes", list(rows[0]), cells).text())
    harness.save(_OUTPUT.value, pause=_PAUSE.value, rows=rows)


if __name__ == "__main__":
    app.run(main)
