"""Opens a project's folder, and serves its page or writes its exports."""

import contextlib
import logging
import os
import pathlib
import secrets
import signal
import socket
from collections.abc import Iterator
from typing import Any

import threadpoolctl
import waitress

from tagkd.core import files, runs
from tagkd.core.console import log
from tagkd.core.errors import UserError, require
from tagkd.data import streams
from tagkd.data.library.walk import LABEL_STORE
from tagkd.labeling import app, exchange, guards
from tagkd.labeling.library import load_library
from tagkd.labeling.project import Project, clean_name
from tagkd.labeling.settings import Settings
from tagkd.labeling.store import Store

_SHORTEST_TOKEN = 16


@contextlib.contextmanager
def open_project(settings: Settings) -> Iterator[Project]:
    """Creates or resumes the project in `settings.workdir`, and keeps other jobs out of it."""
    require(files.is_local(settings.workdir), "--workdir must be a local folder, for SQLite")
    folder = files.absolute(settings.workdir)
    classes = [clean_name(name) for name in settings.classes]
    runs.require_unused(folder, unless=LABEL_STORE)
    with contextlib.ExitStack() as stack:
        path = settings.import_labels
        labels = stack.enter_context(streams.open_seekable(path)) if path else None

        def open_store() -> Store:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(runs.lock(folder))
            store = Store(pathlib.Path(folder / LABEL_STORE))
            stack.callback(store.close)
            return store

        # A store is checked before the slow work, and is created only once the photos are read.
        store = open_store() if (folder / LABEL_STORE).exists() else None
        networks = (settings.backbone, settings.image_size, settings.encoder)
        library = load_library(settings.data, settings, *networks)
        project = Project(library, store or open_store(), classes)
        if labels:
            log.info("%s", exchange.import_labels(project, labels, streams.display_name(path)))
        yield project


def export(settings: Settings) -> None:
    """Writes the classifier and the CSV files, without a page."""
    with open_project(settings) as project:
        log.info("the classifier is %s, and the tables are beside it", exchange.save(project))


def access_for(settings: Settings) -> guards.Access:
    """A token is needed unless only this machine can reach the page, by its own name."""
    token = os.environ.get("TAGKD_TOKEN", "")
    strong = len(token) >= _SHORTEST_TOKEN and token.isascii() and token.replace("-", "").isalnum()
    require(not token or strong, f"$TAGKD_TOKEN needs {_SHORTEST_TOKEN} or more letters and digits")
    if not token and (settings.allow_hosts or not guards.is_loopback(settings.host)):
        token = secrets.token_hex(16)
    names = (settings.host, socket.gethostname(), *settings.allow_hosts)
    return guards.Access(token, tuple(name.lower() for name in names))


def _listen(host: str, port: int) -> socket.socket:
    require(0 <= port < 2**16, f"--port must be from 0 to 65535, not {port}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(f"cannot listen on {host}, port {port} ({cause}); see --port") from error


def create_server(project: Project, access: guards.Access, listener: socket.socket) -> Any:
    """A server that is ready to `run`. It changes settings of the whole process."""
    # After each small product, BLAS's idle threads spin on the cores that XLA needs next.
    threadpoolctl.threadpool_limits(1, "blas")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A grid asks for many photos.
    application = app.create_app(project, access)
    return waitress.create_server(
        application, sockets=[listener], max_request_body_size=app.MAX_UPLOAD
    )


def serve(settings: Settings) -> None:
    """Serves the page until Ctrl-C or SIGTERM. Its address goes to standard output."""
    access = access_for(settings)
    with _listen(settings.host, settings.port) as listener, open_project(settings) as project:
        if not project.classes:
            log.info("looking for concepts")
            project.discovery.concepts(project.discovery.default_count)
        server = create_server(project, access, listener)
        host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.host
        address = f"[{host}]" if ":" in host else host
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        log.info("open this address in a browser; Ctrl-C stops the page")
        query = f"?token={access.token}" if access.token else ""
        print(f"http://{address}:{listener.getsockname()[1]}/{query}", flush=True)
        server.run()
        log.info("stopped; your labels are in %s", project.store.path)
