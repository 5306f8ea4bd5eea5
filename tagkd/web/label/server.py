"""Opens a project's folder, and serves its page or writes its exports."""

import contextlib
import os
import pathlib
from collections.abc import Iterator

import flask

from tagkd.active.project import exchange, importing
from tagkd.active.project.decisions import clean_name
from tagkd.active.project.library import Library, library_with_features, load_library
from tagkd.active.project.project import Project
from tagkd.active.project.settings import NEW_BACKBONE, LabelSettings
from tagkd.active.project.store import LabelStore
from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data import streams
from tagkd.media.walk import LABEL_STORE
from tagkd.runs.folder import lock, require_unused
from tagkd.web import guards, serving
from tagkd.web.address import Address
from tagkd.web.label import app

_BACKBONE_OF_FORMAT_1 = "facebook/dinov2-small"  # The default then, which it did not record.


def backbone_for(settings: LabelSettings, store: LabelStore | None) -> tuple[str, int]:
    """The image network and its size: as the flags say, or else as the project has had them."""
    if settings.backbone:
        return settings.backbone, settings.image_size
    if store is None or store.fact("root") is None:
        return NEW_BACKBONE, settings.image_size
    backbone = store.fact("backbone") or _BACKBONE_OF_FORMAT_1
    return backbone, settings.image_size or store.fact("image_size") or 0


def _library(settings: LabelSettings, store: LabelStore | None) -> Library:
    """The photos, with features from where the flags say, or else from where they last came."""
    feature_file = settings.features
    if store and not feature_file and not settings.backbone:
        feature_file = os.fsdecode(store.fact("feature_file") or "")
    if not feature_file:
        backbone, image_size = backbone_for(settings, store)
        return load_library(settings.data, settings, backbone, image_size, settings.encoder)
    require(
        not settings.backbone and not settings.image_size,
        f"--backbone and --image_size are for a network, and the features are in {feature_file}",
    )
    require(
        os.path.isfile(files.local(feature_file)),
        f"no such file of features: {feature_file}; name one with --features, or use --backbone",
    )
    return library_with_features(settings.data, settings, feature_file, settings.encoder)


@contextlib.contextmanager
def open_project(settings: LabelSettings) -> Iterator[Project]:
    """Creates or resumes the project in `settings.workdir`, and keeps other jobs out of it."""
    require(files.is_local(settings.workdir), "--workdir must be a local folder, for SQLite")
    folder = files.absolute(settings.workdir)
    classes = [clean_name(name) for name in settings.classes]
    require_unused(folder, unless=LABEL_STORE)
    with contextlib.ExitStack() as stack:
        path = settings.import_labels
        labels = stack.enter_context(streams.open_seekable(path)) if path else None

        def open_store() -> LabelStore:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock(folder))
            store = LabelStore(pathlib.Path(folder / LABEL_STORE))
            stack.callback(store.close)
            return store

        # A store is checked before the slow work, and is created only once the photos are read.
        store = open_store() if (folder / LABEL_STORE).exists() else None
        project = Project(_library(settings, store), store or open_store(), classes)
        stack.callback(project.close)
        if labels:
            name = streams.display_name(path)
            log.info("%s", importing.import_labels(project, labels, name, only_once=True))
        yield project


def export(settings: LabelSettings) -> None:
    """Writes the classifier and the tables, without a page."""
    with open_project(settings) as project:
        log.info("%s", exchange.save(project))


def serve(settings: LabelSettings, address: Address) -> None:
    """Serves the page until Ctrl-C or SIGTERM. Its address goes to standard output."""

    @contextlib.contextmanager
    def open_app(access: guards.Access) -> Iterator[flask.Flask]:
        with open_project(settings) as project:
            if not project.decisions.classes:
                log.info("looking for concepts")
                project.discovery.concepts(project.discovery.default_count)
                project.refitter.warm_up()  # While the person names the groups.
            yield app.create_app(project, access)
            log.info("stopped; your labels are in %s", project.store.path)

    serving.serve(address, open_app)
