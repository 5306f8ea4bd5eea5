"""What the page shows of a project, as JSON."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np
import scipy.stats

from tagkd.active.methods.mistakes import Mistake
from tagkd.active.project import questions
from tagkd.active.project.decisions import NONE_OF_THESE, SKIP
from tagkd.active.project.project import Project
from tagkd.core.errors import require
from tagkd.web.routes import View, history

GRID_PAGE = 48


def photo(project: Project, number: int) -> View:
    """A photo. Its address changes with its content, so a browser may keep it."""
    index = project.indices[number]
    own = project.library.photos[index]
    digest = project.library.identities[index].file
    return {
        "id": number,
        "name": own.id,
        "tags": own.tags[:60],
        "url": f"photo/{number}?v={digest[:12]}&project={project.identity}",
        "answer": project.decisions.answers.get(number),
    }


def _has_estimates(project: Project) -> bool:
    return bool(project.decisions.classes and project.refitter.estimates)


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
    if not counted or not _has_estimates(project):
        return None
    predicted = project.estimates().predictions[[project.indices[x] for x in counted]]
    right = int((predicted == [answers[x] for x in counted]).sum())
    low, high = scipy.stats.binomtest(right, len(counted)).proportion_ci(method="wilson")
    return {"right": right, "checked": len(counted), "low": float(low), "high": float(high)}


def _question(project: Project, number: int) -> View:
    estimates, index = project.estimates(), project.indices[number]
    is_check = number in project.checks
    predicted = int(estimates.predictions[index])
    exists = predicted in (*project.decisions.classes, NONE_OF_THESE)  # Estimates may be old.
    # A suggestion could sway the answer that the classifier is judged by. And of a photo that is
    # asked about again, the classifier only repeats what it was told.
    is_told = number in project.decisions.answers or number in estimates.answered
    is_fair = not is_check and not is_told
    suggested = predicted if is_fair and exists and estimates.has_opinion[index] else None
    return photo(project, number) | {"check": is_check, "suggested": suggested}


def _shown_classes(project: Project) -> np.ndarray:
    """For each photo, the person's label if there is one, and otherwise the prediction."""
    classes = project.estimates().predictions.copy()
    for number, answer in project.decisions.answers.items():
        if answer != SKIP and number in project.indices:
            classes[project.indices[number]] = answer
    return classes


def state(project: Project) -> View:
    """All that the page needs to ask its next question and to show the progress."""
    answers = project.decisions.answers
    here = collections.Counter(answer for x, answer in answers.items() if x in project.indices)
    totals = collections.Counter(here)
    change = None
    if _has_estimates(project):
        numbers, sizes = np.unique(_shown_classes(project), return_counts=True)
        totals = collections.Counter(dict(zip(numbers.tolist(), sizes.tolist(), strict=True)))
        change = project.estimates().change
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
        "photos": len(project.indices),
        "labelled": here.total() - here[SKIP],
        "skipped": here[SKIP],
        "classes": list(map(counts, project.decisions.classes)),
        "none": counts(NONE_OF_THESE),
        "queue": [
            _question(project, number) for number in project.questions.queue[: questions.LENGTH]
        ],
        **history(project.store),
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
    ids = list(project.indices)
    indices = np.flatnonzero(_shown_classes(project) == number)
    labelled = np.array([answers.get(ids[index], SKIP) != SKIP for index in indices])
    order = indices[np.lexsort((project.estimates().confidence[indices], labelled))]
    page = [photo(project, ids[index]) for index in order[start : start + GRID_PAGE]]
    return {"total": len(order), "photos": page}


def guesses(project: Project, photos: Sequence[int]) -> View:
    """The predicted class of each of `photos`, which a page shows already."""
    predictions = project.estimates().predictions
    return {str(x): int(predictions[project.indices[x]]) for x in photos if x in project.indices}


def mistakes(project: Project, start: int) -> View:
    """A page of the photos whose label or tags are likeliest to be wrong, each photo once.

    Wrong tags come last where the person has labelled the photo, as nothing is left to do there.
    """
    advisor, answers = project.final_advisor(), project.decisions.answers
    predictions = advisor.predictions()

    def is_settled(found: Mistake) -> bool:
        return found.source == "tags" and answers.get(found.photo, SKIP) != SKIP

    by_photo: dict[int, View] = {}
    for found in sorted(advisor.mistakes(), key=is_settled):
        likely = found.likely
        if found.source == "tags":  # As the tables have it.
            guess = int(predictions[project.indices[found.photo]])
            likely = answers[found.photo] if is_settled(found) else guess
        if likely != found.given:
            about = {"source": found.source, "given": found.given, "likely": likely}
            by_photo.setdefault(found.photo, about)
    page = itertools.islice(by_photo.items(), start, start + GRID_PAGE)
    photos = [photo(project, number) | {"mistake": about} for number, about in page]
    return {"total": len(by_photo), "photos": photos}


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
