"""Scores with their 95% intervals, and tables of them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import scipy.stats

from tagkd.reports.tables import Table

Estimate = dict[str, float]  # A value with the ends of its interval, and a count of photos.


def share(hits: Sequence[bool] | np.ndarray) -> Estimate:
    """The share of `hits` that are true, with Wilson's interval."""
    test = scipy.stats.binomtest(int(np.sum(hits)), len(hits))
    low, high = test.proportion_ci(method="wilson")
    return {"value": test.statistic, "low": low, "high": high, "count": len(hits)}


def resampled(score: Callable[..., float], *columns: np.ndarray) -> Estimate:
    """A score of photos' values, with the interval of 1,000 bootstrap samples of the photos."""
    count = len(columns[0])
    draws = np.random.default_rng(0).integers(count, size=(1000, count))
    scores = [score(*(column[rows] for column in columns)) for rows in draws]
    low, high = np.quantile(scores, [0.025, 0.975])
    return {"value": float(score(*columns)), "low": low, "high": high, "count": count}


def table(title: str, rows: Mapping[str, Mapping[str, Estimate]]) -> str:
    """A row for each name, and a column for each score that any row has."""
    header = list(dict.fromkeys(name for row in rows.values() for name in row))
    cell = "{value:.3f} ({low:.3f}-{high:.3f}) of {count}"
    lines = []
    for name, row in rows.items():
        lines.append([name, *(cell.format(**row[key]) if key in row else "" for key in header)])
    return Table(f"{title}, with 95% intervals", ["", *header], lines).text() + "\n"
