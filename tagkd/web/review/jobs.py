"""The work that goes on behind the page: scanning, learning and sharing."""

import contextlib
import dataclasses
import gc
import os
import pathlib
import threading
import time
from collections.abc import Callable, Iterator

from tagkd.core.console import log
from tagkd.core.database import ConflictError
from tagkd.core.errors import UserError, first_line
from tagkd.data.options import TableOptions
from tagkd.features import cache
from tagkd.media import paths
from tagkd.owner import workdirs
from tagkd.scan.library import LibraryScan
from tagkd.scan.scanner import Judged, Scanner
from tagkd.share import audit, overlap, record
from tagkd.share.audit import StaleFile
from tagkd.share.originals import originals_of
from tagkd.share.share import ShareJob, ShareSummary, share
from tagkd.web.review.collection import Collection

_CHECK_EVERY = 0.1  # Seconds between two checks for something to learn.
_RIGHT_OF_WAY = 0.25  # Seconds for which learning pauses once the owner has asked for something.
_PATIENCE = 5  # Seconds for a job to stop. All that they write survives a kill.


class _Stopped(BaseException):
    """The server is stopping."""


class BackgroundJob:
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
class ScanProgress:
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
        self.scanning = BackgroundJob("the scan")
        self.learning = BackgroundJob("learning from your answers")
        self.sharing = BackgroundJob("sharing")
        self.progress = ScanProgress()
        self.skipped: dict[str, str] = {}  # The files that are no photos, with the causes.
        self.doubts: list[str] = []  # What else the reading passed over.
        self.output = library.parent / f"{library.name} to share"
        self.summary: ShareSummary | None = None
        self.stale: list[StaleFile] = []  # In any shared folder, by the decisions as they are now.
        self.scanner = scanner
        self.box_finder = scanner.with_boxes()
        self._flagged_in_output: list[StaleFile] = []  # Found by scanning it, at the last share.
        self._workdir = workdir
        self._options = options
        self._checked_revision = 0  # The collection's, when `stale` was last found.
        self._busy_until = 0.0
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

    def note_request(self) -> None:
        """Gives a request that the owner waits for the processor, and Python's one lock."""
        self._busy_until = time.monotonic() + _RIGHT_OF_WAY

    def _give_way(self) -> None:
        """Waits only once, so that learning goes on however busy the owner is."""
        self._stopping.wait(self._busy_until - time.monotonic())
        self._check_stop()

    def _keep_learning(self) -> None:
        while not self._stopping.wait(_CHECK_EVERY):
            self.collection.follow_store()
            if self.collection.needs_relearning:
                self._checked_revision = -1
                self._find_stale()  # What a verdict says of its own copies does not wait.
                self.collection.relearn(self._give_way)
            elif not self.is_up_to_date and not self.scanning.is_running:
                self._find_stale()

    @property
    def is_up_to_date(self) -> bool:
        """Whether every decision, and the list of stale copies, follows from all that was said."""
        collection = self.collection
        return not collection.needs_relearning and self._checked_revision == collection.revision

    def _photos(self) -> list[Judged]:
        return [self.collection.cards[index].judged for index in self.collection.present()]

    def _find_stale(self) -> None:
        revision = self.collection.revision
        verdicts = self.collection.judge.verdicts
        stale = audit.stale_covered_copies(verdicts)
        if copies := record.read_copies(self._workdir):
            originals = originals_of(self._photos(), self.library, verdicts)
            stale += audit.stale_copies(copies, originals, verdicts)
        flagged = [file for file in self._flagged_in_output if os.path.lexists(file.path)]
        self.stale = list({file.path: file for file in (*flagged, *stale)}.values())
        self._checked_revision = revision

    def note_verdict(self) -> None:
        """Makes this workdir known as the one that has verdicts on the library."""
        workdirs.register(self._workdir, self.library)

    def remove_stale(self) -> int:
        """Deletes our own copies that are no longer fine, and returns their number."""
        with self.between_shares(), record.opened(self._workdir) as made:
            self._find_stale()
            stale = self.stale
            self.stale = audit.remove(stale, made)
        return len(stale) - len(self.stale)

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
            if not self.scanning.is_running and not self.sharing.is_running:
                self.progress = ScanProgress()
                self.scanning.start(self._scan)

    def _count_file(self) -> None:
        self._check_stop()
        self.progress.read += 1

    def _scan(self) -> None:
        inputs = [str(self.library)]
        scan = LibraryScan(self.scanner, inputs, self._options, self._count_file)
        start = paths.as_text(self.library).rstrip("/") + "/"
        for photo in scan.photos:
            photo.id = photo.id.removeprefix(start)
        self.skipped = {name.removeprefix(start): why for name, why in scan.left_out().items()}
        self.doubts = [paths.as_text(doubt) for doubt in scan.skipped.messages]
        self.collection.keep_only(photo.id for photo in scan.photos)
        signatures = {x.id: cache.signature(x.path) if x.path else b"" for x in scan.photos}
        self.progress.total = len(scan.photos)
        for group in scan:
            self._check_stop()
            analyses = [analysis for analysis, _ in group]
            before = [b"" if x.twin else signatures[x.photo.id] for x in analyses]
            self.collection.add(analyses, before)
            self.progress.done += len(group)
        gc.freeze()  # As when the server started, which was before these records were made.
        log.info("scanned %s files", f"{len(scan.photos):,}")

    def start_share(self, output: pathlib.Path, keep_date: bool, keep_names: bool) -> None:
        """Starts to copy the photos that are public."""
        with self.between_shares():
            if self.scanning.is_running or self.scanning.error:
                raise ConflictError("nothing was copied: the scan has not come to its end")
            overlap.check_output(output, self.library, self._workdir)
            self.output = output
            self.summary = None
            job = ShareJob(self.library, self._workdir, output, keep_date, keep_names)
            self.sharing.start(lambda: self._share(job))

    def _share(self, job: ShareJob) -> None:
        """Scans again first: a photo may have been deleted, hidden or edited meanwhile."""
        try:
            known = len(self.collection.cards)
            self.progress = ScanProgress()
            self._scan()
            if len(self.collection.cards) > known:
                raise ConflictError("photos were added or changed since the scan; see those first")
            self.scanner.reload()
            analyses = [judged.analysis for judged in self._photos()]
            photos = list(map(Judged, analyses, self.scanner.judge.decisions(analyses)))
            self.summary = share(job, self.scanner, photos, self.skipped)
            self._flagged_in_output = self.summary.flagged
        finally:
            self._find_stale()
