"""Refits the learner beside the page, so that no answer waits for it."""

import collections
import concurrent.futures
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from tagkd.active.pool import Pool
from tagkd.active.project.advisor import Advisor
from tagkd.active.project.decisions import NONE_NAME, NONE_OF_THESE, SKIP, Decisions
from tagkd.core.console import log

AHEAD = 32  # Questions that are chosen at a time. They last while the next refit runs.
CHANGE_WINDOW = 10  # Labels.


class LabelSnapshot(NamedTuple):
    """What a learner is to know. Nothing in it is changed later, so any thread may read it."""

    names: Mapping[int, tuple[str, ...]]  # The first names, so that a rename changes nothing.
    groups: Mapping[int, int]
    successors: Mapping[int, int]
    answers: Mapping[int, int]

    @classmethod
    def of(cls, decisions: Decisions, without: Iterable[int] = ()) -> "LabelSnapshot":
        """The decisions as they are now, but for the answers for the photos `without`."""
        answers = dict(decisions.answers)
        for photo in without:
            answers.pop(photo, None)
        names = decisions.telling_names()
        # "None of these" is a class once a label teaches it, or beside a single class.
        if len(names) == 1 or NONE_OF_THESE in answers.values():
            names[NONE_OF_THESE] = (NONE_NAME,)
        return cls(names, decisions.groups, decisions.successors(), answers)

    def has_classes_of(self, other: "LabelSnapshot") -> bool:
        """Whether the two differ in their answers alone."""
        return (self.names, self.groups, self.successors) == (
            other.names,
            other.groups,
            other.successors,
        )

    def current_groups(self) -> dict[int, int]:
        """Each grouped photo's class after all merges, unless that has been removed."""
        return {x: self.successors[own] for x, own in self.groups.items() if own in self.successors}

    def changes_since(self, other: "LabelSnapshot") -> dict[int, int | None]:
        """The answers that differ, with None for those that are gone."""
        changes: dict[int, int | None] = dict.fromkeys(other.answers.keys() - self.answers.keys())
        for photo, answer in self.answers.items():
            if other.answers.get(photo) != answer:
                changes[photo] = answer
        return changes


class AdvisorUpdater:
    """Keeps an advisor in step with one snapshot after another."""

    def __init__(self, pool: Pool, features: np.ndarray):
        self._pool = pool
        self._features = features
        self._known: tuple[Advisor, LabelSnapshot] | None = None

    def follow(self, snapshot: LabelSnapshot, unasked: Iterable[int] = ()) -> Advisor:
        """The advisor, once it knows `snapshot`, and may choose the photos `unasked` again."""
        known = self._known
        self._known = None  # After a failure on the way, the next call starts afresh.
        shown = {number: names[0] for number, names in snapshot.names.items()}
        if known is None:
            groups = snapshot.current_groups()
            advisor = Advisor(self._pool, self._features, shown, groups, snapshot.names)
            changes: Mapping[int, int | None] = snapshot.answers
        else:
            advisor, before = known
            if not snapshot.has_classes_of(before):
                advisor.set_classes(shown, snapshot.current_groups(), snapshot.names)
            changes = snapshot.changes_since(before)
        advisor.learn({**dict.fromkeys(unasked), **changes})
        self._known = (advisor, snapshot)
        return advisor


class Change(NamedTuple):
    """How much the latest labels have changed the classifier."""

    steps: int  # How many labels.
    share: float  # Of the predictions.


class Estimates(NamedTuple):
    """What the learner made of a snapshot. The arrays have an entry for each photo's index."""

    predictions: np.ndarray
    confidence: np.ndarray
    has_opinion: np.ndarray  # Whether any class is likelier than another.
    useful: list[int]  # Photos to ask about, the most useful first.
    lookalikes: Mapping[int, list[int]]  # By class: those called "none of these" that look like it.
    change: Change | None
    answered: Collection[int]  # The photos whose answers it has learnt from.


class _PastFit(NamedTuple):
    labels: int  # How many had been given or taken back by then.
    predictions: np.ndarray


class _Refit(NamedTuple):
    snapshot: LabelSnapshot
    shown: Collection[int]
    newcomers: Collection[int]


class Refitter:
    """A thread that works on the newest snapshot, and passes over those that came in between.

    Attributes:
        estimates: That of the last snapshot which it has finished.
        failure: Why it could not finish the last one that it tried, if it could not.
    """

    def __init__(self, pool: Pool, features: np.ndarray):
        self.estimates: Estimates | None = None
        self.failure: Exception | None = None
        self._updater = AdvisorUpdater(pool, features)
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "refit")
        self._waiting: collections.deque[_Refit] = collections.deque(maxlen=1)
        self._newest: concurrent.futures.Future[None] | None = None
        # Only the thread touches these.
        self._snapshot: LabelSnapshot | None = None
        self._chosen: set[int] = set()
        self._fits: collections.deque[_PastFit] = collections.deque()

    def submit(
        self, snapshot: LabelSnapshot, shown: Collection[int], newcomers: Collection[int]
    ) -> None:
        """Returns at once.

        Args:
            snapshot: What to learn.
            shown: The photos that the page has already, which are not to be chosen.
            newcomers: The classes whose lookalikes are wanted.
        """
        self._waiting.append(_Refit(snapshot, shown, newcomers))
        self._newest = self._thread.submit(self._work)

    def warm_up(self) -> None:
        """Loads the networks and compiles, while there are no classes yet. Returns at once."""
        self._thread.submit(self._rehearse)

    def _rehearse(self) -> None:
        """A failure here is not told, because the first real snapshot will meet it again."""
        advisor = self._updater.follow(
            LabelSnapshot({1: ("photo",), NONE_OF_THESE: (NONE_NAME,)}, {}, {}, {})
        )
        self._chosen.update(advisor.ask(AHEAD))

    def wait(self) -> None:
        """Returns once all that has been submitted so far is done. Any thread may call it."""
        if self._newest:
            self._newest.result()

    def close(self) -> None:
        """Ends the thread, after the refit that it is in."""
        self._thread.shutdown(cancel_futures=True)

    def _work(self) -> None:
        if not self._waiting:
            return
        try:
            self.estimates = self._refit(self._waiting.pop())
            self.failure = None
        except Exception as error:  # No request is there to be told. The page asks for `failure`.
            log.warning("the learner has failed: %s", error)
            self.failure = error

    def _refit(self, job: _Refit) -> Estimates:
        snapshot = job.snapshot
        unanswered = self._chosen - snapshot.answers.keys()
        advisor = self._updater.follow(snapshot, unasked=unanswered.difference(job.shown))
        self._chosen = unanswered.intersection(job.shown)
        lookalikes = self._lookalikes(advisor, job)
        useful = advisor.ask(AHEAD)
        self._chosen.update(useful)
        predictions = advisor.predictions()
        change = self._change(snapshot, predictions)
        self._snapshot = snapshot
        # While one class takes every photo, to suggest it would only mislead.
        has_opinion = (np.ptp(advisor.logits(), axis=1) > 1e-4) & (np.ptp(predictions) > 0)
        confidence, answered = advisor.confidence(), snapshot.answers
        return Estimates(predictions, confidence, has_opinion, useful, lookalikes, change, answered)

    def _lookalikes(self, advisor: Advisor, job: _Refit) -> dict[int, list[int]]:
        """Finding them may cost a refit, so those of a class are kept until it gets a label."""
        kept: Mapping[int, list[int]] = {}
        if self.estimates and self._snapshot and job.snapshot.has_classes_of(self._snapshot):
            taught = set(job.snapshot.changes_since(self._snapshot).values())
            kept = {x: photos for x, photos in self.estimates.lookalikes.items() if x not in taught}
        return {x: kept[x] if x in kept else advisor.lookalikes(x) for x in job.newcomers}

    def _change(self, snapshot: LabelSnapshot, predictions: np.ndarray) -> Change | None:
        fits, before = self._fits, self._snapshot
        if before is None or not snapshot.has_classes_of(before):
            fits.clear()
            fits.append(_PastFit(0, predictions))
            return None
        # A skip changes no prediction, and must not pass for a sign of being done.
        steps = sum(
            snapshot.answers.get(photo, SKIP) != before.answers.get(photo, SKIP)
            for photo in snapshot.changes_since(before)
        )
        if steps:
            fits.append(_PastFit(fits[-1].labels + steps, predictions))
        while len(fits) > 2 and fits[-1].labels - fits[1].labels >= CHANGE_WINDOW:
            fits.popleft()
        if len(fits) == 1:
            return None
        changed = fits[0].predictions != fits[-1].predictions
        return Change(steps=fits[-1].labels - fits[0].labels, share=float(changed.mean()))
