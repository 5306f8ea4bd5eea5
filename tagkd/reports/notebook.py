"""A run's report as the output of a notebook's cell."""

import dataclasses
import html

from tagkd.core import files


@dataclasses.dataclass(frozen=True)
class Report:
    """A page that IPython shows in a frame, which keeps its styles out of the notebook."""

    page: str = dataclasses.field(repr=False)
    height: int

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {self.height}px; border: 0"
        return f'<iframe sandbox srcdoc="{html.escape(self.page)}" style="{style}"></iframe>'


def show_report(workdir: files.PathLike, height: int = 700) -> Report:
    """The tables and plots of a finished run. Make it the last line of a cell."""
    return Report(files.read(files.absolute(workdir) / "report.html").decode(), height)
