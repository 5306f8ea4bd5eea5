"""The work that goes on behind the page: scanning, learning and sharing."""

import contextlib
import dataclasses
import gc
import pathlib
import threading
import time
from collections.abc import Callable, Iterator

from tagkd.core.console import log, progress
from tagkd.core.database import ConflictError
from tagkd.core.errors import UserError, first_line
from tagkd.data import reader
from tagkd.data.options import TableOptions
from tagkd.features import memory
from tagkd.media import paths
from tagkd.media.metadata.fields import Metadata
from tagkd.scan.scanner import Scanner
from tagkd.share import overlap, share
from tagkd.web import routes
from tagkd.web.review.collection import Collection
from tagkd.web.review.entries import Sighting

_SHOWN_EVERY = 0.3  # Seconds between two additions to the grid.
_LOOK_EVERY = 0.1  # Seconds between two looks for something to learn.
_PATIENCE = 5  # Seconds for a job to stop. All that they write survives a kill.


class _Stopped(BaseException):
    """The server is stopping."""


class Job:
    """Work on a thread of its own, one run at a time. A failure is kept for the page."""

    def __init__(self, name: str):
        self.name = name
        self.error = ""
        self.finished = 0  # How many runs have ended.
        self._started = 0
        self._thread: threading.Thread | None = None

    @property
    def is_running(self) -> bool:
        """Whether a run has started, and not ended."""
        return self.finished < self._started

    def start(self, work: Callable[[], None]) -> None:
        """Returns at once."""
        self.error = ""
        self._started += 1
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except _Stopped:
            pass
        except Exception as error:
            self.error = paths.as_text(first_line(error) if _is_a_bug(error) else str(error))
            log.error("%s stopped: %s", self.name, self.error)
            if _is_a_bug(error):
                raise
        finally:
            self.finished += 1

    def wait(self, seconds: float | None = None) -> None:
        """Returns once the current run has ended, or after that long."""
        if self._thread:
            self._thread.join(seconds)


def _is_a_bug(error: Exception) -> bool:
    return not isinstance(error, UserError | OSError)


@dataclasses.dataclass
class Progress:
    """How far a scan is."""

    read: int = 0  # Files whose metadata was read, which comes first.
    done: int = 0
    total: int = 0  # Zero until the folder has been read.


class Review:
    """One folder under review: its collection, and the jobs that work on it."""

    def __init__(
        self,
        library: pathlib.Path,
        workdir: pathlib.Path,
        collection: Collection,
        scanner: Scanner,
        options: TableOptions | None = None,
    ):
        self.library = library
        self.collection = collection
        self.scanning = Job("the scan")
        self.learning = Job("learning from your answers")
        self.sharing = Job("sharing")
        self.progress = Progress()
        self.skipped: dict[str, str] = {}  # The files that are no photos, with the causes.
        self.doubts: list[str] = []  # What else the reading passed over.
        self.output = library.parent / f"{library.name} to share"
        self.summary: share.Summary | None = None
        self.share_warnings: list[str] = []
        self._workdir = workdir
        self._scanner = scanner
        self._options = options
        self._turn = threading.Lock()
        self._stopping = threading.Event()

    def start_learning(self) -> None:
        """From now on, each verdict is learned from."""
        self.learning.start(self._keep_learning)

    def stop(self) -> None:
        """Ends the jobs."""
        self._stopping.set()
        for job in (self.scanning, self.learning, self.sharing):
            job.wait(_PATIENCE)

    def _check_stop(self) -> None:
        if self._stopping.is_set():
            raise _Stopped

    def _keep_learning(self) -> None:
        while not self._stopping.wait(_LOOK_EVERY):
            if self.collection.needs_relearning:
                self.collection.relearn()

    @contextlib.contextmanager
    def between_shares(self) -> Iterator[None]:
        """Keeps a share from starting. During one, a verdict would come too late for its copy."""
        with self._turn:
            if self.sharing.is_running:
                raise ConflictError("nothing was done: wait until the photos are copied")
            yield

    def start_scan(self) -> None:
        """Reads the folder again, unless that is under way. Only what has changed is looked at."""
        with self._turn:
            if not self.scanning.is_running:
                self.progress = Progress()
                self.scanning.start(self._scan)

    def _scan(self) -> None:
        plain = self._scanner.context(self._options)

        def inspect(path: pathlib.Path) -> Metadata:
            self._check_stop()
            self.progress.read += 1
            assert plain.inspect
            return plain.inspect(path)

        context = dataclasses.replace(plain, ids_are_files=True, inspect=inspect)
        photos = list(reader.read_photos(str(self.library), context))
        left_out = context.skipped.left_out.items()
        self.skipped = {
            paths.identifier(x, self.library): paths.as_text(why) for x, why in left_out
        }
        self.doubts = [paths.as_text(doubt) for doubt in context.skipped.named]
        self.collection.keep_only(photo.id for photo in photos)
        signatures = [memory.signature(photo.path) if photo.path else "" for photo in photos]
        self.progress.total = len(photos)

        waiting: list[Sighting] = []
        shown_at = 0.0
        with progress("scanning", len(photos), "photos") as bar:
            for look, signature in zip(self._scanner.looks(photos), signatures, strict=True):
                self._check_stop()
                waiting.append(Sighting(look, "" if look.twin else signature))
                self.progress.done += 1
                bar.update()
                if time.monotonic() - shown_at >= _SHOWN_EVERY:
                    self.collection.add(waiting)
                    waiting = []
                    shown_at = time.monotonic()
        self.collection.add(waiting)
        gc.freeze()  # As when the server started, which was before these records were made.
        log.info("scanned %s files", f"{len(photos):,}")

    def start_share(self, output: pathlib.Path, keep_date: bool) -> None:
        """Starts to copy the photos that are public."""
        with self.between_shares():
            if self.scanning.is_running or self.scanning.error:
                raise ConflictError("nothing was copied: the scan has not come to its end")
            overlap.check_output(output, self.library, self._workdir)
            self.output = output
            self.summary = None
            self.sharing.start(lambda: self._share(output, keep_date))

    def _share(self, output: pathlib.Path, keep_date: bool) -> None:
        collection = self.collection
        looks = [collection.entries[place].look for place in collection.present()]
        judged = zip([x.photo for x in looks], collection.owner.findings(looks), strict=True)
        # One that fails has no summary, but still warns of copies that are no longer public.
        with routes.collected_warnings() as self.share_warnings:
            self.summary = share.share(
                judged, self.library, self._workdir, output, keep_date, skipped=self.skipped
            )
