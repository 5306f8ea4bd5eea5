"""What the page shows of a project, as JSON."""

import collections
import itertools
from typing import Any

import numpy as np
import scipy.stats

from tagkd.core.errors import require
from tagkd.labeling.project import Project
from tagkd.labeling.store import NONE_OF_THESE, SKIP

View = dict[str, Any]

GRID_PAGE = 48


def photo(project: Project, number: int) -> View:
    """A photo. Its address changes with its content, so a browser may keep it."""
    place = project.places[number]
    own = project.library.photos[place]
    digest = project.library.digests[place]
    return {
        "id": number,
        "name": own.id,
        "tags": own.tags[:60],
        "url": f"photo/{number}?v={digest[:12]}",
        "answer": project.answers.get(number),
    }


def accuracy(project: Project) -> View | None:
    """How often the classifier is right on the check photos, with Wilson's 95% interval.

    A check photo counts once its turn in their random order has come. One that was labelled out
    of turn may have been picked because it was wrong.
    """
    answers = project.answers
    reached = {*itertools.takewhile(lambda x: x in answers, project.checks), *project.drawn}
    counted = [x for x in project.checks if x in reached and answers.get(x, SKIP) != SKIP]
    if not counted or not project.advisor:
        return None
    predicted = project.advisor.predictions([project.places[x] for x in counted])
    right = int((predicted == [answers[x] for x in counted]).sum())
    low, high = scipy.stats.binomtest(right, len(counted)).proportion_ci(method="wilson")
    return {"right": right, "checked": len(counted), "low": float(low), "high": float(high)}


def _question(project: Project, number: int) -> View:
    assert project.advisor
    is_check = number in project.checks
    # A suggestion could sway the answer that the classifier is judged by.
    logits = project.advisor.logits()[project.places[number]]
    silent = is_check or np.ptp(logits) < 1e-4
    suggested = None if silent else list(project.advisor.classes)[logits.argmax()]
    return photo(project, number) | {"check": is_check, "suggested": suggested}


def _shown_classes(project: Project) -> np.ndarray:
    """For each photo, the person's label if there is one, and otherwise the prediction."""
    assert project.advisor
    classes = project.advisor.predictions()
    for number, answer in project.answers.items():
        if answer != SKIP and number in project.places:
            classes[project.places[number]] = answer
    return classes


def state(project: Project) -> View:
    """All that the page needs to ask its next question and to show the progress."""
    here = collections.Counter(a for x, a in project.answers.items() if x in project.places)
    totals = collections.Counter(_shown_classes(project).tolist() if project.advisor else ())
    change = project.recent_change()

    def counts(number: int) -> View:
        return {
            "id": number,
            "name": project.name_of(number),
            "labelled": here[number],
            "predicted": totals[number] - here[number],
        }

    return {
        "project": project.identity,
        "photos": len(project.places),
        "labelled": here.total() - here[SKIP],
        "skipped": here[SKIP],
        "classes": list(map(counts, project.classes)),
        "none": counts(NONE_OF_THESE),
        "queue": [_question(project, number) for number in project.queue[:2]],
        "undo": project.store.last_action(),
        "accuracy": accuracy(project),
        "change": change._asdict() if change else None,
    }


def grid(project: Project, number: int, start: int) -> View:
    """A page of a class's photos: the least sure predictions first, and the labelled ones last."""
    require(
        project.advisor and number in (*project.classes, NONE_OF_THESE),
        f"there is no class {number}",
    )
    assert project.advisor
    ids = list(project.places)
    places = np.flatnonzero(_shown_classes(project) == number)
    labelled = np.array([project.answers.get(ids[place], SKIP) != SKIP for place in places])
    order = places[np.lexsort((project.advisor.confidence()[places], labelled))]
    page = [photo(project, ids[place]) for place in order[start : start + GRID_PAGE]]
    return {"total": len(order), "photos": page}


def concepts(project: Project, count: int) -> View:
    """The concepts to name."""
    described = [
        {
            "size": len(concept.members),
            "tags": concept.tags,
            "photos": [photo(project, number) for number in concept.typical],
        }
        for concept in project.discovery.concepts(count)
    ]
    return {"count": count, "concepts": described}
