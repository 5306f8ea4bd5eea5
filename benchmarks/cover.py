"""How much `cover` hides, and how fast its network is: python -m benchmarks.cover

It needs closeups, DIPA2 and flickr25 in $TAGKD_DATA_DIR. The queries, thresholds and margins were
chosen with `--part=tuning`. `--peers` needs PyTorch and deface.
"""

import collections
import difflib
import io
import json
import os
import pathlib
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from absl import app, flags

import tagkd
from benchmarks import closeups, drawn_texts, harness, reading
from benchmarks.estimates import Estimate, resampled, share, table
from tagkd.media import images
from tagkd.media.regions import Region
from tagkd.scan.detectors import objects
from tagkd.scan.text import reader
from tagkd.share import cover

_PEERS = flags.DEFINE_bool("peers", True, "Measure deface, and the network in PyTorch.")
_EVERY = flags.DEFINE_integer("every", 1, "Cover only one of so many notes.")

COVERED = 0.8  # The share of a face or a plate that must be under boxes.
LEAST_FACE = 20  # Pixels.
_DEFACE_THRESHOLD, _DEFACE_SCALE = 0.2, 1.3  # Its command's defaults.

_runs: dict[str, Callable[[np.ndarray], object]] = {}  # Each worker process has its own.


class Copy(NamedTuple):
    """A covered copy, and where it was painted."""

    path: pathlib.Path
    mask: np.ndarray


def _mask(size: tuple[int, int], boxes: Iterable[Sequence[int]]) -> np.ndarray:
    mask = np.zeros(size[::-1], bool)
    for x, y, width, height in boxes:
        mask[y : y + height, x : x + width] = True
    return mask


def covered(photos: Sequence[pathlib.Path], output: pathlib.Path) -> dict[pathlib.Path, Copy]:
    """Runs the command, and reads its manifest."""
    manifest = output.with_suffix(".jsonl")
    request = cover.CoverRequest(list(map(str, photos)), str(output), manifest=str(manifest))
    cover.cover(request, io.StringIO())
    copies = {}
    for row in map(json.loads, manifest.read_text().splitlines()):
        size = images.Picture((output / row["copy"]).read_bytes()).size
        mask = _mask(size, (found["box"] for found in row["covered"]))
        copies[pathlib.Path(row["id"])] = Copy(output / row["copy"], mask)
    return copies


def _is_covered(box: closeups.TrueBox, mask: np.ndarray) -> bool:
    left, top, right, bottom = box.region(mask.shape[::-1]).pixels(mask.shape[::-1])
    return bool(mask[top:bottom, left:right].mean() >= COVERED)


def of_faces(
    faces: Sequence[closeups.TrueBox], masks: Mapping[pathlib.Path, np.ndarray]
) -> dict[str, Estimate]:
    """The faces of one photo are not independent, so the interval resamples photos."""
    counts: dict[pathlib.Path, list[bool]] = collections.defaultdict(list)
    for face in faces:
        if min(face.width, face.height) >= LEAST_FACE:
            counts[face.path].append(_is_covered(face, masks[face.path]))
    hits, totals = np.array([(sum(own), len(own)) for own in counts.values()]).T
    recall = resampled(lambda hits, totals: hits.sum() / totals.sum(), hits, totals)
    return {"covered": recall | {"count": int(totals.sum())}, "area": _area(masks.values())}


def _area(masks: Iterable[np.ndarray]) -> Estimate:
    return resampled(np.mean, np.array([mask.mean() for mask in masks]))


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).upper()


def _read(path: pathlib.Path) -> str:
    blocks = reader.read(images.Picture(path.read_bytes()))
    return _letters("".join(row.text for block in blocks for row in block))


def _is_still_read(secret: str, copy: pathlib.Path) -> bool:
    """Whether the reader finds six of its characters in a row, or all of a shorter one."""
    wanted = _letters(secret)
    run = difflib.SequenceMatcher(None, wanted, _read(copy), False).find_longest_match().size
    return run >= min(6, len(wanted))


def _deface(path: pathlib.Path, detector: Callable[..., tuple]) -> np.ndarray:
    image = images.decode(path.read_bytes())
    boxes = []
    for *edges, _ in detector(np.asarray(image), threshold=_DEFACE_THRESHOLD)[0]:
        region = Region(*np.divide(edges, image.size * 2))
        margins = (_DEFACE_SCALE - 1) * np.subtract(region[2:], region[:2])
        boxes.append(region.grown(*margins).box(image.size))
    return _mask(image.size, boxes)


def accuracy(
    part: str, drawn: pathlib.Path, scratch: pathlib.Path
) -> dict[str, dict[str, Estimate]]:
    """Covers each set of photos, and looks at the copies."""
    rows = {}
    faces = [*closeups.true_boxes("faces", part), *closeups.true_boxes("crowds", part)]
    photos = [*closeups.photos("faces", part), *closeups.photos("crowds", part)]
    masks = {path: copy.mask for path, copy in covered(photos, scratch / "faces").items()}
    rows["faces"] = of_faces(faces, masks)
    if _PEERS.value:
        from deface.centerface import CenterFace

        detector = CenterFace(backend="onnxrt")
        rows["faces, by deface"] = of_faces(faces, {x: _deface(x, detector) for x in photos})

    plates = closeups.true_boxes("plates", part)
    copies = covered(closeups.photos("plates", part), scratch / "plates")
    hidden = [plate for plate in plates if _is_covered(plate, copies[plate.path].mask)]
    rows["plates"] = {
        "covered": share([plate in hidden for plate in plates]),
        "area": _area(copy.mask for copy in copies.values()),
        "still read": share([_is_still_read(x.text, copies[x.path].path) for x in hidden]),
    }
    signs = covered(closeups.photos("signs", part), scratch / "signs")
    rows["signs"] = {"area": _area(copy.mask for copy in signs.values())}

    every = zip(reading.note_files(part, drawn), drawn_texts.texts(part, "note"), strict=True)
    notes = dict(
        [(x.absolute(), y.text) for x, y in every if y.kind != "harmless"][:: _EVERY.value]
    )
    copies = covered(list(notes), scratch / "notes")
    is_read = {path: _is_still_read(text, copies[path].path) for path, text in notes.items()}
    print("still read:", *(path.name for path in notes if is_read[path]))
    rows["notes with a secret"] = {"still read": share(list(is_read.values()))}
    boxed = [is_read[path] for path in notes if copies[path].mask.any()]
    rows["those of them that got a box"] = {"still read": share(boxed)}
    return rows


def _warm_up(contender: str, pixels: np.ndarray) -> None:
    tagkd.prepare()  # PyTorch gets the same allocator setting as we do.
    if contender == "tagkd":
        extractor = objects.ObjectExtractor(objects.NETWORK, objects.QUERIES)
        _runs[contender] = lambda batch: extractor.network(batch, len(batch))
    else:
        _runs[contender] = _pytorch()
    _runs[contender](pixels)


def _pytorch() -> Callable[[np.ndarray], object]:
    """The image tower and the heads, with the queries' vectors given, in the CPU's best type."""
    import torch
    import transformers

    dtype = torch.bfloat16 if "avx512_bf16" in harness.machine()["vector_units"] else torch.float32
    model = transformers.OwlViTForObjectDetection.from_pretrained(objects.NETWORK, dtype=dtype)
    queries = torch.ones(len(objects.QUERIES), model.config.projection_dim, dtype=dtype)

    def run(pixels: np.ndarray) -> object:
        with torch.inference_mode():
            batch = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1).to(dtype)
            grid = model.eval().image_embedder(batch)[0]
            patches = grid.flatten(1, 2)
            logits = model.class_predictor(patches, queries.expand(len(batch), -1, -1))[0]
            return model.box_predictor(patches, grid), logits

    return run


def _rate(contender: str, pixels: np.ndarray) -> float:
    start = time.perf_counter()
    _runs[contender](pixels)
    return len(pixels) / (time.perf_counter() - start)


def speed() -> dict[str, list[float]]:
    """Photos a second in each round. The contenders take turns."""
    pixels = np.random.default_rng(0).integers(256, size=(2, 768, 768, 3), dtype=np.uint8)
    with harness.process() as ours, harness.process() as theirs:
        calls = {"tagkd": ours, "pytorch": theirs}
        for name, call in calls.items():
            call(_warm_up, name, pixels)
        rounds = [[call(_rate, name, pixels) for name, call in calls.items()] for _ in range(7)]
    ratios = np.divide(*np.transpose(rounds))
    print(
        f"times PyTorch's rate: {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
    )
    return dict(zip(calls, np.transpose(rounds).tolist(), strict=True))


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves. It shares its flags with `benchmarks.reading`."""
    tagkd.prepare()
    part = flags.FLAGS.part
    rates = speed() if _PEERS.value else {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = f"{scratch}/data"  # The user's own rules must not count.
        rows = accuracy(part, pathlib.Path(flags.FLAGS.folder), pathlib.Path(scratch))
    print(table("Covered copies", rows))
    harness.save(flags.FLAGS.output, part=part, covered=rows, photos_per_second=rates)


if __name__ == "__main__":
    app.run(main)
