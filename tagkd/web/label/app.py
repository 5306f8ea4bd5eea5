"""The routes of the labelling page."""

import io
import threading
from collections.abc import Callable

import flask

from tagkd.active.project import discovery, exchange, importing
from tagkd.active.project.decisions import CLEARED, SKIP
from tagkd.active.project.project import Project
from tagkd.core.errors import require
from tagkd.web import guards, routes
from tagkd.web.label import views
from tagkd.web.routes import View, field


def _concept_count(count: int) -> int:
    require(2 <= count <= discovery.MAX_COUNT, f"ask for 2 to {discovery.MAX_COUNT} concepts")
    return count


def _answer(project: Project) -> str:
    photo, answer = field("photo", int), field("answer", int)
    require(answer != CLEARED, f"there is no class {answer}")
    project.answer(photo, answer, field("replaces", int, type(None)))
    name = project.library.photos[project.indices[photo]].id
    if answer == SKIP:
        return f"skipped {name}"
    return f"saved as “{project.decisions.name_of(answer)}”: {name}"


def _clear_label(project: Project) -> str:
    photo = field("photo", int)
    project.answer(photo, CLEARED, field("replaces", int, type(None)))
    return f"cleared the label of {project.library.photos[project.indices[photo]].id}"


def _name_concepts(project: Project) -> str:
    names = field("names", list)
    require(all(isinstance(name, str) for name in names), "names must be text")
    return project.name_concepts(_concept_count(field("count", int)), names)


def _import(project: Project) -> str:
    request = flask.request
    if request.mimetype != "application/octet-stream":
        flask.abort(415, "send the file as application/octet-stream")
    name = request.args.get("name", "the file")
    return importing.import_labels(project, io.BytesIO(request.get_data()), name)


# What `POST /api/<name>` does. The answer is the state, with what this returns as its note.
CHANGES: dict[str, Callable[[Project], str]] = {
    "answer": _answer,
    "clear_label": _clear_label,
    "undo": lambda project: project.undo(field("action", int, type(None))),
    "redo": lambda project: project.redo(field("action", int, type(None))),
    "add_class": lambda project: project.add_class(field("name", str)),
    "rename_class": lambda project: project.rename_class(field("id", int), field("name", str)),
    "merge_classes": lambda project: project.merge_classes(field("id", int), field("into", int)),
    "remove_class": lambda project: project.remove_class(field("id", int)),
    "name_concepts": _name_concepts,
    "import": _import,
    "save": exchange.save,
}


def create_app(project: Project, access: guards.Access) -> flask.Flask:
    """The WSGI application. Requests take turns at the project; photos are served meanwhile."""
    app = routes.guarded_app("tagkd.web.label", project.identity, access)
    turn = threading.Lock()

    def index_of(number: int) -> int:
        if number not in project.indices:
            flask.abort(404, "there is no such photo")
        return project.indices[number]

    @app.get("/photo/<int:number>")
    def photo(number: int) -> flask.Response:
        return routes.thumbnail(project.library.photos[index_of(number)].path)

    @app.get("/api/state")
    def state() -> View:
        if flask.request.args.get("wait") != "no":
            project.refitter.wait()
        with turn:
            project.advance()
            return views.state(project)

    @app.get("/api/photo/<int:number>")
    def facts(number: int) -> View:
        index_of(number)
        with turn:
            return views.photo(project, number)

    @app.get("/api/grid/<int:number>")
    def grid(number: int) -> View:
        project.refitter.wait()
        with turn:
            return views.grid(project, number, max(0, flask.request.args.get("start", 0, int)))

    @app.get("/api/grid/mistakes")
    def mistakes() -> View:
        with turn:
            return views.mistakes(project, max(0, flask.request.args.get("start", 0, int)))

    @app.post("/api/guesses")
    def guesses() -> View:
        photos = field("photos", list)
        require(all(isinstance(x, int) for x in photos), "photos must be numbers")
        project.refitter.wait()
        with turn:
            return views.guesses(project, photos)

    @app.get("/api/concepts")
    def concepts() -> View:
        count = flask.request.args.get("count", project.discovery.default_count, int)
        with turn:
            return views.concepts(project, _concept_count(count))

    @app.post(f"/api/<any({', '.join(map(repr, CHANGES))}):name>")
    def change(name: str) -> View:
        with turn, routes.collected_warnings() as warnings:
            note = CHANGES[name](project)
            result = views.state(project)
            result["note"] = note
        result["warnings"] += warnings
        return result

    @app.get(f"/export/<any({', '.join(map(repr, exchange.DOWNLOADS))}):name>")
    def export(name: str) -> flask.Response:
        with turn:
            content = exchange.export(project, name)
        headers = {"Content-Disposition": f"attachment; filename={name}"}
        kind = "text/csv" if name in exchange.CSV_FILES else "application/octet-stream"
        return flask.Response(content, mimetype=kind, headers=headers)

    return app
