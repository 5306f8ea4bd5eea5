"""The routes of the labelling page."""

import io
import threading
from collections.abc import Callable
from typing import Any

import flask
import werkzeug.exceptions

from tagkd.core.errors import UserError, require
from tagkd.data.library import images
from tagkd.labeling import discovery, exchange, guards, views
from tagkd.labeling.project import ConflictError, Project
from tagkd.labeling.store import StorageError

MAX_UPLOAD = 64 << 20
_SIDES = {"small": 240, "large": 1000}


def _field(name: str, *kinds: type) -> Any:
    """A value of the request's JSON object. A form on another site cannot send JSON."""
    body = flask.request.get_json()
    value = body.get(name) if isinstance(body, dict) else None
    fits = type(value) in kinds and not (isinstance(value, int) and abs(value) >= 2**53)
    require(fits, f"the request needs a valid {name!r}")
    return value


def _concept_count(count: int) -> int:
    require(2 <= count <= discovery.MAX_COUNT, f"ask for 2 to {discovery.MAX_COUNT} concepts")
    return count


def _answer(project: Project) -> views.View:
    photo = _field("photo", int)
    replaces = _field("replaces", int, type(None))
    project.answer(photo, _field("answer", int), replaces)
    return {"undo": project.store.last_action(photo)}  # Not what another tab has done since.


def _name_concepts(project: Project) -> None:
    names = _field("names", list)
    require(all(isinstance(name, str) for name in names), "names must be text")
    project.name_concepts(_concept_count(_field("count", int)), names)


def _import(project: Project) -> views.View:
    request = flask.request
    if request.mimetype != "application/octet-stream":
        flask.abort(415, "send the file as application/octet-stream")
    name = request.args.get("name", "the file")
    return {"note": exchange.import_labels(project, io.BytesIO(request.get_data()), name)}


def _save(project: Project) -> views.View:
    flask.request.get_json()  # Refuses a form of another site, as `_field` does.
    return {"note": f"saved; use it with: tagkd predict --model={exchange.save(project)} PHOTOS"}


# What `POST /api/<name>` does. The answer is the state, with whatever this returns.
CHANGES: dict[str, Callable[[Project], views.View | None]] = {
    "answer": _answer,
    "undo": lambda project: {"note": project.undo(_field("action", int))},
    "add_class": lambda project: project.add_class(_field("name", str)),
    "rename_class": lambda project: project.rename_class(_field("id", int), _field("name", str)),
    "remove_class": lambda project: project.remove_class(_field("id", int)),
    "name_concepts": _name_concepts,
    "import": _import,
    "save": _save,
}


def _failure(error: Exception) -> tuple[views.View, int]:
    if isinstance(error, werkzeug.exceptions.HTTPException):
        return {"error": error.description}, error.code or 500
    if isinstance(error, StorageError | OSError):
        return {"error": f"not saved: {error}. Is the disk full?"}, 507
    if isinstance(error, ConflictError):
        return {"error": str(error)}, 409
    return {"error": str(error)}, 400


def create_app(project: Project, access: guards.Access | None = None) -> flask.Flask:
    """The WSGI application. Requests take turns at the project; photos are served meanwhile."""
    app = flask.Flask(__name__)
    turn = threading.Lock()
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD
    app.before_request((access or guards.Access()).check)
    app.after_request(guards.add_headers)
    for kind in (werkzeug.exceptions.HTTPException, UserError, OSError):
        app.register_error_handler(kind, _failure)

    def place_of(number: int) -> int:
        if number not in project.places:
            flask.abort(404, "there is no such photo")
        return project.places[number]

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/photo/<int:number>")
    def photo(number: int) -> flask.Response:
        side = _SIDES.get(flask.request.args.get("size", "large"))
        own = project.library.photos[place_of(number)]
        if not own.path or not side:
            flask.abort(404, "there is no such picture")
        try:
            content = images.thumbnail(own.path, side, own.orientation)
        except images.BadImageError as error:
            flask.abort(404, f"the photo can no longer be read: {error}")
        headers = {"Cache-Control": "private, max-age=3600"}
        return flask.Response(content, mimetype="image/jpeg", headers=headers)

    @app.get("/api/state")
    def state() -> views.View:
        with turn:
            return views.state(project)

    @app.get("/api/photo/<int:number>")
    def facts(number: int) -> views.View:
        place_of(number)
        with turn:
            return views.photo(project, number)

    @app.get("/api/grid/<int:number>")
    def grid(number: int) -> views.View:
        with turn:
            return views.grid(project, number, max(0, flask.request.args.get("start", 0, int)))

    @app.get("/api/concepts")
    def concepts() -> views.View:
        count = flask.request.args.get("count", project.discovery.default_count, int)
        with turn:
            return views.concepts(project, _concept_count(count))

    @app.post(f"/api/<any({', '.join(map(repr, CHANGES))}):name>")
    def change(name: str) -> views.View:
        # A tab may outlive its server, and the next project may take the same port.
        if flask.request.headers.get("X-Project", project.identity) != project.identity:
            flask.abort(412, "not saved: this tab belongs to another project; reload it")
        with turn:
            more = CHANGES[name](project)
            return views.state(project) | (more or {})

    @app.get(f"/export/<any({', '.join(map(repr, exchange.EXPORTS))}):name>")
    def export(name: str) -> flask.Response:
        with turn:
            text = exchange.export(project, name)
        headers = {"Content-Disposition": f"attachment; filename={name}"}
        return flask.Response(text, mimetype="text/csv", headers=headers)

    return app
