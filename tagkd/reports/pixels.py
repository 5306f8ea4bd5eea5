"""The summary and the page of a run that trains the scene model."""

from tagkd.reports import page
from tagkd.reports.tables import Table, mean_and_spread
from tagkd.runs.folder import Row, Run

_SCORES = {
    "auc": "AUC against the votes",
    "private_flagged": "private photos flagged",
    "public_flagged": "public photos flagged",
}


def _table(results: Row) -> Table:
    folds = results["rows"]
    sizes = results["sizes"]
    thresholds = results["thresholds"]
    rows = [
        [title, mean_and_spread([fold[key] for fold in folds])] for key, title in _SCORES.items()
    ]
    return Table(
        f"{results['dataset']}: {sizes['voted']:,} voted photos, each judged without its own votes",
        ["", f"mean ± deviation of {len(folds)} folds"],
        rows,
        f"The head also learnt from the tags of {sizes['tagged']:,} photos. A photo is review from "
        f"{thresholds['review']:.3f}, as set on {sizes['harmless']:,} harmless ones, and private "
        f"from {thresholds['private']:.3f}.",
    )


def summary(results: Row) -> str:
    """The scores, for a terminal."""
    return _table(results).text()


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    section = page.Section("Cross-validation", tables=[_table(results)])
    return page.render(run, f"Privacy from pixels: {results['dataset']}", [], [section])
