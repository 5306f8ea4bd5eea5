"""One self-contained HTML page of tables, plots and photos."""

import base64
import dataclasses
import io
import itertools
import json
import warnings
from collections.abc import Iterable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tagkd.reports import templates
from tagkd.reports.tables import Table
from tagkd.runs.folder import Run

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and two greys.
COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999",
    "#B8A800", "#555555",
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class EmbeddedImage:
    """An embedded image."""

    source: str
    caption: str


@dataclasses.dataclass(frozen=True)
class Section:
    """A heading and what is under it."""

    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    pictures: Sequence[EmbeddedImage] = ()


def embed(content: bytes, kind: str, caption: str) -> EmbeddedImage:
    """An image file's content as a picture."""
    return EmbeddedImage(f"data:image/{kind};base64,{base64.b64encode(content).decode()}", caption)


def colours_of(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name, in turn."""
    return dict(zip(names, itertools.cycle(COLOURS)))


def new_figure(columns: int = 1, height: float = 3.6) -> tuple[Figure, list[Axes]]:
    """A figure with one row of plots, in the style of every report."""
    figure = Figure(figsize=(max(7, 4.4 * columns), height), layout="constrained")
    plots = list(figure.subplots(1, columns, squeeze=False)[0])
    for plot in plots:
        plot.spines[["top", "right"]].set_visible(False)
        plot.grid(alpha=0.25)
        plot.set_axisbelow(True)
    return figure, plots


def plot_picture(figure: Figure, caption: str) -> EmbeddedImage:
    """A figure as a picture."""
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A tag may be in any script.
        figure.savefig(content, format="png", dpi=130)
    return embed(content.getvalue(), "png", caption)


def render(run: Run, title: str, notes: Sequence[str], sections: Sequence[Section]) -> str:
    """A run's report, with any doubts at the top and its config at the end. All text is escaped."""
    notes = [*(f"Warning: {doubt}." for doubt in run.results().get("doubts", ())), *notes]
    config = json.dumps(run.description(), indent=1, ensure_ascii=False)
    return templates.render("page.html", title=title, notes=notes, sections=sections, config=config)
