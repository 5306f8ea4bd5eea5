"""A scan from files to rows, beside PyTorch's image tower: python -m benchmarks.scan_speed"""

import concurrent.futures
import contextlib
import io
import os
import pathlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence

import numpy as np
from absl import app, flags
from PIL import Image

from benchmarks import harness
from tagkd.privacy.pixels.model import PixelModel
from tagkd.reports.tables import Table

_PHOTOS = flags.DEFINE_integer("photos", 32, "Generated JPEGs of 12 megapixels, in each round.")
_ROUNDS = flags.DEFINE_integer("rounds", 4, "Timed rounds, each on photos that are new.")
_LIBRARY = flags.DEFINE_integer("library", 10_000, "Photos in the folder that is scanned twice.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

Scan = Callable[[Sequence[pathlib.Path]], object]
_scans: dict[str, Scan] = {}  # Each worker process has its own.


def _ours() -> Scan:
    import tagkd

    return tagkd.Scanner().scan


def _pytorch() -> Scan:
    """The tower alone, with small JPEG decoding in threads, in the best type that the CPU has."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    model = PixelModel.load()
    has_bfloat16 = "avx512_bf16" in harness.machine()["vector_units"]
    dtype = torch.bfloat16 if has_bfloat16 else torch.float32
    tower = transformers.SiglipVisionModel.from_pretrained(model.backbone, dtype=dtype).eval()
    side = (model.image_size, model.image_size)

    def decode(path: pathlib.Path) -> np.ndarray:
        with Image.open(path) as image:
            image.draft(None, side)
            return np.asarray(image.resize(side, Image.Resampling.BILINEAR))

    def scan(paths: Sequence[pathlib.Path]) -> object:
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as threads:
            decoded = [threads.submit(decode, path) for path in paths]
            features = []
            for start in range(0, len(paths), 8):
                pixels = torch.from_numpy(
                    np.stack([x.result() for x in decoded[start : start + 8]])
                )
                with torch.inference_mode():
                    features.append(tower((pixels.permute(0, 3, 1, 2) / 127.5 - 1).to(dtype)))
            return features

    return scan


def _rate(contender: str, paths: Sequence[pathlib.Path]) -> float:
    if contender not in _scans:
        from tagkd.training import runtime

        runtime.prepare()  # PyTorch gets the same allocator setting as we do.
        _scans[contender] = _ours() if contender == "tagkd" else _pytorch()
    start = time.perf_counter()
    _scans[contender](paths)
    return len(paths) / (time.perf_counter() - start)


def _jpeg(size: tuple[int, int], seed: int = 0) -> bytes:
    """Smooth colours under a grain, which compress about as a photo does."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype=np.uint8)).resize(size)
    image = Image.blend(image, Image.effect_noise(size, 40).convert("RGB"), 0.15)
    content = io.BytesIO()
    image.save(content, "JPEG", quality=90)
    return content.getvalue()


def _write(folder: pathlib.Path, contents: Sequence[bytes]) -> list[pathlib.Path]:
    folder.mkdir()
    paths = [folder / f"{number}.jpg" for number in range(len(contents))]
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


def _race(root: pathlib.Path) -> dict[str, list[float]]:
    """Bytes after a JPEG's end make each copy new to the cache, and change none of its pixels."""
    photo, rates = _jpeg((4000, 3000)), {"tagkd": list[float](), "pytorch": list[float]()}
    with contextlib.ExitStack() as stack:
        calls = {contender: stack.enter_context(harness.process()) for contender in rates}
        for turn in range(1 + _ROUNDS.value):
            count = _PHOTOS.value if turn else 8  # The first turn only warms up.
            paths = _write(
                root / f"round{turn}", [photo + b"%d %d" % (turn, n) for n in range(count)]
            )
            for contender, call in calls.items():
                rate = call(_rate, contender, paths)
                if turn:
                    rates[contender].append(rate)
    return rates


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    with tempfile.TemporaryDirectory() as scratch:
        root = pathlib.Path(scratch)
        os.environ["TAGKD_CACHE_DIR"] = str(root / "cache")
        rates = _race(root)
        kinds = [_jpeg((320, 240), seed) for seed in range(8)]
        _write(root / "library", [kinds[n % len(kinds)] for n in range(_LIBRARY.value)])
        huge = _jpeg((16320, 12240))
        _write(root / "huge", [huge + b"%d" % n for n in range(4)])
        commands = {
            "a library of eight distinct photos, first scan": _command(root / "library"),
            "the same, second scan": _command(root / "library"),
            "four JPEGs of 200 megapixels": _command(root / "huge"),
        }
    ratios = np.divide(rates["tagkd"], rates["pytorch"])
    rows = [[name, f"{np.median(own):.2f}"] for name, own in rates.items()]
    note = f"The ratio is {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})."
    print(Table("A first scan", ["", "photos/s"], rows, note).text())
    rows = [[name, *(f"{x:.2f}" for x in own.values())] for name, own in commands.items()]
    print(Table("The whole command", ["", "seconds", "peak, GB"], rows).text())
    harness.save(_OUTPUT.value, photos_per_second=rates, library=_LIBRARY.value, commands=commands)


if __name__ == "__main__":
    app.run(main)
