"""The routes of the review page."""

import secrets
from collections.abc import Sequence
from typing import Any

import flask

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.web import guards, routes
from tagkd.web.review import views
from tagkd.web.review.entries import Facet
from tagkd.web.review.jobs import Review
from tagkd.web.routes import View

_FILTERS = ("show", "reason", "exposes", "age")
_MOST_CARDS = 1000


def create_app(review: Review, access: guards.Access | None = None) -> flask.Flask:
    """The WSGI application. No request waits for the scan, or for what a verdict teaches."""
    collection = review.collection
    app = routes.guarded_app("tagkd.web.review", collection.identity, access or guards.Access())
    run = secrets.token_hex(8)  # After a restart, the same places are other photos.

    def require_this_run() -> None:
        if flask.request.args.get("run") != run:
            flask.abort(409, "nothing was done: tagkd was started again; reload the page")

    def checked(places: Sequence[Any]) -> list[int]:
        require_this_run()
        count = len(collection.entries)
        require(all(type(x) is int and 0 <= x < count for x in places), "there is no such photo")
        return list(dict.fromkeys(places))

    def confirmed(note: str) -> View:
        revision = collection.revision
        undo = collection.last_action(routes.tab())
        return {"note": note, "revision": revision, "undo": undo, "learning": True}

    @app.get("/photo/<int:place>")
    def photo(place: int) -> flask.Response:
        checked([place])
        entry = collection.entries[place]
        look = entry.look
        orientation = 0 if look.twin else look.photo.orientation
        response = routes.thumbnail(entry.path if look.digest else None, orientation)
        if entry.has_other_content():  # Only now, in case it changed while it was read.
            flask.abort(404, "it has changed since it was scanned; press “Scan again”")
        return response

    @app.get("/api/state")
    def state() -> View:
        return views.state(review, routes.tab()) | {"run": run}

    @app.get("/api/order")
    def order() -> View:
        require_this_run()
        query = flask.request.args
        wanted = [Facet(name, query[name]) for name in _FILTERS if query.get(name)]
        found = views.order(collection, wanted, max(0, query.get("start", 0, int)))
        collection.note_listed(found["end"])
        return found

    @app.get("/api/cards")
    def cards() -> View:
        words = flask.request.args.get("places", "").split(",")
        require(len(words) <= _MOST_CARDS, f"ask for at most {_MOST_CARDS:,} cards")
        places = checked([int(x) if x.isdecimal() and len(x) < 16 else x for x in words])
        revision = collection.revision
        return {"revision": revision, "photos": views.cards(collection, places, run)}

    @app.get("/api/alike/<int:place>")
    def alike(place: int) -> View:
        [others] = collection.sketches.alike(checked([place]))
        return {"places": [place, *others]}

    @app.post("/api/question")
    def question() -> View:
        place = views.question(collection, set(checked(routes.field("skipped", list))))
        return {"photo": None if place is None else views.cards(collection, [place], run)[0]}

    @app.post("/api/mark")
    def mark() -> View:
        places = checked(routes.field("places", list))
        is_private = routes.field("private", bool)
        with review.between_shares():
            looks = collection.mark(places, is_private, routes.tab())
        what = looks[0].photo.id if len(looks) == 1 else f"{len(looks):,} photos"
        note = f"saved as {'private' if is_private else 'fine'}: {what}"
        if unseen := len(places) - len(looks):
            note += f", but not the {unseen:,} that could not be seen"
        return confirmed(note)

    @app.post("/api/undo")
    def undo() -> View:
        require_this_run()
        with review.between_shares():
            about, place = collection.undo(routes.field("action", int))
        note = f"took back {about}" if about else "that was taken back already"
        return confirmed(note) | {"place": place}

    @app.get("/api/unjudged")
    def unjudged() -> View:
        return views.unjudged(review)

    @app.post("/api/scan")
    def scan() -> View:
        review.start_scan()
        return {}

    @app.post("/api/share")
    def share() -> View:
        require_this_run()
        typed = routes.field("output", str).strip()
        require(typed.isprintable(), "the folder's name has a character that cannot be shown")
        output = files.local(typed)
        require(output.is_absolute(), "give the folder's whole path, such as ~/to-share")
        review.start_share(output, routes.field("keep_date", bool))
        return {}

    @app.get("/api/shared")
    def shared() -> View:
        return views.shared(review)

    return app
