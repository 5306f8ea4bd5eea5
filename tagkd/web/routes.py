"""What the routes of every page share: the guards, errors as JSON, fields and thumbnails."""

import contextlib
import logging
import mimetypes
import os
import pathlib
import threading
from collections.abc import Iterator
from typing import Any

import flask
import werkzeug.exceptions

from tagkd.core.console import log
from tagkd.core.database import ConflictError, Database, StorageError
from tagkd.core.errors import UserError, require
from tagkd.features import cache
from tagkd.media import images
from tagkd.media.image_files import BadImageError, read_bytes
from tagkd.media.regions import Region
from tagkd.web import guards

View = dict[str, Any]

MAX_UPLOAD = 64 << 20
_CONTENT_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".html": "text/html",
    ".svg": "image/svg+xml",
}
_SIDES = {"small": 400, "large": 1000, "full": 2000}


def _failure(error: Exception) -> tuple[View, int]:
    if isinstance(error, werkzeug.exceptions.HTTPException):
        return {"error": error.description}, error.code or 500
    if isinstance(error, StorageError | OSError):
        return {"error": f"not saved: {error}. Is the disk full?"}, 507
    if isinstance(error, ConflictError):
        return {"error": str(error)}, 409
    return {"error": str(error)}, 400


def guarded_app(package: str, identity: str, access: guards.Access) -> flask.Flask:
    """An application to add routes to. It serves `index.html`, its scripts and the shared ones.

    Args:
        package: The page's package, which has those files in its folder `static`.
        identity: The store's. A request that names another, in the header `X-Project` or as
            `?project=`, is refused: a tab may outlive its server, whose port the next one takes.
        access: Who may use the page.
    """
    # Windows takes these from its registry, where other programs may have made them plain text.
    for suffix, content_type in _CONTENT_TYPES.items():
        mimetypes.add_type(content_type, suffix)
    app = flask.Flask(package)
    shared = flask.Blueprint("shared", __name__, static_folder="static", static_url_path="/shared")
    app.register_blueprint(shared)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD
    app.before_request(access.check)
    app.after_request(guards.add_headers)
    for kind in (werkzeug.exceptions.HTTPException, UserError, OSError):
        app.register_error_handler(kind, _failure)

    @app.before_request
    def check_project() -> None:
        request = flask.request
        if request.headers.get("X-Project", request.args.get("project", identity)) != identity:
            flask.abort(412, "nothing was done: this tab belongs to another project; reload it")

    @app.before_request
    def refuse_forms() -> None:
        # A form on another site can send neither of these.
        allowed = ("application/json", "application/octet-stream")
        if flask.request.method == "POST" and flask.request.mimetype not in allowed:
            flask.abort(415, "send JSON, or a file as application/octet-stream")

    @app.get("/")
    def front() -> flask.Response:
        return app.send_static_file("index.html")

    return app


def field(name: str, *kinds: type) -> Any:
    """A value of the request's JSON object, of one of these types. One that is absent is None."""
    body = flask.request.get_json()
    value = body.get(name) if isinstance(body, dict) else None
    fits = type(value) in kinds and not (isinstance(value, int) and abs(value) >= 2**53)
    require(fits, f"the request needs a valid {name!r}")
    return value


def history(store: Database) -> View:
    """What Undo would take back and Redo would restore, for a page's state."""
    actions = {"undo": store.last_action(), "redo": store.last_undone()}
    return {name: action and action._asdict() for name, action in actions.items()}


@contextlib.contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """The warnings that this thread logs within the block, for a person who sees no terminal."""
    warnings: list[str] = []
    thread = threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return True

    log.addFilter(collect)
    try:
        yield warnings
    finally:
        log.removeFilter(collect)


def thumbnail(path: pathlib.Path | None, orientation: int = 0) -> flask.Response:
    """A photo at the request's `?size=`, without its metadata, or an error that says why not.

    With `?region=left,top,right,bottom`, it is that part of the photo at its own resolution.
    """
    side = _SIDES.get(flask.request.args.get("size", "large"))
    if not path or not side:
        flask.abort(404, "there is no such picture")
    if not path.exists():
        flask.abort(404, "moved or deleted since the folder was read; start tagkd again to find it")
    region = flask.request.args.get("region", type=lambda text: text.split(","))
    try:
        if region:
            content = _detail(path, orientation, region_of(region), side)
        elif side == _SIDES["small"]:
            content = _cached_thumbnail(path, orientation, side)
        else:
            content = images.thumbnail(path, side, orientation)
    except BadImageError as error:
        flask.abort(404, f"the photo can no longer be read: {error}")
    headers = {"Cache-Control": "private, max-age=3600"}
    return flask.Response(content, mimetype="image/jpeg", headers=headers)


def region_of(edges: Any) -> Region:
    """The region that a request gives as four numbers."""
    try:
        region = Region(*map(float, edges)).clipped()
    except (TypeError, ValueError) as error:
        raise UserError("a box needs four numbers") from error
    require(region.area > 0, "a box must lie within the photo")
    return region


def _detail(path: pathlib.Path, orientation: int, region: Region, side: int) -> bytes:
    picture = images.Picture(read_bytes(path), orientation)
    with picture.room_to_decode():
        return images.small_jpeg(picture.rgb().crop(region.pixels(picture.size)), side)


def _cached_thumbnail(path: pathlib.Path, orientation: int, side: int) -> bytes:
    thumbnails = cache.Cache("thumbnails", side, images.VERSION)
    signature = cache.signature(path)
    key = b"%s\0%s %d" % (os.fsencode(path.absolute()), signature, orientation)
    if signature and (content := thumbnails.get([key]).get(key)):
        return content
    content = images.thumbnail(path, side, orientation)
    if signature and cache.signature(path) == signature:
        thumbnails.put({key: content})
    return content
