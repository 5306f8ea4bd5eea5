"""Chooses the settings of a model that is cheap to fit, by trying each on validation."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tagkd.core import metrics
from tagkd.core.console import progress
from tagkd.privacy.jobs import Classifier, Job, Trained


class Candidate(NamedTuple):
    """One choice of settings."""

    details: dict[str, Any]  # What a results row says of it.
    fit: Callable[[], Classifier]


def best_on_validation(job: Job, candidates: Sequence[Candidate]) -> Trained:
    """Fits every candidate, and keeps the first of those with the best average precision."""
    fitted = []
    scores = []
    with progress(job.journal.name, len(candidates), "settings") as bar:
        for candidate in candidates:
            start = time.perf_counter()
            classifier = candidate.fit()
            rate = len(job.train) / (time.perf_counter() - start)
            fitted.append(Trained(classifier, rate, candidate.details))
            log_odds = classifier.log_odds(job.validation.inputs)
            scores.append(metrics.average_precision(job.validation.labels, log_odds))
            bar.update()
    return fitted[scores.index(max(scores))]
