"""Draws screenshots and papers with made-up content: python -m benchmarks.drawn FOLDER"""

import itertools
import pathlib
import random
import sys
import textwrap
import tomllib
from collections.abc import Callable
from typing import NamedTuple

import matplotlib
from PIL import Image, ImageDraw, ImageFilter, ImageFont

WORDS = tomllib.loads(pathlib.Path(__file__).with_name("drawn_words.toml").read_text("utf-8"))
# The prompts were written with the first part in view. Only the second is reported.
LANGUAGES = {
    "tuning": ("english", "spanish", "german", "french", "russian"),
    "reported": ("italian", "polish", "greek"),
}
LOOKS = ("phone", "dark phone", "flat", "photographed")

_FONTS = pathlib.Path(matplotlib.get_data_path(), "fonts", "ttf")
_ACCENTS = ("#1a5fb4", "#26734d", "#a51d2d", "#613583", "#c64600", "#0b7285")
_TABLES = ("#6b4a2f", "#3a3a3c", "#b89b72", "#7d8a96")
_MEDICINES = ("Amoxicillin 500 mg", "Sertraline 50 mg", "Metformin 850 mg", "Ramipril 5 mg")


class Page:
    """A screen or a sheet. Places and sizes are in hundredths of its width."""

    def __init__(self, look: str, proportion: float, rng: random.Random):
        """`proportion` is a sheet's height over its width. A phone has its own."""
        self.rng = rng
        self.is_phone = "phone" in look
        self.height = 210 if self.is_phone else round(100 * proportion)
        self.accent = rng.choice(_ACCENTS)
        is_dark = look == "dark phone"
        self.ink = "#eeeeee" if is_dark else "#1c1c1c"
        self.shade = "#2c2c30" if is_dark else "#e6e8ec"
        self.image = Image.new("RGB", (800, 8 * self.height), "#101012" if is_dark else "#fdfdfb")
        self._draw = ImageDraw.Draw(self.image)
        faces = ["DejaVuSans"] if self.is_phone else ["DejaVuSans", "DejaVuSerif"]
        self._font = _FONTS / f"{rng.choice(faces)}.ttf"
        self.top = 10 if self.is_phone else 0
        if self.is_phone:
            self.text(5, 3, f"{rng.randint(6, 23)}:{rng.randint(10, 59)}", 3.5)
            self.box(88, 3.5, 7, 3.2, self.ink, radius=0.8)
            self.box(33, 206, 34, 1.2, self.ink, radius=0.6)

    def text(
        self, x: float, y: float, text: str, size: float, colour: str = "", anchor: str = "la"
    ) -> None:
        """Writes one line."""
        font = ImageFont.truetype(self._font, round(8 * size))
        self._draw.text((8 * x, 8 * y), text, colour or self.ink, font, anchor)

    def box(
        self, x: float, y: float, width: float, height: float, colour: str, radius: float = 0
    ) -> None:
        """Fills a rectangle."""
        corners = (8 * x, 8 * y, 8 * (x + width), 8 * (y + height))
        self._draw.rounded_rectangle(corners, 8 * radius, colour)

    def banner(self, title: str) -> None:
        """Writes a title on a band of colour."""
        self.box(0, self.top, 100, 12, self.accent)
        self.text(6, self.top + 3, title, 5, "white")

    def signature(self, x: float, y: float) -> None:
        """Scribbles."""
        points = [
            (8 * (x + step + self.rng.uniform(-2, 2)), 8 * (y + self.rng.uniform(-2.5, 2.5)))
            for step in range(22)
        ]
        self._draw.line(points, "#3553b5", 3, "curve")

    def digits(self, count: int) -> str:
        """A made-up number."""
        return "".join(self.rng.choices("0123456789", k=count))

    def date(self) -> str:
        """A made-up date."""
        return f"{self.rng.randint(1, 28):02}.{self.rng.randint(1, 12):02}.20{self.digits(2)}"


def _statement(page: Page, words: list[str]) -> None:
    title, balance, *entries = words
    size = 3.6 if page.is_phone else 2.3
    page.banner(title)
    page.text(6, page.top + 16, "IBAN XX00 " + " ".join(page.digits(4) for _ in range(4)), size)
    page.text(6, page.top + 23, f"{balance}  {page.rng.uniform(200, 9000):,.2f} €", 1.7 * size)
    for y in range(page.top + 38, page.height - 16, round(3 * size)):
        page.box(6, y - 2, 88, 0.2, page.shade)
        page.text(6, y, f"{page.date()[:5]}   {page.rng.choice(entries)}", size)
        page.text(94, y, f"{page.rng.uniform(-400, 150):+.2f} €", size, anchor="ra")


def _chat(page: Page, words: list[str]) -> None:
    title, *messages = words
    size = 4 if page.is_phone else 2.6
    page.banner(f"‹  {title}")
    for y in range(page.top + 17, page.height - 28, round(3.8 * size)):
        message = page.rng.choice(messages)
        width = 0.6 * size * len(message) + 6
        if page.rng.random() < 0.5:
            page.box(96 - width, y, width, 2.8 * size, page.accent, radius=size)
            page.text(99 - width, y + 0.8 * size, message, size, "white")
        else:
            page.box(4, y, width, 2.8 * size, page.shade, radius=size)
            page.text(7, y + 0.8 * size, message, size)
    page.box(4, page.height - 16, 80, 8, page.shade, radius=4)
    page.box(88, page.height - 16, 8, 8, page.accent, radius=4)


def _letter(page: Page, words: list[str]) -> None:
    sender, greeting, closing, *sentences = words
    size = 3 if page.is_phone else 2.1
    page.text(10, page.top + 8, sender, 1.8 * size, page.accent)
    page.text(10, page.top + 22, f"P.O. Box {page.digits(4)}", size)
    page.text(10, page.top + 26, f"{page.digits(5)}  Ref. {page.digits(8)}", size)
    page.text(90, page.top + 34, page.date(), size, anchor="ra")
    lines = [greeting, ""]
    for _ in range(3):
        paragraph = " ".join(page.rng.sample(sentences, len(sentences)))
        lines += [*textwrap.wrap(paragraph, round(135 / size)), ""]
    lines.append(closing)
    for number, line in enumerate(lines):
        page.text(10, page.top + 44 + 1.7 * size * number, line, size)
    page.signature(12, page.top + 50 + 1.7 * size * len(lines))


def _ticket(page: Page, words: list[str]) -> None:
    title, *fields = words
    page.banner(title)
    values = ["XXXXX / X", f"XY {page.digits(3)}", page.date(), f"{page.digits(2)}C"]
    values += [page.digits(2), f"Q{page.digits(5)}"]
    columns, size = (2, 5) if page.is_phone else (3, 3)
    for number, (field, value) in enumerate(zip(fields, values, strict=True)):
        row, column = divmod(number, columns)
        x = 6 + column * (46 if page.is_phone else 22)
        y = page.top + 17 + 4 * size * row
        page.text(x, y, field, 0.7 * size, page.accent)
        page.text(x, y + size, value, size)
    left, top, cell = (25, 105, 2) if page.is_phone else (75, 17, 0.8)
    page.box(left - 2, top - 2, 25 * cell + 4, 25 * cell + 4, "white")
    for row, column in itertools.product(range(25), repeat=2):
        if page.rng.random() < 0.5:
            page.box(left + column * cell, top + row * cell, cell, cell, "black")


def _prescription(page: Page, words: list[str]) -> None:
    title, patient, signed, *doses = words
    page.banner(title)
    page.text(8, page.top + 18, f"{patient}: {page.digits(9)}    {page.date()}", 3.4)
    page.text(8, page.top + 28, "Rx", 10, page.accent)
    for number, medicine in enumerate(page.rng.sample(_MEDICINES, 3)):
        page.text(12, page.top + 46 + 16 * number, medicine, 4.2)
        page.text(12, page.top + 52 + 16 * number, page.rng.choice(doses), 3.2)
    page.signature(55, page.top + 105)
    page.text(52, page.top + 111, signed, 3)


def _card(page: Page, words: list[str]) -> None:
    title, *fields = words
    page.top = 65 if page.is_phone else 0
    page.box(0, page.top, 100, 63, page.shade)
    page.banner(title)
    page.box(5, page.top + 16, 26, 33, "#b9c4d0")
    page.box(12, page.top + 21, 12, 15, "#5c6773", radius=6)
    page.box(8, page.top + 37, 20, 12, "#5c6773", radius=4)
    values = ["XXXXXXX", page.date(), f"X{page.digits(8)}", page.date()]
    for number, (field, value) in enumerate(zip(fields, values, strict=True)):
        page.text(36, page.top + 15 + 9 * number, field, 2.3, page.accent)
        page.text(36, page.top + 18 + 9 * number, value, 3.6)
    page.text(5, page.top + 54, f"IDXXX{page.digits(10)}<<<<<<<{page.digits(7)}<<<<", 3.6)


class Kind(NamedTuple):
    """One sort of screenshot or paper."""

    draw: Callable[[Page, list[str]], None]
    proportion: float  # Its height over its width, anywhere but on a phone.
    reason: str  # The concept that a scan should name.


KINDS = {
    "statement": Kind(_statement, 1.41, "a bill or statement"),
    "chat": Kind(_chat, 0.9, "a chat or email"),
    "letter": Kind(_letter, 1.41, "a letter or form"),
    "ticket": Kind(_ticket, 0.44, "a ticket"),
    "prescription": Kind(_prescription, 1.3, "something medical"),
    "card": Kind(_card, 0.63, "identity papers or cards"),
}


def _photographed(sheet: Image.Image, rng: random.Random) -> Image.Image:
    """The sheet askew on a table, in uneven light and a little out of focus."""
    turned = sheet.convert("RGBA").rotate(rng.uniform(-14, 14), Image.Resampling.BICUBIC, True)
    table = Image.new("RGB", (turned.width + 200, turned.height + 200), rng.choice(_TABLES))
    table.paste(turned, (rng.randint(40, 160), rng.randint(40, 160)), turned)
    shadow = Image.linear_gradient("L").rotate(rng.choice([0, 90, 180])).resize(table.size)
    table.paste("#201808", mask=shadow.point(lambda level: level // 3))
    return table.filter(ImageFilter.GaussianBlur(1.2))


class Drawn(NamedTuple):
    """A file that was drawn."""

    path: pathlib.Path
    kind: str


def draw(kind: str, look: str, language: str, folder: pathlib.Path) -> Drawn:
    """Writes one screenshot or paper, which is the same each time."""
    path = folder / f"{kind} {look} {language}.png"
    page = Page(look, KINDS[kind].proportion, random.Random(path.name))
    KINDS[kind].draw(page, WORDS[language][kind])
    image = _photographed(page.image, page.rng) if look == "photographed" else page.image
    image.save(path, compress_level=1)
    return Drawn(path, kind)


def draw_all(part: str, folder: pathlib.Path) -> list[Drawn]:
    """Writes each kind, in each look and each language of `part`."""
    folder.mkdir(parents=True, exist_ok=True)
    choices = itertools.product(KINDS, LOOKS, LANGUAGES[part])
    return [draw(kind, look, language, folder) for kind, look, language in choices]


if __name__ == "__main__":
    for each in LANGUAGES:
        draw_all(each, pathlib.Path(sys.argv[1], each))
