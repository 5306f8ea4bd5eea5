"""Opens a project's folder, and serves its page or writes its exports."""

import contextlib
import pathlib
from collections.abc import Iterator

import flask

from tagkd.core import files, runs
from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data import streams
from tagkd.data.library.walk import LABEL_STORE
from tagkd.labeling import app, exchange, guards, serving
from tagkd.labeling.library import load_library
from tagkd.labeling.project import Project, clean_name
from tagkd.labeling.settings import Settings
from tagkd.labeling.store import Store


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


def serve(settings: Settings) -> None:
    """Serves the page until Ctrl-C or SIGTERM. Its address goes to standard output."""

    @contextlib.contextmanager
    def open_app(access: guards.Access) -> Iterator[flask.Flask]:
        with open_project(settings) as project:
            if not project.classes:
                log.info("looking for concepts")
                project.discovery.concepts(project.discovery.default_count)
            yield app.create_app(project, access)
            log.info("stopped; your labels are in %s", project.store.path)

    serving.serve(settings, open_app)
