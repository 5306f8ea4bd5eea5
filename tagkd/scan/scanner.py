"""Says which photos look private, from their pixels and from any tags, and what they expose."""

import collections
import contextlib
import dataclasses
import itertools
import os
import pathlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core import files, odds
from tagkd.core.console import log
from tagkd.core.errors import UserError, some
from tagkd.data.context import ReadContext
from tagkd.data.library.photo_files import NOT_A_PHOTO
from tagkd.data.options import TableOptions
from tagkd.data.records import Photo
from tagkd.features.memory import FactsMemory
from tagkd.features.viewer import Picture, Sight
from tagkd.inference.findings import Finding, Look
from tagkd.inference.glances import Glances
from tagkd.inference.owner import Owner
from tagkd.inference.predictor import Prediction, Predictor
from tagkd.inference.subjects import Scannable, Subject, subjects_of
from tagkd.media.metadata import inspection
from tagkd.owner.store import Answer, VerdictStore, store_path
from tagkd.privacy.pixels import model as pixels
from tagkd.privacy.pixels.concepts import concept_vectors

_PHOTOS_AT_ONCE = 64
_TWIN_SUFFIXES = (".jpg", ".JPG", ".jpeg", ".JPEG")
_UNSEEN = {
    "": NOT_A_PHOTO,
    "video": inspection.VIDEO,
    "sidecar": "it is a sidecar without its photo",
}


class _Sighted(NamedTuple):
    photo: Photo
    sight: Sight
    twin: pathlib.Path | None  # The JPEG that was seen in its place.


class Scanner:
    """Judges photos by their pixels and their tags. One may serve many threads.

    Photos never leave the machine. The first scan downloads the image network.

    Args:
        model: A model folder from `tagkd pixels`. Without one, the bundled model.
        also: Further things that make a photo private, such as `["whiteboard"]`, in any language.
        tag_model: A model folder from `kd` or `semi`. Without one, the bundled compact model.
        workdir: That of `tagkd review`. The verdicts that it holds now are used, their taste, and
            the `also` of the last review.
        full_size: Whether to see every photo at the network's full size, which takes twice as
            long and finds more small things. By default, only those that a glance leaves in doubt.
            A `workdir` implies it, since a taste moves the line near which a glance is in doubt.
    """

    def __init__(
        self,
        model: files.PathLike | None = None,
        also: Sequence[str] = (),
        tag_model: files.PathLike | None = None,
        workdir: files.PathLike | None = None,
        full_size: bool = False,
    ):
        loaded = pixels.PixelModel.load(pixels.BUNDLED if model is None else model)
        if full_size or workdir is not None:
            loaded = dataclasses.replace(loaded, glance_size=0)
        self._predictor = Predictor(tag_model)
        self._predictor.require_given(scores=False, features=False)
        self._tags_flag_from = self._predictor.thresholds["review"]
        answers, reviewed_with = ({}, []) if workdir is None else _stored_in(workdir)
        self.model = loaded.with_concepts(concept_vectors(loaded, also))
        kept = [name for name in reviewed_with if name not in self.model.own_concepts]
        self.model = self.model.with_concepts(concept_vectors(loaded, kept))
        self._owner = Owner(answers, self.model)
        self._memory = FactsMemory()
        self._opening = threading.Lock()
        self._glances: Glances | None = None

    @property
    def thresholds(self) -> dict[str, float]:
        """The probabilities from which pixels make a photo `review`, and `private`."""
        return self.model.thresholds._asdict()

    def scan_one(self, photo: Scannable) -> Finding:
        """The finding for one file's path, one file's bytes, or one Pillow image."""
        is_folder = isinstance(photo, str | os.PathLike) and files.local(photo).is_dir()
        if is_folder:
            raise UserError(f"{photo!s} is a folder; scan([folder]) gives a finding for each photo")
        return self.scan([photo])[0]

    def scan(self, photos: Iterable[Scannable] | Scannable) -> list[Finding]:
        """All that `stream` yields."""
        return list(self.stream(photos))

    def stream(self, photos: Iterable[Scannable] | Scannable) -> Iterator[Finding]:
        """A finding for each photo, in order, and for each photo and video under a folder.

        The id of a file is its path. That of bytes or of an image is its number, from 1.
        """
        for looks in self._groups(photos):
            yield from self._owner.findings(looks)

    def looks(self, photos: Iterable[Scannable] | Scannable) -> Iterator[Look]:
        """What the models make of each photo, before its owner has a say."""
        for looks in self._groups(photos):
            yield from looks

    def context(self, options: TableOptions | None = None) -> ReadContext:
        """A reading that goes on past faults, and opens no file that is as it was last time."""
        lenient = ReadContext.lenient(options)
        return dataclasses.replace(lenient, required=("id",), inspect=self._memory.inspect)

    def _groups(self, photos: Iterable[Scannable] | Scannable) -> Iterator[list[Look]]:
        """The looks, as many at a time as are ready. A group costs little more than one."""
        subjects = subjects_of(photos, self.context())
        try:
            while part := list(itertools.islice(subjects, _PHOTOS_AT_ONCE)):
                # Faults count once, in `_look`: the tags are asked only for what they say.
                tags = self._predictor.stream(dataclasses.replace(x.photo, faults=()) for x in part)
                for group in self._sighted(part):
                    seen = self._assess([sighted.sight for sighted in group])
                    yield list(map(self._look, group, seen, tags))
        finally:
            self._memory.flush()

    def _sights(self, pictures: Sequence[Picture]) -> Iterator[list[Sight]]:
        if not pictures:
            return iter(())
        with self._opening:
            self._glances = self._glances or Glances(self.model)
        return self._glances.look(pictures)

    def _sighted(self, subjects: Sequence[Subject]) -> Iterator[list[_Sighted]]:
        """The subjects, in the groups in which their pictures are seen."""
        groups = self._sights([subject.picture for subject in subjects if subject.picture])
        ready = collections.deque[Sight]()
        group: list[_Sighted] = []
        for photo, picture in subjects:
            if picture and not ready:
                yield group
                group = []
                ready.extend(next(groups))
            sight = ready.popleft() if picture else Sight(fault=_why_unseen(photo))
            twin = _jpeg_twin(photo) if sight.fault else None
            if twin:
                [[sight]] = self._sights([Picture(twin)])
            group.append(_Sighted(photo, sight, twin))
        yield group

    def _assess(self, sights: Sequence[Sight]) -> list[pixels.Verdict]:
        features = [sight.features for sight in sights if sight.features is not None]
        seen = iter(self.model.assess(np.array(features)) if features else [])
        unknown = pixels.Verdict(None, "unknown", [])
        return [unknown if sight.features is None else next(seen) for sight in sights]

    def _look(self, sighted: _Sighted, seen: pixels.Verdict, tags: Prediction) -> Look:
        photo, sight, twin = sighted
        # Words that the tag model does not know are no reason to flag what the pixels clear.
        do_tags_flag = tags.decision != "unknown" and (tags.p_private or 0) >= self._tags_flag_from
        flagging = tags if do_tags_flag else None
        if seen.p_private is None:
            cause = sight.fault or "the image network gave no usable features"
            return Look(photo, seen, flagging, unread=(cause, *photo.faults))

        unread = [] if twin else list(photo.faults)
        unread += sight.unseen.shown
        doubts = list(sight.unseen.stored)
        if twin:
            doubts.append("it was judged by its JPEG twin, and is itself unread")
        if tags.unfamiliar:
            doubts.append(f"the tag model does not know {some(tags.unfamiliar)}")
        return Look(
            photo,
            seen,
            flagging,
            digest=sight.digest,
            features=sight.features,
            network=self.model.backbone,
            margin=odds.log_odds(seen.p_private) - odds.log_odds(self.model.thresholds.review),
            unread=tuple(unread),
            doubts=tuple(doubts),
            twin=twin,
        )


@dataclasses.dataclass(frozen=True)
class ScannerOptions:
    """How a command judges photos. They are a `Scanner`'s arguments."""

    model: str | None = None
    also: Sequence[str] = ()
    tag_model: str | None = None
    full_size: bool = False

    def open(self, workdir: files.PathLike | None = None) -> Scanner:
        """That scanner, with the verdicts in `workdir`."""
        return Scanner(self.model, self.also, self.tag_model, workdir, self.full_size)


def _stored_in(workdir: files.PathLike) -> tuple[dict[str, Answer], list[str]]:
    """The owner's answers, and their own concepts."""
    path = store_path(workdir)
    if not path.exists():
        log.warning("%s holds no verdicts, so the model alone decides; see `tagkd review`", workdir)
        return {}, []
    with contextlib.closing(VerdictStore(path)) as store:
        return store.answers(), store.concepts()


def _why_unseen(photo: Photo) -> str:
    if photo.kind == "" and photo.faults:
        return photo.faults[0]
    return _UNSEEN[photo.kind] if photo.path or photo.kind else "its file was not found"


def _jpeg_twin(photo: Photo) -> pathlib.Path | None:
    """The JPEG that a camera wrote beside a raw file."""
    if photo.kind != "raw" or not photo.path:
        return None
    twins = (photo.path.with_suffix(suffix) for suffix in _TWIN_SUFFIXES)
    return next((twin for twin in twins if twin != photo.path and twin.is_file()), None)
