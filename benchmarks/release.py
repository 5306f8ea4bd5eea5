"""Whole commands, beside an earlier release's: python -m benchmarks.release

It takes that release from git, and needs DIPA2, flickr25 and PicAlert in $TAGKD_DATA_DIR. Each
time is that of a new process, from its start to its end. The two releases take turns.
"""

import concurrent.futures
import csv
import io
import os
import pathlib
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from absl import app, flags
from PIL import Image

from benchmarks import camera_files, harness
from tagkd.data import catalogue
from tagkd.data.datasets.examples import Examples

_RELEASE = flags.DEFINE_string("release", "fdc39fe", "The commit to compare with.")
_LIBRARY = flags.DEFINE_integer("library", 50_000, "Files that are scanned twice.")
_ROUNDS = flags.DEFINE_integer("rounds", 5, "Timed runs of each command.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

_CHECKOUT = pathlib.Path(__file__).parents[1]
_PICTURES = 32
_ALBUM = 250  # Files.
_XP_KEYWORDS = 0x9C9E

Times = dict[str, dict[str, list[float]]]  # By release, "seconds" and "cpu_seconds".


class Release:
    """A tree of tagkd with a cache of its own. Its bytecode is kept, as an installed one's is."""

    def __init__(self, tree: pathlib.Path, home: pathlib.Path):
        home.mkdir()
        self._home = home
        self._environment = os.environ | {
            "PYTHONPATH": str(tree),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONUNBUFFERED": "",
            "TAGKD_CACHE_DIR": str(home / "cache"),
            "XDG_DATA_HOME": str(home / "data"),
        }

    def run(self, *arguments: object) -> tuple[float, float]:
        """Runs Python. Returns the seconds on the clock, and those of the processor."""

        def clocks() -> np.ndarray:
            used = resource.getrusage(resource.RUSAGE_CHILDREN)
            return np.array([time.perf_counter(), used.ru_utime + used.ru_stime])

        start = clocks()
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(
            command, cwd=self._home, env=self._environment, capture_output=True, check=True
        )
        seconds, cpu_seconds = (clocks() - start).tolist()
        return seconds, cpu_seconds


def _race(releases: Mapping[str, Release], command: Callable[[], Sequence[object]]) -> Times:
    """The first run is not timed. It fills the caches of bytecode and of compiled programs."""
    times: Times = {name: {"seconds": [], "cpu_seconds": []} for name in releases}
    for number in range(1 + _ROUNDS.value):
        arguments = command()
        for name, release in releases.items():
            seconds, cpu_seconds = release.run("-m", "tagkd", *arguments)
            if number:
                times[name]["seconds"].append(seconds)
                times[name]["cpu_seconds"].append(cpu_seconds)
    return times


def _first_answer(releases: Mapping[str, Release], root: pathlib.Path) -> Times:
    photo = camera_files.enlarged(camera_files.real_photos(2)[1], camera_files.SIZE)

    def scan_of_a_new_file() -> Sequence[object]:
        (root / "new.jpg").write_bytes(photo + os.urandom(8))
        return "scan", root / "new.jpg"

    return _race(releases, scan_of_a_new_file)


def _second_scan(releases: Mapping[str, Release], root: pathlib.Path, tagged: Examples) -> Times:
    """Every file has other bytes, and so its own entry in the cache. A quarter have keywords."""
    pictures = []
    for number, path in enumerate(camera_files.real_photos(_PICTURES)):
        exif, content = Image.Exif(), io.BytesIO()
        if number % 4 == 0:
            exif[_XP_KEYWORDS] = ";".join(tagged.tags[number]).encode("utf-16-le")
        with Image.open(path) as image:
            image.convert("RGB").resize((128, 96)).save(content, "JPEG", exif=exif)
        pictures.append(content.getvalue())
    for number in range(_LIBRARY.value):
        path = root / f"library/album {number // _ALBUM}/IMG_{number:05}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pictures[number % _PICTURES] + b"%d" % number)
    first_scan = (_CHECKOUT / "benchmarks/remembering_scan.py", root / "library")
    with concurrent.futures.ThreadPoolExecutor() as threads:
        list(threads.map(lambda release: release.run(*first_scan), releases.values()))
    return _race(releases, lambda: ["scan", "--format=csv", root / "library"])


def _predict(releases: Mapping[str, Release], root: pathlib.Path, tagged: Examples) -> Times:
    with (root / "tags.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "tags"), *enumerate(map(";".join, tagged.tags))])
    return _race(releases, lambda: ["predict", "--format=csv", root / "tags.csv"])


def _row(work: str, times: Times) -> dict[str, object]:
    ours, theirs = times["today"], times[_RELEASE.value]
    return {
        "work": work,
        "seconds": np.median(ours["seconds"]),
        _RELEASE.value: np.median(theirs["seconds"]),
        "times as fast": harness.spread(np.divide(theirs["seconds"], ours["seconds"])),
        "by CPU time": harness.spread(np.divide(theirs["cpu_seconds"], ours["cpu_seconds"])),
    }


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    tagged = catalogue.load_dataset(catalogue.DataSettings(name="picalert")).photos
    archive = subprocess.check_output(["git", "archive", _RELEASE.value], cwd=_CHECKOUT)
    with tempfile.TemporaryDirectory() as scratch:
        root = pathlib.Path(scratch)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tree:
            tree.extractall(root / "tree", filter="data")
        releases = {
            "today": Release(_CHECKOUT, root / "today"),
            _RELEASE.value: Release(root / "tree", root / "earlier"),
        }
        times = {
            "second scan": _second_scan(releases, root, tagged),
            "first answer": _first_answer(releases, root),
            "predict": _predict(releases, root, tagged),
        }
    print(harness.table("Whole commands", [_row(*item) for item in times.items()]))
    harness.save(_OUTPUT.value, library=_LIBRARY.value, rows=len(tagged), times=times)


if __name__ == "__main__":
    app.run(main)
