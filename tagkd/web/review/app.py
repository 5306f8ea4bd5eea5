"""The routes of the review page."""

import secrets
from collections.abc import Sequence
from typing import Any

import flask

from tagkd.core import files
from tagkd.core.database import ConflictError
from tagkd.core.errors import require
from tagkd.web import guards, routes
from tagkd.web.review import views
from tagkd.web.review.cards import Card, Facet
from tagkd.web.review.collection import name_of
from tagkd.web.review.jobs import Review
from tagkd.web.routes import View, field

_FILTERS = ("show", "reason", "kind", "exposes", "age")
_MOST_CARDS = 1000


def _would_reveal(card: Card) -> bool:
    """Whether "fine" would share what its owner has covered, or has called private elsewhere."""
    return bool(card.confirmed) or card.is_version_of_private or card.is_version_of_covered


def create_app(review: Review, access: guards.Access) -> flask.Flask:
    """The WSGI application. No request waits for the scan, or for what a verdict teaches."""
    collection = review.collection
    app = routes.guarded_app("tagkd.web.review", collection.identity, access)
    run = secrets.token_hex(8)  # After a restart, the same ids are other photos.

    @app.before_request
    def require_this_run() -> None:
        is_about_cards = flask.request.path.startswith(("/api/", "/photo/"))
        is_exempt = flask.request.path == "/api/state"
        if is_about_cards and not is_exempt and flask.request.args.get("run") != run:
            flask.abort(409, "nothing was done: tagkd was started again; reload the page")

    @app.before_request
    def note_request() -> None:
        if flask.request.method == "POST":
            review.note_request()

    def checked(ids: Sequence[Any]) -> list[int]:
        count = len(collection.cards)
        require(all(type(x) is int and 0 <= x < count for x in ids), "there is no such photo")
        return list(dict.fromkeys(ids))

    def require_undecided(ids: Sequence[int]) -> None:
        """A screenful of proposals may be older than a verdict from another tab."""
        if field("proposed", bool, type(None)):
            cards = (collection.cards[index] for index in ids)
            if decided := [x for x in cards if x.decision.is_verdict or x.is_version_of_private]:
                why = "you have decided on it meanwhile, or on a version of it"
                raise ConflictError(f"nothing was saved, because of {name_of(decided)}: {why}")

    def confirmed(note: str) -> View:
        return {"note": note, **views.state(review)}

    @app.get("/photo/<int:index>")
    def photo(index: int) -> flask.Response:
        card = collection.cards[checked([index])[0]]
        analysis = card.analysis
        orientation = 0 if analysis.twin else analysis.photo.orientation
        response = routes.thumbnail(card.path if analysis.identity else None, orientation)
        if card.has_other_content():  # Only now, in case it changed while it was read.
            flask.abort(404, "it has changed since it was scanned; press “Scan again”")
        return response

    @app.get("/api/state")
    def state() -> View:
        return views.state(review) | {"run": run}

    @app.post("/api/visit")
    def visit() -> View:
        collection.begin_visit()
        return {}

    @app.get("/api/order")
    def order() -> View:
        query = flask.request.args
        wanted = [Facet(name, query[name]) for name in _FILTERS if query.get(name)]
        return views.order(collection, wanted, max(0, query.get("start", 0, int)))

    @app.get("/api/cards")
    def cards() -> View:
        words = flask.request.args.get("ids", "").split(",")
        require(len(words) <= _MOST_CARDS, f"ask for at most {_MOST_CARDS:,} cards")
        ids = checked([int(x) if x.isdecimal() and len(x) < 16 else x for x in words])
        revision = collection.revision
        collection.note_shown(ids)
        return {"revision": revision, "photos": views.cards(collection, ids, run)}

    @app.get("/api/similar/<int:index>")
    def similar(index: int) -> View:
        [others] = collection.similar.similar_to(checked([index]))
        return {"ids": [index, *others]}

    @app.get("/api/proposals")
    def proposals() -> View:
        count = min(flask.request.args.get("count", 12, int), _MOST_CARDS)
        return {"photos": views.cards(collection, views.proposals(collection, count), run)}

    @app.post("/api/question")
    def question() -> View:
        index = views.question(collection, set(checked(field("skipped", list))))
        return {"photo": None if index is None else views.cards(collection, [index], run)[0]}

    @app.post("/api/mark")
    def mark() -> View:
        """What is private becomes fine only once `overrule` has been answered.

        A press on one photo that is `in_sight` needs none, unless it is covered or a version.
        """
        ids = checked(field("ids", list))
        is_private = field("private", bool, type(None))
        overrule = field("overrule", bool, type(None))
        chosen = {index: collection.cards[index] for index in ids}
        is_in_sight = field("in_sight", bool, type(None))
        private = {
            index
            for index, card in chosen.items()
            if (card.decision.outcome == "private" and not is_in_sight)
            or (is_private is False and _would_reveal(card))
        }
        if private and not is_private and overrule is None:
            covered = sum(bool(chosen[x].confirmed) for x in private)
            own = sum(chosen[x].decision.is_verdict for x in private) - covered
            counts = {"private": len(private), "by_owner": own, "covered": covered}
            return {"overruled": {"photos": len(ids), **counts}}
        if not is_private and not overrule:
            ids = [index for index in ids if index not in private]
        with review.between_shares():
            require_undecided(ids)
            marked = collection.mark(ids, is_private)
        review.note_verdict()
        what = {True: "saved as private", False: "saved as fine", None: "removed your verdict on"}
        note = f"{what[is_private]}: {name_of(marked)}"
        if unseen := len(ids) - len(marked):
            note += f", but not the {unseen:,} that could not be seen"
        return confirmed(note)

    @app.post("/api/coverable")
    def coverable() -> View:
        count = max(0, min(field("count", int), _MOST_CARDS))
        ids = views.coverable(collection, set(checked(field("skipped", list))), count)
        return {"photos": views.cards(collection, ids, run)}

    @app.get("/api/boxes/<int:index>")
    def boxes(index: int) -> View:
        return views.boxes(review, checked([index])[0])

    @app.post("/api/cover")
    def cover() -> View:
        ids, regions = checked(field("ids", list)), field("regions", list)
        is_whole = len(regions) == len(ids) and all(isinstance(own, list) for own in regions)
        require(is_whole, "each photo needs a list of boxes")
        boxes = {x: list(map(routes.region_of, own)) for x, own in zip(ids, regions, strict=True)}
        with review.between_shares():
            require_undecided(ids)
            covered = collection.cover(boxes)
        review.note_verdict()
        return confirmed(f"saved as fine if covered: {name_of(covered)}")

    @app.post("/api/<any(undo, redo):step>")
    def travel(step: str) -> View:
        with review.between_shares():
            action, ids = getattr(collection, step)(field("action", int))
        done = "took back" if step == "undo" else "restored"
        return confirmed(f"{done} {action.about}") | {"id": ids[0] if ids else None}

    @app.post("/api/rule")
    def rule() -> View:
        kind, is_allowed = field("kind", str), field("allowed", bool)
        with review.between_shares():
            collection.set_rule(kind, is_allowed)
        return confirmed(f"saved: “{kind}” {'flags nothing' if is_allowed else 'flags again'}")

    @app.get("/api/unjudged")
    def unjudged() -> View:
        return views.unjudged(review)

    @app.post("/api/scan")
    def scan() -> View:
        collection.begin_visit()
        review.start_scan()
        return {}

    @app.post("/api/share")
    def share() -> View:
        typed = field("output", str).strip()
        require(typed.isprintable(), "the folder's name has a character that cannot be shown")
        output = files.local(typed)
        require(output.is_absolute(), "give the folder's whole path, such as ~/to-share")
        review.start_share(output, field("keep_date", bool), field("keep_names", bool))
        return {}

    @app.get("/api/shared")
    def shared() -> View:
        return views.shared(review)

    @app.get("/api/stale")
    def stale() -> View:
        return views.stale(review)

    @app.post("/api/remove_stale")
    def remove_stale() -> View:
        return confirmed(f"removed copies that were no longer fine: {review.remove_stale():,}")

    return app
