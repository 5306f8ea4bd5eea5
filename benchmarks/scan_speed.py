"""A scan from files to rows, beside its parts and its peers: python -m benchmarks.scan_speed

It needs DIPA2 and flickr25 in $TAGKD_DATA_DIR. Every other photo gets a note to read.
"""

import concurrent.futures
import contextlib
import functools
import io
import itertools
import os
import pathlib
import subprocess
import sys
import tempfile
import textwrap
import time
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pillow_heif
from absl import app, flags
from PIL import Image, ImageDraw

import tagkd
from benchmarks import camera_files, drawn_texts, harness, profiles
from tagkd.features.network import LazyNetwork, LoadedNetwork, batch_size
from tagkd.models.backbones import load_backbone
from tagkd.privacy.pixels.model import SceneModel
from tagkd.reports.tables import Table
from tagkd.scan import detectors
from tagkd.training import parallel, runtime

_PHOTOS = flags.DEFINE_integer("photos", 16, "Photos of 12 megapixels, in each round.")
_ROUNDS = flags.DEFINE_integer("rounds", 3, "Timed rounds, each on photos that are new.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

OURS, SCENE_ALONE = "tagkd", "its scene model alone"
PYTORCH, HOME_MADE = "pytorch", "pytorch and rapidocr"
_WARM_UP = 9  # Photos.

Scan = Callable[[Sequence[pathlib.Path]], object]
_scans: dict[str, Scan] = {}  # Each worker process has its own.


def _ours() -> Scan:
    return tagkd.Scanner().scan


def _scene_alone() -> Scan:
    for name in ("text", "barcode"):
        del detectors.DETECTORS[name]
    return _ours()


def _home_made() -> Scan:
    """What a user would build: the tower in PyTorch, and RapidOCR as it comes."""
    import rapidocr

    tower, read = _pytorch(), rapidocr.RapidOCR(params={"Global.log_level": "error"})
    return lambda paths: (tower(paths), [read(path) for path in paths])


def _pytorch() -> Scan:
    """The tower alone, with small JPEG decoding in threads, in the best type that the CPU has."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    pillow_heif.register_heif_opener()
    model = SceneModel.load()
    has_bfloat16 = "avx512_bf16" in harness.machine()["vector_units"]
    dtype = torch.bfloat16 if has_bfloat16 else torch.float32
    tower = transformers.SiglipVisionModel.from_pretrained(model.backbone, dtype=dtype).eval()
    side = (model.image_size, model.image_size)

    def decode(path: pathlib.Path) -> np.ndarray:
        with Image.open(path) as image:
            image.draft(None, side)
            return np.asarray(image.resize(side, Image.Resampling.BILINEAR))

    def scan(paths: Sequence[pathlib.Path]) -> None:
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as threads:
            decoded = [threads.submit(decode, path) for path in paths]
            for start in range(0, len(paths), 8):
                pixels = torch.from_numpy(
                    np.stack([x.result() for x in decoded[start : start + 8]])
                )
                with torch.inference_mode():
                    tower((pixels.permute(0, 3, 1, 2) / 127.5 - 1).to(dtype))

    return scan


CONTENDERS = {OURS: _ours, SCENE_ALONE: _scene_alone, PYTORCH: _pytorch, HOME_MADE: _home_made}


def _warm_up(contender: str, paths: Sequence[pathlib.Path]) -> None:
    runtime.prepare()  # PyTorch gets the same allocator setting as we do.
    _scans[contender] = CONTENDERS[contender]()
    _scans[contender](paths)


def _rate(contender: str, paths: Sequence[pathlib.Path]) -> float:
    start = time.perf_counter()
    _scans[contender](paths)
    return len(paths) / (time.perf_counter() - start)


def _write(
    folder: pathlib.Path, contents: Sequence[bytes], suffix: str = "jpg"
) -> list[pathlib.Path]:
    folder.mkdir()
    paths = [folder / f"{number}.{suffix}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths


def _command(folder: pathlib.Path) -> dict[str, float]:
    """The time and the peak memory of the whole command."""
    program = (
        "import sys; from benchmarks import harness; from tagkd.__main__ import main; "
        "assert not main(['scan', sys.argv[1]]); print(harness.peak_gigabytes())"
    )
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, check=True)
    return {
        "seconds": time.perf_counter() - start,
        "peak_gigabytes": float(done.stdout.split()[-1]),
    }


def _jpegs(photos: Sequence[pathlib.Path]) -> list[bytes]:
    notes = drawn_texts.texts("reported", "note")

    def jpeg(number: int) -> bytes:
        if number // 2 % 2:
            return camera_files.with_a_note(photos[number], notes[number * 7 % len(notes)].text)
        return camera_files.enlarged(photos[number], camera_files.SIZE)

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(jpeg, range(len(photos))))


def _race(
    root: pathlib.Path, files: Sequence[bytes], contenders: Sequence[str], suffix: str
) -> dict[str, list[float]]:
    """An empty box after a file's end makes each copy new to the cache that contenders share."""
    boxes = (b"\0\0\0\x0cfree%04d" % number for number in itertools.count())

    def copies(folder: str, contents: Sequence[bytes]) -> list[pathlib.Path]:
        return _write(root / f"{folder} {suffix}", [x + next(boxes) for x in contents], suffix)

    rates: dict[str, list[float]] = {name: [] for name in contenders}
    with contextlib.ExitStack() as stack:
        calls = {contender: stack.enter_context(harness.process()) for contender in rates}
        for name, call in calls.items():
            call(_warm_up, name, copies(name, files[: 1 if name == HOME_MADE else _WARM_UP]))
        for start in range(0, len(files), _PHOTOS.value):
            for name, call in calls.items():
                count = _PHOTOS.value // (4 if name == HOME_MADE else 1)
                paths = copies(f"{name} {start}", files[start : start + count])
                rates[name].append(call(_rate, name, paths))
    return rates


def _tower() -> dict[str, Any]:
    """The tower alone: its share of the limit of matrix products, and its profile."""
    runtime.prepare()
    model = SceneModel.load()
    size, dtype = model.image_size, parallel.compute_dtype("auto")
    backbone = load_backbone(model.backbone, size, dtype)
    network = LazyNetwork(lambda: LoadedNetwork(backbone.network, backbone.params, dtype))
    pixels = np.random.default_rng(0).integers(256, size=(batch_size(), size, size, 3))
    work = functools.partial(network, pixels)
    work()
    seconds = min(timeit.repeat(work, number=1, repeat=3)) / len(pixels)
    rate = _operations(backbone.network.module, size) / seconds / 1e9
    profile = profiles.profile(work)
    return {"gflops": rate, "limit": profiles.product_limit(dtype), "profile": profile}


def _operations(tower: Any, size: int) -> int:
    """The multiplications and additions in one photo's matrix products."""
    patches = (size // tower.patch) ** 2
    width = tower.shape.width
    block = width * (4 * width + 2 * tower.shape.hidden + 2 * patches)
    embedding = 3 * tower.patch**2 * width
    pooling = 2 * width**2
    return 2 * patches * (embedding + tower.shape.depth * block + pooling)


def _page_of_dense_text() -> bytes:
    words = " ".join(
        x.text for x in drawn_texts.texts("reported", "screen") if x.kind == "harmless"
    )
    page, content = Image.new("L", (3000, 4000), "white"), io.BytesIO()
    text = "\n".join(textwrap.wrap(words, 110)[:82])
    ImageDraw.Draw(page).text((150, 100), text, "black", font_size=42)
    page.save(content, "JPEG")
    return content.getvalue()


def _commands(root: pathlib.Path, photos: Sequence[pathlib.Path]) -> dict[str, dict[str, float]]:
    huge = camera_files.enlarged(photos[0], (16320, 12240))
    _write(root / "huge", [huge + b"%d" % n for n in range(4)])
    _write(root / "page", [_page_of_dense_text()])
    (root / "thin").mkdir()
    Image.effect_noise((1, 60_000), 60).save(root / "thin/thin.png")
    return {
        "four JPEGs of 200 megapixels": _command(root / "huge"),
        "a page of 9,000 characters": _command(root / "page"),
        "an image of 1 x 60,000 pixels": _command(root / "thin"),
    }


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    photos = camera_files.real_photos(_ROUNDS.value * _PHOTOS.value)
    jpegs = _jpegs(photos)
    heics = list(map(camera_files.as_heic, jpegs[: _PHOTOS.value])) * _ROUNDS.value  # It is slow.
    with tempfile.TemporaryDirectory() as scratch:
        root = pathlib.Path(scratch)
        os.environ["TAGKD_CACHE_DIR"] = str(root / "cache")
        rates = {
            "JPEG": _race(root, jpegs, list(CONTENDERS), "jpg"),
            "HEIC": _race(root, heics, [OURS, HOME_MADE], "heic"),
        }
        with harness.process() as call:  # A profile needs its program to be the only large one.
            tower = call(_tower)
        commands = _commands(root, photos)

    rows = [
        [kind, name, f"{np.median(own):.2f}", harness.spread(np.divide(race[OURS], own))]
        for kind, race in rates.items()
        for name, own in race.items()
    ]
    print(Table("A first scan", ["", "", "photos/s", "tagkd's rate over it"], rows).text())
    rows = [[kind, f"{share:.1%}"] for kind, share in tower["profile"].items()]
    rate = tower["gflops"]
    note = f"{rate:.0f} GFLOP/s, which is {rate / tower['limit']:.0%} of the limit."
    print(Table("The tower", ["", "share of the time"], rows, note).text())
    rows = [[name, *(f"{x:.2f}" for x in own.values())] for name, own in commands.items()]
    print(Table("The whole command", ["", "seconds", "peak, GB"], rows).text())
    harness.save(_OUTPUT.value, photos_per_second=rates, tower=tower, commands=commands)


if __name__ == "__main__":
    app.run(main)
