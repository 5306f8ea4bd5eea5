"""The routes of the labelling page."""

import io
import threading
from collections.abc import Callable

import flask

from tagkd.core.errors import require
from tagkd.labeling import discovery, exchange, guards, views, web
from tagkd.labeling.project import Project


def _concept_count(count: int) -> int:
    require(2 <= count <= discovery.MAX_COUNT, f"ask for 2 to {discovery.MAX_COUNT} concepts")
    return count


def _answer(project: Project) -> views.View:
    photo = web.field("photo", int)
    replaces = web.field("replaces", int, type(None))
    project.answer(photo, web.field("answer", int), replaces)
    return {"undo": project.store.last_action_of(photo)}  # Not what another tab has done since.


def _name_concepts(project: Project) -> None:
    names = web.field("names", list)
    require(all(isinstance(name, str) for name in names), "names must be text")
    project.name_concepts(_concept_count(web.field("count", int)), names)


def _import(project: Project) -> views.View:
    request = flask.request
    if request.mimetype != "application/octet-stream":
        flask.abort(415, "send the file as application/octet-stream")
    name = request.args.get("name", "the file")
    return {"note": exchange.import_labels(project, io.BytesIO(request.get_data()), name)}


def _save(project: Project) -> views.View:
    return {"note": f"saved; use it with: tagkd predict --model={exchange.save(project)} PHOTOS"}


# What `POST /api/<name>` does. The answer is the state, with whatever this returns.
CHANGES: dict[str, Callable[[Project], views.View | None]] = {
    "answer": _answer,
    "undo": lambda project: {"note": project.undo(web.field("action", int))},
    "add_class": lambda project: project.add_class(web.field("name", str)),
    "rename_class": lambda project: project.rename_class(
        web.field("id", int), web.field("name", str)
    ),
    "remove_class": lambda project: project.remove_class(web.field("id", int)),
    "name_concepts": _name_concepts,
    "import": _import,
    "save": _save,
}


def create_app(project: Project, access: guards.Access | None = None) -> flask.Flask:
    """The WSGI application. Requests take turns at the project; photos are served meanwhile."""
    app = web.guarded_app("label.html", project.identity, access)
    turn = threading.Lock()

    def place_of(number: int) -> int:
        if number not in project.places:
            flask.abort(404, "there is no such photo")
        return project.places[number]

    @app.get("/photo/<int:number>")
    def photo(number: int) -> flask.Response:
        return web.thumbnail(project.library.photos[place_of(number)].path)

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
