"""What the page is told, as JSON."""

import dataclasses
from collections.abc import Iterable, Sequence, Set

import numpy as np

from tagkd.media import paths
from tagkd.web.review.collection import Collection
from tagkd.web.review.entries import EXPOSED, Entry, Facet
from tagkd.web.review.jobs import Review
from tagkd.web.routes import View

_HEADINGS = {
    "review": "Needs a decision",
    "private": "Private",
    "unknown": "Not judged",
    "public": "Fine",
}
_RANKS = {decision: rank for rank, decision in enumerate(_HEADINGS)}
_MOST_REASONS = 200  # In the filter. Tags can make thousands.
_CANDIDATES = 5000  # A question is chosen among this many photos, so that it comes quickly.


def state(review: Review, tab: str | None) -> View:
    """All that is not about one photo."""
    collection = review.collection
    # Whether work goes on is read before its results, so "done" never comes with old counts.
    scan = {"running": review.scanning.is_running, "error": review.scanning.error}
    is_learning = collection.needs_relearning
    revision = collection.revision
    counts = collection.counts()

    def choices(name: str) -> list[tuple[str, int]]:
        found = [(facet.value, count) for facet, count in counts.items() if facet.filter == name]
        return sorted(found, key=lambda choice: (-choice[1], choice[0]))[:_MOST_REASONS]

    shown = {kind: counts.get(Facet("show", kind), 0) for kind in (*_HEADINGS, "mine", "changed")}
    return {
        "project": collection.identity,
        "revision": revision,
        "undo": collection.last_action(tab),
        "places": len(collection.entries),
        "scan": scan | dataclasses.asdict(review.progress),
        "learning": is_learning,
        "learning_error": review.learning.error,
        "answers": collection.answer_count,
        "counts": shown | {"new": counts.get(Facet("age", "new"), 0)},
        "reasons": choices("reason"),
        "exposes": choices("exposes"),
        "unjudged": shown["unknown"] + len(review.skipped) + len(review.doubts),
        "sharing": {
            "running": review.sharing.is_running,
            "finished": review.sharing.finished,
            "output": paths.as_text(review.output),
        },
    }


def order(collection: Collection, wanted: Iterable[Facet], start: int) -> View:
    """The places from `start` on that pass the filters. Those that need a decision come first."""
    revision = collection.revision
    entries = list(collection.entries)
    places = [place for place in range(start, len(entries)) if not entries[place].is_gone]
    for facet in wanted:
        places = [place for place in places if facet in entries[place].facets]

    def urgency(place: int) -> tuple[bool, int, float]:
        entry = entries[place]
        return entry.verdict is not None, _RANKS[entry.decision], -(entry.learned.p_private or 0)

    return {"places": sorted(places, key=urgency), "end": len(entries), "revision": revision}


def _why(entry: Entry) -> str:
    if entry.is_gone:
        return "It has changed or left the folder"
    reasons = entry.reasons() or ["nothing private was seen"]
    text = "; ".join([*reasons, *entry.prior.doubts])
    return text[0].upper() + text[1:] if entry.verdict is None else f"The model said: {text}"


def cards(collection: Collection, places: Sequence[int], run: str) -> list[View]:
    """What the cards of those places show."""
    found = []
    for place, alike in zip(places, collection.sketches.counts(places), strict=True):
        entry = collection.entries[place]
        heading = _HEADINGS[entry.decision]
        if entry.verdict is not None:
            heading += ", you said"
        is_shown = bool(entry.look.digest) and not entry.is_gone
        exposes = ", ".join(EXPOSED[kind] for kind in entry.prior.exposes)
        card = {
            "place": place,
            "name": entry.look.photo.id,
            "url": f"photo/{place}?project={collection.identity}&run={run}" if is_shown else None,
            "decision": "unknown" if entry.is_gone else entry.decision,
            "heading": "Gone" if entry.is_gone else heading,
            "why": _why(entry),
            "exposes": f"Exposes {exposes}" if exposes else "",
            "verdict": entry.verdict,
            "markable": is_shown,
            "alike": alike,
        }
        found.append(card)
    return found


def question(collection: Collection, skipped: Set[int]) -> int | None:
    """The place of the photo whose verdict would teach most."""
    entries = collection.entries
    places = [x for x in collection.present() if entries[x].verdict is None and x not in skipped]
    if len(places) > _CANDIDATES:
        drawn = np.random.default_rng(collection.answer_count).permutation(places)
        places = drawn[:_CANDIDATES].tolist()
    best = collection.owner.most_useful([entries[place].look for place in places], 1)
    return places[best[0]] if best else None


def _by_cause(causes: dict[str, str]) -> list[View]:
    groups: dict[str, list[str]] = {}
    for name, cause in causes.items():
        groups.setdefault(cause[:1].upper() + cause[1:], []).append(name)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    return [{"cause": cause, "names": names} for cause, names in largest_first]


def unjudged(review: Review) -> View:
    """Every file that was not judged, by cause."""
    entries = [review.collection.entries[place] for place in review.collection.present()]
    unseen = {x.look.photo.id: "; ".join(x.reasons()) for x in entries if x.decision == "unknown"}
    doubts = dict.fromkeys(review.doubts, "passed over in a table or a sidecar")
    return {"groups": _by_cause(unseen | review.skipped | doubts)}


def shared(review: Review) -> View:
    """What became of the last share."""
    summary = review.summary
    if summary is None:
        error = review.sharing.error or "nothing has been copied yet"
        return {"error": error, "warnings": [paths.as_text(x) for x in review.share_warnings]}
    # Each photo's own reasons are on its card and in the listing.
    causes = {name: why.partition(": ")[0] for name, why in summary.left_out.items()}
    return {
        "output": paths.as_text(review.output),
        "copied": summary.copied,
        "already_there": summary.already_there,
        "left_out": _by_cause(causes),
        "no_longer_public": [paths.as_text(path) for path in summary.no_longer_public],
        "listing": paths.as_text(summary.listing),
    }
