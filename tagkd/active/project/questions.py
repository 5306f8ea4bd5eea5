"""Which photo comes next: a check photo, one to ask about again, or the learner's choice."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from tagkd.active.project.decisions import NONE_OF_THESE, Decisions
from tagkd.active.project.refitting import Estimates

CHECK_EVERY = 5  # Questions.
LENGTH = 2  # The photo on the page, and the one that the browser loads meanwhile.


def newcomers(decisions: Decisions) -> list[int]:
    """The classes that were added after some photo was called "none of these"."""
    rejected = (x for x, answer in decisions.answers.items() if answer == NONE_OF_THESE)
    first = min(rejected, key=lambda photo: decisions.origins[photo].action, default=None)
    if first is None:
        return []
    return [number for number in decisions.classes if decisions.predates(first, number)]


class Questions:
    """The photos that the page has been given. They keep their turn, whatever is learnt meanwhile.

    Args:
        indices: Each photo's index in the estimates.
        checks: The photos that measure accuracy, in their random order.
    """

    def __init__(self, indices: Mapping[int, int], checks: Sequence[int]):
        self.queue: list[int] = []
        self._indices = indices
        self._checks = checks

    def put_first(self, photo: int) -> None:
        """Asks about a photo again at once, if it is still in the folder."""
        if photo in self._indices:
            self.queue = [photo, *(other for other in self.queue if other != photo)]

    def advance(self, decisions: Decisions, estimates: Estimates | None) -> None:
        """Drops the photos that need no answer any more, and fills the queue as far as it can."""
        if not decisions.classes:
            self.queue = []
            return
        newest = max(decisions.classes)
        self.queue = [
            photo
            for photo in self.queue
            if photo not in decisions.answers or decisions.predates(photo, newest)
        ]
        while estimates and len(self.queue) < LENGTH:
            photo = next(
                (x for x in self._wanted(decisions, estimates) if x not in self.queue), None
            )
            if photo is None:
                break
            self.queue.append(photo)

    def _wanted(self, decisions: Decisions, estimates: Estimates) -> Iterator[int]:
        checks = (photo for photo in self._checks if photo not in decisions.answers)
        useful = (photo for photo in estimates.useful if photo not in decisions.answers)
        again = self._again(decisions, estimates)
        if (len(decisions.answers) + len(self.queue) + 1) % CHECK_EVERY == 0:
            return itertools.chain(again, checks, useful)
        return itertools.chain(again, useful, checks)

    def _again(self, decisions: Decisions, estimates: Estimates) -> Iterator[int]:
        """The photos that were "none of these", and look like a class that came later."""
        taught = set(decisions.answers.values())  # A class without a label needs one most.
        for number in sorted(estimates.lookalikes, key=taught.__contains__):
            yield from (x for x in estimates.lookalikes[number] if decisions.predates(x, number))
        for photo in self._checks:  # The learner knows nothing of their answers.
            if decisions.predates(photo, int(estimates.predictions[self._indices[photo]])):
                yield photo
