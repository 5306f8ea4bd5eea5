"""Real photos of signs, plates and faces, from `closeups` in $TAGKD_DATA_DIR, in two halves."""

import csv
import os
import pathlib
import random
from typing import NamedTuple

from PIL import Image

from benchmarks import drawn_texts
from tagkd.media import images
from tagkd.media.regions import Region
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.privacy.pixels.sources import read_votes
from tools import train_face_probe

PARTS = ("tuning", "reported")
_SHARP = 40  # The least width of a face that stays sharp when it is pasted, in pixels.


class TrueBox(NamedTuple):
    """A face or a plate, as its data set's makers labelled it."""

    path: pathlib.Path
    x: int
    y: int
    width: int
    height: int
    text: str

    def region(self, size: tuple[int, int]) -> Region:
        """The same in a photo of that size."""
        edges = (self.x, self.y, self.x + self.width, self.y + self.height)
        return Region(*(edge / side for edge, side in zip(edges, size * 2, strict=True))).clipped()


def _root() -> pathlib.Path:
    return pathlib.Path(os.environ["TAGKD_DATA_DIR"], "closeups")


def photos(folder: str, part: str) -> list[pathlib.Path]:
    """Every other photo. Those of `faces` are DIPA2's, and are halved by their rows there."""
    every = sorted((_root() / folder).iterdir())
    if folder != "faces":
        return every[PARTS.index(part) :: 2]
    names = {x.path.name for x in read_votes(PixelSettings())[PARTS.index(part) :: 2]}
    return [path for path in every if path.name in names]


def _box_in(row: dict[str, str]) -> TrueBox:
    x, y, width, height = (round(float(row[key])) for key in ("x", "y", "width", "height"))
    return TrueBox(_root() / row["file_name"], x, y, width, height, row["text"])


def true_boxes(folder: str, part: str) -> list[TrueBox]:
    """The boxes in those photos."""
    chosen = set(photos(folder, part))
    with (_root() / "boxes.csv").open(encoding="utf-8", newline="") as file:
        boxes = list(map(_box_in, csv.DictReader(file)))
    return [box for box in boxes if box.path in chosen]


def sharp_faces(folder: str, part: str) -> list[TrueBox]:
    """The large faces, at most two of a photo."""
    by_photo: dict[pathlib.Path, list[TrueBox]] = {}
    for box in true_boxes(folder, part):
        if box.width >= _SHARP:
            by_photo.setdefault(box.path, []).append(box)
    return [box for boxes in by_photo.values() for box in boxes[:2]]


def with_a_small_face(face: TrueBox, scene: pathlib.Path) -> Image.Image:
    """A scene with one face somewhere in it, at 1/16 of its width."""
    rng = random.Random(f"{face.path.name} {face.x} {scene.name}")
    source = images.decode(face.path.read_bytes())
    photo = drawn_texts.background(scene, (960, 720))
    part = train_face_probe.with_surroundings(source, face.region(source.size))
    x, y = (rng.uniform(0.12, 0.88) * side for side in photo.size)
    train_face_probe.paste(photo, part, photo.width / 16, x, y)
    return photo
