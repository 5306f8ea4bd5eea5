"""A scan from files to rows, beside PyTorch's image tower: python -m benchmarks.scan_speed

It needs DIPA2 and flickr25 in $TAGKD_DATA_DIR, since what photos show decides how many of them get
a second look.
"""

import concurrent.futures
import contextlib
import functools
import io
import os
import pathlib
import random
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from absl import app, flags
from PIL import Image, ImageChops

import tagkd
from benchmarks import harness, profiles
from tagkd.core.errors import require
from tagkd.features.network import LazyNetwork, batch_size
from tagkd.models.backbones import load_backbone
from tagkd.privacy.pixels import sources
from tagkd.privacy.pixels.model import SceneModel
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.reports.tables import Table
from tagkd.training import parallel, runtime

_PHOTOS = flags.DEFINE_integer("photos", 32, "JPEGs of 12 megapixels, in each round.")
_ROUNDS = flags.DEFINE_integer("rounds", 4, "Timed rounds, each on photos that are new.")
_LIBRARY = flags.DEFINE_integer(
    "library", 10_000, "Photos that are scanned twice. 0 runs no command."
)
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

OURS, FULL_SIZE, PYTORCH = "tagkd", "tagkd --full_size", "pytorch"
_WARM_UP = 8  # Photos.

Scan = Callable[[Sequence[pathlib.Path]], list[float]]
_scans: dict[str, Scan] = {}  # Each worker process has its own.


class Round(NamedTuple):
    """One contender's pass over one folder."""

    rate: float
    scores: list[float]  # Each photo's probability of private. PyTorch gives none.


def _ours(full_size: bool) -> Scan:
    scanner = tagkd.Scanner(full_size=full_size)
    return lambda paths: [found.p_private or 0 for found in scanner.scan(paths)]


def _pytorch() -> Scan:
    """The tower alone, with small JPEG decoding in threads, in the best type that the CPU has."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    model = SceneModel.load()
    has_bfloat16 = "avx512_bf16" in harness.machine()["vector_units"]
    dtype = torch.bfloat16 if has_bfloat16 else torch.float32
    tower = transformers.SiglipVisionModel.from_pretrained(model.backbone, dtype=dtype).eval()
    side = (model.image_size, model.image_size)

    def decode(path: pathlib.Path) -> np.ndarray:
        with Image.open(path) as image:
            image.draft(None, side)
            return np.asarray(image.resize(side, Image.Resampling.BILINEAR))

    def scan(paths: Sequence[pathlib.Path]) -> list[float]:
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as threads:
            decoded = [threads.submit(decode, path) for path in paths]
            for start in range(0, len(paths), 8):
                pixels = torch.from_numpy(
                    np.stack([x.result() for x in decoded[start : start + 8]])
                )
                with torch.inference_mode():
                    tower((pixels.permute(0, 3, 1, 2) / 127.5 - 1).to(dtype))
        return []

    return scan


def _warm_up(contender: str, paths: Sequence[pathlib.Path]) -> None:
    runtime.prepare()  # PyTorch gets the same allocator setting as we do.
    _scans[contender] = _pytorch() if contender == PYTORCH else _ours(contender == FULL_SIZE)
    _scans[contender](paths)
    if contender == OURS:
        _ours(full_size=True)(paths[:1])  # Compiles the program of a second look.


def _round(contender: str, paths: Sequence[pathlib.Path]) -> Round:
    start = time.perf_counter()
    scores = _scans[contender](paths)
    return Round(len(paths) / (time.perf_counter() - start), scores)


@functools.cache
def _grain(size: tuple[int, int]) -> Image.Image:
    return Image.effect_noise(size, 6).convert("RGB")


def _enlarged(path: pathlib.Path, size: tuple[int, int]) -> bytes:
    """A JPEG under a grain, with which it takes about as many bytes to a pixel as a camera's."""
    with Image.open(path) as photo:
        image = photo.convert("RGB").resize(size, Image.Resampling.BILINEAR)
    content = io.BytesIO()
    ImageChops.add(image, _grain(size), offset=-128).save(content, "JPEG", quality=90)
    return content.getvalue()


def _real_photos(count: int) -> list[pathlib.Path]:
    """Half of people and their things, and half harmless. No rule was chosen on any of them."""
    settings = PixelSettings()
    voted = [photo.path for photo in sources.read_votes(settings)[1::2]]
    harmless = sources.harmless_paths(settings, "test")
    shuffle = random.Random(0).shuffle
    shuffle(voted)
    shuffle(harmless)
    photos = [path for pair in zip(voted, harmless, strict=False) for path in pair]
    require(count <= len(photos), f"there are only {len(photos)} photos for all the rounds")
    return photos[:count]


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


def _race(root: pathlib.Path, photos: Sequence[pathlib.Path]) -> dict[str, list[Round]]:
    """Bytes after a JPEG's end make each contender's copy new to the cache that they share."""
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as threads:
        jpegs = list(threads.map(functools.partial(_enlarged, size=(4000, 3000)), photos))
    rounds: dict[str, list[Round]] = {OURS: [], FULL_SIZE: [], PYTORCH: []}
    with contextlib.ExitStack() as stack:
        calls = {contender: stack.enter_context(harness.process()) for contender in rounds}
        for name, call in calls.items():
            copies = [jpeg + b"warm-up" + name.encode() for jpeg in jpegs[:_WARM_UP]]
            call(_warm_up, name, _write(root / name, copies))
        for start in range(0, len(jpegs), _PHOTOS.value):
            for name, call in calls.items():
                copies = [jpeg + name.encode() for jpeg in jpegs[start : start + _PHOTOS.value]]
                rounds[name].append(call(_round, name, _write(root / f"{name} {start}", copies)))
    return rounds


def _tower(size: int) -> dict[str, Any]:
    """The tower alone, at one size: its share of the limit of matrix products, and its profile."""
    runtime.prepare()
    model = SceneModel.load()
    dtype = parallel.compute_dtype("auto")
    network = LazyNetwork(lambda: load_backbone(model.backbone, model.image_size, dtype))
    pixels = list(np.random.default_rng(0).integers(256, size=(batch_size(), size, size, 3)))
    work = functools.partial(network.features, pixels, len(pixels))
    work()
    seconds = min(timeit.repeat(work, number=1, repeat=3)) / len(pixels)
    rate = _operations(network.backbone().network.module, size) / seconds / 1e9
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


def _towers() -> dict[str, dict[str, Any]]:
    model = SceneModel.load()
    towers = {}
    for size in (model.glance_size, model.image_size):
        with harness.process() as call:  # A profile needs its program to be the only large one.
            towers[f"{size} px"] = call(_tower, size)
    return towers


def _commands(root: pathlib.Path, photos: Sequence[pathlib.Path]) -> dict[str, dict[str, float]]:
    kinds = [_enlarged(photo, (320, 240)) for photo in photos[:8]]
    _write(root / "library", [kinds[n % len(kinds)] for n in range(_LIBRARY.value)])
    huge = _enlarged(photos[0], (16320, 12240))
    _write(root / "huge", [huge + b"%d" % n for n in range(4)])
    return {
        "a library of eight distinct photos, first scan": _command(root / "library"),
        "the same, second scan": _command(root / "library"),
        "four JPEGs of 200 megapixels": _command(root / "huge"),
    }


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    photos = _real_photos(_ROUNDS.value * _PHOTOS.value)
    with tempfile.TemporaryDirectory() as scratch:
        root = pathlib.Path(scratch)
        os.environ["TAGKD_CACHE_DIR"] = str(root / "cache")
        rounds = _race(root, photos)
        towers = _towers()
        commands = _commands(root, photos) if _LIBRARY.value else {}
    rates = {name: [x.rate for x in own] for name, own in rounds.items()}
    # Only a second look gives a photo the score that it has at full size.
    second_looks = np.isclose(
        [x.scores for x in rounds[OURS]], [x.scores for x in rounds[FULL_SIZE]], rtol=0, atol=1e-5
    ).mean(axis=1)

    rows = []
    for name, own in rates.items():
        ratios = np.divide(own, rates[PYTORCH])
        ratio = f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
        rows.append([name, f"{np.median(own):.2f}", ratio])
    note = f"{second_looks.mean():.1%} of the photos got a second look."
    print(Table("A first scan", ["", "photos/s", "times PyTorch"], rows, note).text())
    for size, tower in towers.items():
        rows = [[kind, f"{share:.1%}"] for kind, share in tower["profile"].items()]
        rate = tower["gflops"]
        note = f"{rate:.0f} GFLOP/s, which is {rate / tower['limit']:.0%} of the limit."
        print(Table(f"The tower at {size}", ["", "share of the time"], rows, note).text())
    rows = [[name, *(f"{x:.2f}" for x in own.values())] for name, own in commands.items()]
    print(Table("The whole command", ["", "seconds", "peak, GB"], rows).text())
    harness.save(
        _OUTPUT.value,
        photos_per_second=rates,
        second_looks=second_looks.tolist(),
        towers=towers,
        library=_LIBRARY.value,
        commands=commands,
    )


if __name__ == "__main__":
    app.run(main)
