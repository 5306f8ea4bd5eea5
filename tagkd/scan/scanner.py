"""Says which photos look private, and what their files expose.

file -> Photo -> detectors -> [Detection] -> decide(...) -> Finding
"""

import contextlib
import copy
import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import UserError
from tagkd.data.context import ReadContext
from tagkd.data.options import TableOptions
from tagkd.features.metadata import CachedMetadata
from tagkd.owner import workdirs
from tagkd.owner.preferences import PreferenceChanges, Preferences
from tagkd.owner.store import SeenPhoto
from tagkd.owner.verdicts import Verdicts
from tagkd.scan.analyzer import Analyzer
from tagkd.scan.detections import Analysis
from tagkd.scan.detectors import BOX_DETECTORS, DETECTORS
from tagkd.scan.findings import Finding
from tagkd.scan.inputs import Scannable, inputs_of
from tagkd.scan.judge import Judge
from tagkd.scan.models import ScanModels
from tagkd.scan.policy import Decision


class Judged(NamedTuple):
    """All that was found in a photo, and what was decided."""

    analysis: Analysis
    decision: Decision

    @property
    def finding(self) -> Finding:
        """This result as a `Finding`."""
        return Finding.of(self.analysis, self.decision)


class Scanner:
    """Judges photos by their pixels, their text and their tags. One may serve many threads.

    Photos never leave the machine. The first scan downloads the image network.

    Args:
        model: A model folder from `tagkd pixels`. Without one, the workdir's or the bundled model.
        also: Further things that make a photo private, such as `["whiteboard"]`, in any language.
        tag_model: A model folder from `kd` or `semi`. Without one, the workdir's or the bundled.
        workdir: That of `tagkd review`, whose verdicts, rules and concepts count as they are now.
        allow: Kinds that flag nothing, such as `["home"]`, in place of the workdir's rules.
    """

    def __init__(
        self,
        model: files.PathLike | None = None,
        also: Sequence[str] = (),
        tag_model: files.PathLike | None = None,
        workdir: files.PathLike | None = None,
        *,
        allow: Sequence[str] | None = None,
    ):
        self._open(PreferenceChanges(model, tag_model, also, allow=allow), workdir)
        if workdir is not None and not self.judge.verdicts:
            log.warning("%s holds no verdicts; see `tagkd review`", workdir)

    @classmethod
    def for_command(cls, changes: PreferenceChanges, workdir: files.PathLike | None) -> Self:
        """The scanner that a command's flags ask for."""
        scanner = cls.__new__(cls)
        scanner._open(changes, workdir)
        return scanner

    def _open(self, changes: PreferenceChanges, workdir: files.PathLike | None) -> None:
        self._workdir = None if workdir is None else workdirs.checked(workdir)
        self._follows_stored_rules = changes.allow is None
        kept, verdicts = self._stored()
        self.preferences = kept.changed(changes)
        if kept != Preferences() and self.preferences != Preferences():
            log.info("judging with %s", self.preferences.as_flags())
        self.models = ScanModels.load(self.preferences)
        allowed = self.models.allowed_kinds(self.preferences.allow)
        self.judge = Judge(self.models.scene, allowed, verdicts)
        self._detectors = {name: make(self.models) for name, make in DETECTORS.items()}
        self._analyzer = Analyzer(self._detectors)
        self._metadata = CachedMetadata()

    def with_boxes(self) -> Self:
        """A scanner like this one that finds the boxes of faces and plates too, and is slower."""
        scanner = copy.copy(self)
        more = {name: make(self.models) for name, make in BOX_DETECTORS.items()}
        scanner._analyzer = Analyzer(self._detectors | more)
        return scanner

    @property
    def thresholds(self) -> dict[str, float]:
        """The probabilities from which the scene model makes a photo `review`, and `private`."""
        return self.models.scene.thresholds._asdict()

    def scan_one(self, photo: Scannable) -> Finding:
        """The finding for one file's path, one file's bytes, or one Pillow image."""
        if isinstance(photo, str | os.PathLike) and files.local(photo).is_dir():
            raise UserError(f"{photo!s} is a folder; scan([folder]) gives a finding for each photo")
        return self.scan([photo])[0]

    def scan(self, photos: Iterable[Scannable] | Scannable) -> list[Finding]:
        """The findings of `stream`, as a list."""
        return list(self.stream(photos))

    def stream(self, photos: Iterable[Scannable] | Scannable) -> Iterator[Finding]:
        """A finding for each photo, in order, and for each photo and video under a folder.

        The id of a file is its path. That of bytes or of an image is its number, from 1.
        """
        for group in self.judged(photos):
            yield from (judged.finding for judged in group)

    def judged(self, photos: Iterable[Scannable] | Scannable) -> Iterator[list[Judged]]:
        """Each photo's analysis and decision, in order, as many at a time as are ready."""
        try:
            for analyses in self._analyzer.stream(inputs_of(photos, self.read_context())):
                self._update_verdicts(analyses)
                yield list(map(Judged, analyses, self.judge.decisions(analyses)))
        finally:
            self._metadata.flush()

    def read_context(self, options: TableOptions | None = None) -> ReadContext:
        """A context that continues after errors, and uses cached metadata for unchanged files."""
        lenient = ReadContext.lenient(options)
        return dataclasses.replace(lenient, required=("id",), inspect=self._metadata.inspect)

    def seen_photo(self, analysis: Analysis) -> SeenPhoto:
        """What a verdict keeps of a photo that was seen."""
        assert analysis.identity and analysis.features is not None
        network = self.models.scene.backbone
        return SeenPhoto(
            analysis.identity, network, analysis.features, analysis.photo.possible_marks
        )

    def _update_verdicts(self, analyses: Sequence[Analysis]) -> None:
        """Gives a verdict its picture's digest and today's features, if it lacks either."""
        judge = self.judge
        outdated = []
        for analysis in analyses:
            verdict = judge.verdicts.on(analysis.identity)
            if verdict and (
                verdict.network != judge.model.backbone or not verdict.identity.picture
            ):
                identity, network, features, _ = self.seen_photo(analysis)
                identity = identity._replace(file=verdict.identity.file)
                outdated.append(SeenPhoto(identity, network, features))
        if outdated and self._workdir:
            with contextlib.closing(workdirs.open_store(self._workdir)) as store:
                store.remember(outdated)
            self.reload()

    def reload(self) -> None:
        """From now on, decides by the verdicts and the rules that the workdir holds now."""
        kept, verdicts = self._stored()
        if self._follows_stored_rules:
            self.preferences = dataclasses.replace(self.preferences, allow=kept.allow)
        allowed = self.models.allowed_kinds(self.preferences.allow)
        self.judge = Judge(self.models.scene, allowed, verdicts)

    def keep_preferences(self) -> None:
        """Stores the models, concepts and rules in the workdir, which is made if it is new."""
        assert self._workdir
        with contextlib.closing(workdirs.open_store(self._workdir)) as store:
            store.set_preferences(self.preferences)
        self._follows_stored_rules = True

    def _stored(self) -> tuple[Preferences, Verdicts]:
        if not (self._workdir and workdirs.has_store(self._workdir)):
            return Preferences(), Verdicts()
        with contextlib.closing(workdirs.open_store(self._workdir)) as store:
            return store.preferences(), store.verdicts()
