"""What the page is told, as JSON."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence, Set

import numpy as np

from tagkd.core.errors import require
from tagkd.media import paths
from tagkd.media.issues import Severity
from tagkd.scan.findings import phrase_of
from tagkd.share import covering
from tagkd.web.review.cards import EXPOSED, Card, Facet
from tagkd.web.review.collection import Collection
from tagkd.web.review.jobs import Review
from tagkd.web.routes import View

_HEADINGS = {
    "review": "Needs a decision",
    "private": "Private",
    "unknown": "Not judged",
    "public": "Fine",
}
_SHOWN = (*_HEADINGS, "mine", "changed", "proposed", "allowed", "covered", "coverable")
_RANKS = {decision: rank for rank, decision in enumerate(_HEADINGS)}
_MOST_REASONS = 200  # In the filter. Tags can make thousands.
_CANDIDATES = 2000  # A question is chosen among this many photos, so that it comes quickly.


def state(review: Review) -> View:
    """All that is not about one photo."""
    collection = review.collection
    # Whether work goes on is read before its results, so "done" never comes with old counts.
    scan = {"running": review.scanning.is_running, "error": review.scanning.error}
    is_sharing = review.sharing.is_running
    is_learning = not review.is_up_to_date
    revision = collection.revision
    counts = collection.counts()

    def choices(name: str) -> list[tuple[str, int]]:
        found = [(facet.value, count) for facet, count in counts.items() if facet.filter == name]
        return sorted(found, key=lambda choice: (-choice[1], choice[0]))[:_MOST_REASONS]

    shown = {kind: counts.get(Facet("show", kind), 0) for kind in _SHOWN}
    return {
        "project": collection.identity,
        "revision": revision,
        **collection.history(),
        "cards": len(collection.cards),
        "scan": scan | dataclasses.asdict(review.progress),
        "learning": is_learning,
        "learning_error": review.learning.error,
        "answers": len(collection.judge.verdicts),
        "counts": shown | {"new": counts.get(Facet("age", "new"), 0)},
        "reasons": choices("reason"),
        "exposes": choices("exposes"),
        "rules": _rules(review, counts),
        "also": review.scanner.preferences.also,
        "unjudged": shown["unknown"] + len(review.skipped) + len(review.doubts),
        "stale": len(review.stale),
        "sharing": {
            "running": is_sharing,
            "finished": review.sharing.finished,
            "output": paths.as_text(review.output),
        },
    }


def _rules(review: Review, counts: dict[Facet, int]) -> list[View]:
    collection = review.collection
    return [
        {
            "kind": name,
            "about": kind.about,
            "allowed": name in collection.judge.allowed_kinds,
            "implied": name in collection.judge.allowed_kinds and name not in collection.rules,
            "photos": counts.get(Facet("kind", name), 0),
        }
        for name, kind in review.scanner.models.kinds.items()
        if kind.can_be_allowed
    ]


def order(collection: Collection, wanted: Iterable[Facet], start: int) -> View:
    """The ids from `start` on that pass the filters. Those that need a decision come first."""
    revision = collection.revision
    cards = list(collection.cards)
    ids = [index for index in range(start, len(cards)) if not cards[index].is_gone]
    for facet in wanted:
        ids = [index for index in ids if facet in cards[index].facets]

    def urgency(index: int) -> tuple[bool, int, float]:
        decision = cards[index].decision
        return decision.is_verdict, _RANKS[decision.outcome], -(decision.p_private or 0)

    return {"ids": sorted(ids, key=urgency), "end": len(cards), "revision": revision}


def proposals(collection: Collection, count: int) -> list[int]:
    """The flagged photos that their owner would most likely call fine."""
    cards = collection.cards
    ids = [index for index in collection.present() if cards[index].is_proposed]
    return sorted(ids, key=lambda index: cards[index].opinion.proposal or 0)[:count]


def coverable(collection: Collection, skipped: Set[int], count: int) -> list[int]:
    """The next photos that boxes might make fine."""
    ids = (x for x in collection.present() if x not in skipped and collection.cards[x].awaits_boxes)
    return list(itertools.islice(ids, count))


def boxes(review: Review, index: int) -> View:
    """The boxes that a photo's owner has confirmed, or else those that are found. It is slow."""
    card = review.collection.cards[index]
    if card.confirmed:
        return {"regions": card.confirmed_boxes(), "doubts": []}
    require(card.can_be_covered, "that file cannot be copied")
    [[(analysis, _)]] = filter(None, review.box_finder.judged([card.analysis.photo]))
    digests = {x.identity and x.identity.file for x in (analysis, card.analysis)}
    require(len(digests) == 1, "it has changed since it was scanned; press “Scan again”")
    found = covering.to_cover(analysis)
    return {"regions": [x.region for x in found], "doubts": covering.doubts(analysis, found)}


def _why(card: Card) -> str:
    if card.is_gone:
        return "It has changed or left the folder"
    reasons = card.reasons()
    if not reasons and card.decision.allowed:
        allowed = dict.fromkeys(map(phrase_of, card.decision.allowed))
        reasons = [f"your rules allow {', '.join(allowed)}"]
    doubts = [x.message for x in card.analysis.issues if x.severity == Severity.EXTRA]
    text = "; ".join([*(reasons or ["nothing private was seen"]), *doubts])
    return f"The scan said: {text}" if card.decision.is_verdict else text[0].upper() + text[1:]


def cards(collection: Collection, ids: Sequence[int], run: str) -> list[View]:
    """What those cards show."""
    found = []
    for index, similar in zip(ids, collection.similar.counts(ids), strict=True):
        card = collection.cards[index]
        decision = card.decision
        heading = "Fine if covered" if card.confirmed else _HEADINGS[decision.outcome]
        heading += ", you said" if decision.is_verdict else ""
        is_shown = card.analysis.identity is not None and not card.is_gone
        exposes = ", ".join(EXPOSED[kind] for kind in card.analysis.photo.exposes)
        boxes = [{"region": x.region, "name": phrase_of(x)} for x in decision.reasons if x.region]
        view = {
            "id": index,
            "name": card.analysis.photo.id,
            "url": f"photo/{index}?project={collection.identity}&run={run}" if is_shown else None,
            "size": card.analysis.size,
            "decision": "unknown" if card.is_gone else decision.outcome,
            "heading": "Gone" if card.is_gone else heading,
            "why": _why(card),
            "exposes": f"Exposes {exposes}" if exposes else "",
            "boxes": boxes,
            "covered": card.confirmed_boxes(),
            "coverable": card.can_be_covered,
            "verdict": decision.outcome == "private" if decision.is_verdict else None,
            "similar": similar,
        }
        found.append(view)
    return found


def question(collection: Collection, skipped: Set[int]) -> int | None:
    """The id of the photo whose verdict would teach most."""
    cards = collection.cards
    drawn = np.random.default_rng(len(collection.judge.verdicts)).permutation(len(cards))
    ids = []
    for index in map(int, drawn):
        if not (cards[index].is_gone or cards[index].decision.is_verdict or index in skipped):
            ids.append(index)
            if len(ids) == _CANDIDATES:
                break
    best = collection.judge.most_useful([cards[index].analysis for index in ids], 1)
    return ids[best[0]] if best else None


def _by_cause(causes: dict[str, str]) -> list[View]:
    groups: dict[str, list[str]] = {}
    for name, cause in causes.items():
        groups.setdefault(cause[:1].upper() + cause[1:], []).append(name)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    return [{"cause": cause, "names": names} for cause, names in largest_first]


def unjudged(review: Review) -> View:
    """Every file that was not judged, by cause."""
    cards = [review.collection.cards[index] for index in review.collection.present()]
    unseen = [card for card in cards if card.decision.outcome == "unknown"]
    causes = {card.analysis.photo.id: "; ".join(card.reasons()) for card in unseen}
    doubts = dict.fromkeys(review.doubts, "passed over in a table or a sidecar")
    return {"groups": _by_cause(causes | review.skipped | doubts)}


def stale(review: Review) -> View:
    """The files in shared folders that are not fine to share."""
    files = review.stale
    return {
        "groups": _by_cause({paths.as_text(x.path): x.why.partition(": ")[0] for x in files}),
        "removable": sum(file.can_be_removed for file in files),
    }


def shared(review: Review) -> View:
    """What became of the last share."""
    summary = review.summary
    if summary is None:
        return {"error": review.sharing.error or "nothing has been copied yet"}
    # Each photo's own reasons are on its card and in the listing.
    causes = {name: why.partition(": ")[0] for name, why in summary.left_out.items()}
    return {
        "output": paths.as_text(review.output),
        "copied": summary.copied,
        "already_there": summary.already_there,
        "left_out": _by_cause(causes),
        "listing": paths.as_text(summary.listing),
    }
