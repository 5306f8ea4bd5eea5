"""Trains the probe for small faces: python -m tools.train_face_probe

OWL-ViT finds the faces in DIPA2's even rows. They are pasted, very small, on the photos of those
rows that have none. So are parts of photos that are no faces, lest it learn to find the pasting.
"""

import functools
import pathlib
import random
from collections.abc import Iterator, Sequence

import jax
import numpy as np
import optax
from PIL import Image, ImageOps

from tagkd.core import model_files
from tagkd.core.console import progress, show_notices
from tagkd.media import images
from tagkd.media.regions import Region
from tagkd.models import faces, owlvit
from tagkd.models.backbones import load_backbone
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.privacy.pixels.sources import read_votes
from tagkd.scan.detectors.faces import BUNDLED, KIND
from tagkd.training import runtime

TEACHER, TEACHER_SIZE = "google/owlvit-base-patch32", 512
SETTINGS = PixelSettings()
CANVAS = (640, 480)
SIDE = 14  # Patches.
_IS_A_FACE, _MAY_BE_A_FACE = 0.1, 0.03
_COLLAGES, _CELLS = 400, 4  # Each has so many cells a side, with one pasted part in each.
_HIDDEN, _STEPS, _BATCH = 64, 2500, 512

Labelled = tuple[Image.Image, np.ndarray]  # With [SIDE, SIDE]: 1 for a face, 0 for none, or -1.


def find_faces(photos: Sequence[Image.Image]) -> Iterator[list[tuple[Region, float]]]:
    """The teacher's boxes in each photo, with their scores."""
    network, tower = owlvit.load(TEACHER, TEACHER_SIZE)
    params = jax.device_put(
        {"tower": tower, "queries": owlvit.embed_queries(TEACHER, ["human face"])}
    )
    detect = jax.jit(network)
    with progress("the teacher", len(photos), "photos") as bar:
        for photo in photos:
            boxes, logits = detect(params, np.asarray(photo.resize((TEACHER_SIZE,) * 2))[None])
            found = zip(boxes[0].tolist(), jax.nn.sigmoid(logits[0, :, 0]).tolist(), strict=True)
            yield [
                (Region(*box).clipped(), score) for box, score in found if score > _MAY_BE_A_FACE
            ]
            bar.update()


def with_surroundings(photo: Image.Image, face: Region) -> Image.Image:
    """A square of three times a face's width, with the face in its middle."""
    left, top, right, bottom = face.pixels(photo.size)
    x, y, reach = (left + right) // 2, (top + bottom) // 2, 3 * (right - left) // 2
    return photo.convert("RGBA").crop((x - reach, y - reach, x + reach, y + reach))


def paste(canvas: Image.Image, part: Image.Image, width: float, x: float, y: float) -> None:
    """Pastes such a square with soft edges, so that its face has that width and that centre."""
    side = round(3 * width)
    part = part.resize((side, side), Image.Resampling.LANCZOS)
    soft = Image.radial_gradient("L").point(lambda r: min(255, max(0, 5 * (175 - r))))
    mask = np.minimum(np.asarray(soft.resize(part.size)), np.asarray(part.getchannel("A")))
    canvas.paste(part, (round(x - side / 2), round(y - side / 2)), Image.fromarray(mask))


def _mark(labels: np.ndarray, face: Region, label: int) -> None:
    """Gives a face's central patch the label. The others that it touches teach nothing."""
    left, top, right, bottom = face.grown(0.02, 0.02).pixels((SIDE, SIDE))
    touched = labels[top:bottom, left:right]
    touched[touched == 0] = -1
    row, column = (face.top + face.bottom) / 2, (face.left + face.right) / 2
    if label == 1:
        labels[min(SIDE - 1, int(row * SIDE)), min(SIDE - 1, int(column * SIDE))] = 1


def collage(heads: Sequence[Image.Image], empty: Sequence[Image.Image], seed: int) -> Labelled:
    """A photo without faces, with up to half of its cells given one."""
    rng = random.Random(seed)
    canvas = rng.choice(empty).resize(CANVAS)
    labels = np.zeros((SIDE, SIDE), int)
    cells = rng.sample(range(_CELLS**2), rng.choice([2, 4, 8, 12]))
    for number, cell in enumerate(cells):
        x, y = ((index + rng.uniform(0.25, 0.75)) / _CELLS for index in divmod(cell, _CELLS))
        share = 1 / rng.uniform(10, 19)
        if number % 2:
            left, top, size = rng.uniform(0.15, 0.6), rng.uniform(0.1, 0.6), rng.uniform(0.08, 0.3)
            part = with_surroundings(rng.choice(empty), Region(left, top, left + size, top + size))
        else:
            part = rng.choice(heads)
            _mark(labels, Region(x, y, x, y).grown(share / 2, share * 2 / 3), 1)
        part = ImageOps.mirror(part) if rng.random() < 0.5 else part
        paste(canvas, part, share * CANVAS[0], x * CANVAS[0], y * CANVAS[1])
    return canvas, labels


def lessons() -> list[Labelled]:
    """The photos as they are, and the collages."""
    photos = [images.decode(photo.path.read_bytes()) for photo in read_votes(SETTINGS)[::2]]
    found, heads, empty = [], [], []
    for photo, boxes in zip(photos, find_faces(photos), strict=True):
        labels = np.zeros((SIDE, SIDE), int)
        for face, score in boxes:
            width = face.right - face.left
            _mark(labels, face, 1 if score > _IS_A_FACE and 1 / 24 < width < 1 / 5 else -1)
            if score > _IS_A_FACE and width * photo.width >= 20:
                heads.append(with_surroundings(photo, face))
        empty += [] if boxes else [photo]
        found.append((photo, labels))
    print(f"{len(heads)} faces, and {len(empty)} photos without any")
    return found + [collage(heads, empty, seed) for seed in range(_COLLAGES)]


def tokens_of(photos: Sequence[Image.Image]) -> np.ndarray:
    """[photos, patches, width]"""
    backbone = load_backbone(SETTINGS.backbone)
    params = jax.device_put(backbone.params)
    run = jax.jit(functools.partial(faces.features_and_tokens, backbone.network))
    pixels = np.stack([backbone.preprocess(photo) for photo in photos])
    batches = np.array_split(pixels, range(8, len(pixels), 8))
    return np.concatenate([np.asarray(run(params, batch)[1], np.float16) for batch in batches])


def fit(tokens: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """A probe for tokens [rows, width]. An eighth of each batch are faces."""
    rng = np.random.default_rng(0)
    sample = tokens[:: 1 + len(tokens) // 20_000].astype(np.float32)
    mean, deviation = sample.mean(axis=0), sample.std(axis=0)
    width = tokens.shape[1]
    probe = {
        "kernel": rng.normal(0, width**-0.5, (width, _HIDDEN)).astype(np.float32),
        "bias": np.zeros(_HIDDEN, np.float32),
        "weights": np.full(_HIDDEN, 1 / _HIDDEN, np.float32),  # Else all learn what is no face.
        "offset": np.full(1, -6, np.float32),
    }
    optimiser = optax.adamw(optax.cosine_decay_schedule(2e-3, _STEPS), weight_decay=0.5)
    targets = np.arange(_BATCH) < _BATCH // 8

    def loss(probe: optax.Params, batch: jax.Array, key: jax.Array) -> jax.Array:
        kept = 2 * jax.random.bernoulli(key, 0.5, batch.shape)
        logits = faces.face_logits(probe, kept * (batch - mean) / deviation)
        return optax.sigmoid_binary_cross_entropy(logits, targets).mean()

    @jax.jit
    def step(probe: optax.Params, state: optax.OptState, batch: jax.Array, key: jax.Array) -> tuple:
        updates, state = optimiser.update(jax.grad(loss)(probe, batch, key), state, probe)
        return optax.apply_updates(probe, updates), state

    state = optimiser.init(probe)
    with_face, without = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    for key in jax.random.split(jax.random.key(0), _STEPS):
        rows = np.where(targets, rng.choice(with_face, _BATCH), rng.choice(without, _BATCH))
        probe, state = step(probe, state, tokens[rows].astype(np.float32), key)
    probe = jax.tree.map(np.asarray, probe)
    kernel = probe["kernel"] / deviation[:, None]
    return probe | {"kernel": kernel, "bias": probe["bias"] - mean @ kernel}


def save(probe: dict[str, np.ndarray], folder: pathlib.Path = BUNDLED) -> None:
    """Writes the probe, with the network that it fits."""
    settings = {"backbone": SETTINGS.backbone, "image_size": 16 * SIDE}
    model_files.save(folder, model_files.ModelFiles(KIND, settings, probe))


def main() -> None:
    """Trains and saves."""
    show_notices()
    runtime.prepare()
    photos, labels = zip(*lessons(), strict=True)
    tokens = tokens_of(photos)
    save(fit(tokens.reshape(-1, tokens.shape[-1]), np.ravel(labels)))


if __name__ == "__main__":
    main()
