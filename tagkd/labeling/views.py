"""What the page shows of a project, as JSON."""

import collections
import itertools

import numpy as np
import scipy.stats

from tagkd.core.errors import require
from tagkd.labeling import questions
from tagkd.labeling.decisions import NONE_OF_THESE, SKIP
from tagkd.labeling.project import Project
from tagkd.labeling.web import View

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
        "url": f"photo/{number}?v={digest[:12]}&project={project.identity}",
        "answer": project.decisions.answers.get(number),
    }


def _has_forecast(project: Project) -> bool:
    return bool(project.decisions.classes and project.refitter.forecast)


def accuracy(project: Project) -> View | None:
    """How often the classifier is right on the check photos, with Wilson's 95% interval.

    A check photo counts once its turn in their random order has come. One that was labelled out
    of turn may have been picked because it was wrong.
    """
    answers = project.decisions.answers
    reached = {
        *itertools.takewhile(lambda x: x in answers, project.checks),
        *project.decisions.drawn,
    }
    counted = [x for x in project.checks if x in reached and answers.get(x, SKIP) != SKIP]
    if not counted or not _has_forecast(project):
        return None
    predicted = project.forecast().predictions[[project.places[x] for x in counted]]
    right = int((predicted == [answers[x] for x in counted]).sum())
    low, high = scipy.stats.binomtest(right, len(counted)).proportion_ci(method="wilson")
    return {"right": right, "checked": len(counted), "low": float(low), "high": float(high)}


def _question(project: Project, number: int) -> View:
    forecast, place = project.forecast(), project.places[number]
    is_check = number in project.checks
    predicted = int(forecast.predictions[place])
    exists = predicted in (*project.decisions.classes, NONE_OF_THESE)  # A forecast may be behind.
    # A suggestion could sway the answer that the classifier is judged by. And of a photo that is
    # asked about again, the classifier only repeats what it was told.
    is_fair = not is_check and number not in project.decisions.answers
    suggested = predicted if is_fair and exists and forecast.has_opinion[place] else None
    return photo(project, number) | {"check": is_check, "suggested": suggested}


def _shown_classes(project: Project) -> np.ndarray:
    """For each photo, the person's label if there is one, and otherwise the prediction."""
    classes = project.forecast().predictions.copy()
    for number, answer in project.decisions.answers.items():
        if answer != SKIP and number in project.places:
            classes[project.places[number]] = answer
    return classes


def state(project: Project) -> View:
    """All that the page needs to ask its next question and to show the progress."""
    answers = project.decisions.answers
    here = collections.Counter(answer for x, answer in answers.items() if x in project.places)
    totals = collections.Counter(here)
    change = None
    if _has_forecast(project):
        numbers, sizes = np.unique(_shown_classes(project), return_counts=True)
        totals = collections.Counter(dict(zip(numbers.tolist(), sizes.tolist(), strict=True)))
        change = project.forecast().change
    failure = project.refitter.failure

    def counts(number: int) -> View:
        return {
            "id": number,
            "name": project.decisions.name_of(number),
            "labelled": here[number],
            "predicted": totals[number] - here[number],
        }

    return {
        "project": project.identity,
        "photos": len(project.places),
        "labelled": here.total() - here[SKIP],
        "skipped": here[SKIP],
        "classes": list(map(counts, project.decisions.classes)),
        "none": counts(NONE_OF_THESE),
        "queue": [
            _question(project, number) for number in project.questions.queue[: questions.LENGTH]
        ],
        "undo": project.store.last_action(),
        "accuracy": accuracy(project),
        "change": change._asdict() if change else None,
        "warnings": [f"your labels are saved, but the learner has failed: {failure}"]
        if failure
        else [],
    }


def grid(project: Project, number: int, start: int) -> View:
    """A page of a class's photos: the least sure predictions first, and the labelled ones last."""
    require(number in (*project.decisions.classes, NONE_OF_THESE), f"there is no class {number}")
    answers = project.decisions.answers
    ids = list(project.places)
    places = np.flatnonzero(_shown_classes(project) == number)
    labelled = np.array([answers.get(ids[place], SKIP) != SKIP for place in places])
    order = places[np.lexsort((project.forecast().confidence[places], labelled))]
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
