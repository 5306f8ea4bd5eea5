"""Draws texts as notes in photos of 12 megapixels, and as screenshots of a phone."""

import pathlib
import random
import tomllib
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

# The rules were written with the first in view. The second's writer had not seen the rules.
TABLES = {
    "tuning": pathlib.Path(__file__).with_name("tuning_texts.toml"),
    "reported": pathlib.Path(__file__).with_name("reported_texts.toml"),
}
PHOTO = (4000, 3000)
SCREEN = (1080, 2340)
NOTE_WIDTHS = (8, 12, 16)  # A note takes one part in so many of its photo's width.

_FOLDER = pathlib.Path(matplotlib.get_data_path(), "fonts", "ttf")
_FONTS = (
    "DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSansMono", "DejaVuSerif",
    "DejaVuSerif-Italic", "STIXGeneral", "STIXGeneralBolIta",
)  # fmt: skip
_PAPERS = ("#fdfdf8", "#fff28a", "#ffd0dc", "#d6ecff", "#d9c7a3")
_INKS = ("#151515", "#1d2f8a", "#5a1a1a")
_ACCENTS = ("#1a5fb4", "#26734d", "#a51d2d", "#613583", "#c64600", "#0b7285")


class Text(NamedTuple):
    """What a note or a screen says."""

    kind: str  # Of its secret, or "harmless".
    language: str
    text: str


def texts(part: str, medium: str) -> list[Text]:
    """The texts of a part of `TABLES`, for the medium "note" or "screen"."""
    rows = tomllib.loads(TABLES[part].read_text(encoding="utf-8"))[medium]
    return [Text(row["kind"], row["language"], row["text"].strip()) for row in rows]


def font(name: str, size: int) -> ImageFont.FreeTypeFont:
    """One of those that come with matplotlib."""
    return ImageFont.truetype(_FOLDER / f"{name}.ttf", size)


def _paper(text: str, rng: random.Random) -> Image.Image:
    face = font(rng.choice(_FONTS), 48)
    _, _, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox(
        (0, 0), text, face, None, 18
    )
    paper = Image.new(
        "RGBA", (max(round(right), 500) + 80, round(bottom) + 110), rng.choice(_PAPERS)
    )
    ImageDraw.Draw(paper).text((40, 50), text, rng.choice(_INKS), face, spacing=18)
    glare = ImageOps.invert(Image.radial_gradient("L")).point(lambda x: max(0, x - 100))
    glare = glare.resize((paper.width // 2, paper.width // 2))
    corner = (rng.randrange(paper.width // 2), -rng.randrange(paper.width // 4))
    paper.paste("white", (*corner, corner[0] + glare.width, corner[1] + glare.height), glare)
    return paper


def _in_perspective(paper: Image.Image, rng: random.Random) -> Image.Image:
    width, height = paper.size
    framed = ImageOps.expand(paper, (0, height // 4), (0, 0, 0, 0))
    tilt = rng.uniform(-0.25, 0.25) / width
    coefficients = (1 + tilt * width, 0, 0, tilt * framed.height / 2, 1, 0, tilt, 0)
    return framed.transform(
        framed.size, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BICUBIC
    )


def background(scene: pathlib.Path, size: tuple[int, int] = PHOTO) -> Image.Image:
    """A small photo, enlarged and given the grain of a sensor."""
    with Image.open(scene) as image:
        large = np.asarray(ImageOps.fit(image.convert("RGB"), size, Image.Resampling.BILINEAR))
    grain = np.random.default_rng(0).integers(0, 12, (*size[::-1], 1), np.uint8)
    return Image.fromarray(np.minimum(large, 243) + grain)


def note(text: str, scene: pathlib.Path, parts: int) -> Image.Image:
    """A photo with a note somewhere: in glare, tilted, blurred, and one in four at any angle."""
    rng = random.Random(text)
    paper = _in_perspective(_paper(text, rng), rng)
    scale = PHOTO[0] / parts / paper.width
    angle = rng.uniform(0, 360) if rng.random() < 0.25 else rng.uniform(-15, 15)
    paper = ImageOps.scale(paper.rotate(angle, Image.Resampling.BICUBIC, expand=True), scale)
    paper = paper.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
    photo = background(scene)
    corner = (rng.randrange(PHOTO[0] - paper.width), rng.randrange(PHOTO[1] - paper.height))
    photo.paste(paper, corner, paper)
    return photo


def screen(text: str) -> Image.Image:
    """A screenshot of an app, whose title is the text's first line."""
    rng = random.Random(text)
    title, *rows = text.splitlines()
    ground, card, ink = rng.choice(
        [("#f2f2f6", "white", "#1c1c1c"), ("#101012", "#26262a", "#eee")]
    )
    accent = rng.choice(_ACCENTS)
    face = font(rng.choice(["DejaVuSans", "DejaVuSans", "DejaVuSerif"]), rng.randint(38, 43))
    image = Image.new("RGB", SCREEN, ground)
    draw = ImageDraw.Draw(image)
    draw.text((50, 30), f"{rng.randint(6, 23)}:{rng.randint(10, 59)}", ink, face)
    draw.rounded_rectangle((950, 40, 1030, 76), 8, ink)
    draw.rectangle((0, 110, 1080, 260), accent)
    draw.text((50, 155), title, "white", font("DejaVuSans-Bold", 44))
    step = rng.choice([75, 100, 130])
    for number, row in enumerate(rows):
        top = 320 + number * step
        if step > 75:
            draw.rounded_rectangle((24, top - 20, 1056, top + step - 32), 18, card)
        draw.text((50, top), row, ink, face)
    for left in range(100, 1000, 260):
        draw.ellipse((left, 2170, left + 80, 2250), accent if left == 100 else "#888")
    return image
