"""Opens an owner's verdicts, and serves the review page while their folder is scanned."""

import contextlib
import dataclasses
from collections.abc import Iterator

import flask

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data.options import TableOptions
from tagkd.owner import workdirs
from tagkd.owner.preferences import PreferenceChanges
from tagkd.runs.folder import lock
from tagkd.scan.scanner import Scanner
from tagkd.web import guards, serving
from tagkd.web.address import Address
from tagkd.web.review import app
from tagkd.web.review.collection import Collection
from tagkd.web.review.jobs import Review


@dataclasses.dataclass(frozen=True)
class ReviewRequest:
    """What to review, and how it is judged."""

    photos: str
    workdir: str | None = None
    start_afresh: bool = False
    changes: PreferenceChanges = PreferenceChanges()
    options: TableOptions = TableOptions()


@contextlib.contextmanager
def open_review(request: ReviewRequest) -> Iterator[Review]:
    """Starts the scan, and keeps a second page out of the workdir."""
    library = files.local(files.absolute(request.photos))
    require(library.is_dir(), f"no such folder: {request.photos}")
    workdir = workdirs.choose(request.workdir, library, request.start_afresh)
    scanner = Scanner.for_command(request.changes, workdir)
    with contextlib.closing(workdirs.open_store(workdir)) as store, lock(files.absolute(workdir)):
        scanner.keep_preferences()
        review = Review(library, workdir, Collection(store, scanner), scanner, request.options)
        if scanner.judge.verdicts:
            review.note_verdict()
        review.start_learning()
        review.start_scan()
        try:
            yield review
        finally:
            review.stop()
    log.info("stopped; your verdicts are in %s", workdir)


def serve(request: ReviewRequest, address: Address) -> None:
    """Serves the page until Ctrl-C or SIGTERM. Its address goes to standard output."""

    @contextlib.contextmanager
    def open_app(access: guards.Access) -> Iterator[flask.Flask]:
        with open_review(request) as review:
            yield app.create_app(review, access)

    serving.serve(address, open_app)
