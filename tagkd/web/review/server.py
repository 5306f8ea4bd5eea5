"""Opens an owner's verdicts, and serves the review page while their folder is scanned."""

import contextlib
import dataclasses
from collections.abc import Iterator

import flask

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import require, some
from tagkd.data.options import TableOptions
from tagkd.owner.store import open_store, store_path
from tagkd.runs.folder import lock
from tagkd.scan.scanner import ScannerOptions
from tagkd.web import guards, serving
from tagkd.web.address import Address
from tagkd.web.review import app
from tagkd.web.review.collection import Collection
from tagkd.web.review.jobs import Review


@dataclasses.dataclass(frozen=True)
class Request:
    """What to review, and by which models."""

    photos: str
    workdir: str
    scanner: ScannerOptions = ScannerOptions()
    options: TableOptions = TableOptions()


@contextlib.contextmanager
def open_review(request: Request) -> Iterator[Review]:
    """Starts the scan, and keeps a second page out of the workdir."""
    library = files.local(files.absolute(request.photos))
    require(library.is_dir(), f"no such folder: {request.photos}")
    workdir = store_path(request.workdir).parent
    scanner = dataclasses.replace(request.scanner, full_size=True).open()  # As with any workdir.
    with (
        contextlib.closing(open_store(workdir)) as store,
        lock(files.absolute(workdir)),
    ):
        if dropped := [name for name in store.concepts() if name not in scanner.model.own_concepts]:
            log.warning("no longer looking for %s; give --also again to keep it", some(dropped))
        store.note_concepts(scanner.model.own_concepts)
        collection = Collection(store, scanner.model)
        review = Review(library, workdir, collection, scanner, request.options)
        review.start_learning()
        review.start_scan()
        try:
            yield review
        finally:
            review.stop()


def serve(request: Request, address: Address) -> None:
    """Serves the page until Ctrl-C or SIGTERM. Its address goes to standard output."""

    @contextlib.contextmanager
    def open_app(access: guards.Access) -> Iterator[flask.Flask]:
        with open_review(request) as review:
            yield app.create_app(review, access)
        log.info("stopped; your verdicts are in %s", request.workdir)

    serving.serve(address, open_app)
