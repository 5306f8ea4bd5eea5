"""Runs every detector over photos, and gathers what they find in each."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tagkd.data.library.photo_files import NOT_A_PHOTO
from tagkd.data.records import Photo
from tagkd.features.extraction import Extraction, Extractors, PictureSource
from tagkd.media.issues import ReadIssue, Severity
from tagkd.media.metadata import inspection
from tagkd.scan.detections import Analysis, Detection, Detector
from tagkd.scan.detectors import scene
from tagkd.scan.inputs import ScanInput

RELATED = "related"  # The source of what was found in another file of the same photo.

_WITHOUT_PICTURE = {
    "": NOT_A_PHOTO,
    "video": inspection.VIDEO,
    "sidecar": "it is a sidecar without its photo",
}


class Analyzer:
    """It knows nothing of the owner's verdicts and rules. It is safe under threads."""

    def __init__(self, detectors: Mapping[str, Detector]):
        self._detectors = detectors
        self._extractors = Extractors({k: x.extractor for k, x in detectors.items() if x.extractor})

    def stream(self, inputs: Iterable[ScanInput]) -> Iterator[list[Analysis]]:
        """An analysis of each input, in order, as many at a time as are ready."""
        waiting = collections.deque[ScanInput]()

        def sources() -> Iterator[PictureSource | None]:
            for one in inputs:
                waiting.append(one)
                yield one.picture
                yield from one.related

        ready = collections.deque[Extraction]()
        for extractions in self._extractors.run(sources()):
            ready.extend(extractions)
            done = []
            while waiting and len(ready) > len(waiting[0].related):
                one = waiting.popleft()
                done.append((one, [ready.popleft() for _ in range(1 + len(one.related))]))
            if done:
                yield self._analyses(done)

    def _analyses(self, done: Sequence[tuple[ScanInput, list[Extraction]]]) -> list[Analysis]:
        # A related file's tags and marks are in the photo's own record, so only its pixels count.
        photos = [x for one, _ in done for x in (one.photo, *[Photo("")] * len(one.related))]
        extractions = [x for _, of_files in done for x in of_files]
        analyses = iter(self._detect(photos, extractions))
        return [
            _with_related(one, next(analyses), list(itertools.islice(analyses, len(one.related))))
            for one, _ in done
        ]

    def _detect(self, photos: Sequence[Photo], extractions: Sequence[Extraction]) -> list[Analysis]:
        analyses = list(map(_begin, photos, extractions))
        for detector in self._detectors.values():
            found = detector.detect(photos, [x.outputs if x.facts else {} for x in extractions])
            for analysis, items in zip(analyses, found, strict=True):
                analysis.detections += [x for x in items if isinstance(x, Detection)]
                analysis.issues += [x for x in items if isinstance(x, ReadIssue)]
        for analysis in analyses:
            if any(issue.severity == Severity.UNSEEN for issue in analysis.issues):
                analysis.identity = analysis.features = None
        return analyses


def _begin(photo: Photo, extraction: Extraction) -> Analysis:
    """What is known of a photo from reading and decoding its file."""
    faults = [ReadIssue(Severity.PARTIAL, fault) for fault in photo.faults]
    if extraction.facts is None:
        unseen = ReadIssue(Severity.UNSEEN, extraction.error or _why_no_picture(photo))
        return Analysis(photo, [], [unseen, *faults])
    identity, size, orientation, issues = extraction.facts
    features = extraction.outputs[scene.SOURCE]["features"][0]
    return Analysis(photo, [], [*faults, *issues], identity, size, orientation, features)


def _why_no_picture(photo: Photo) -> str:
    if not photo.kind and photo.faults:
        return photo.faults[0]
    return (
        _WITHOUT_PICTURE.get(photo.kind, "")
        if photo.path or photo.kind
        else "its file was not found"
    )


def _with_related(one: ScanInput, own: Analysis, others: Sequence[Analysis]) -> Analysis:
    """An original and its edits are one photo, so what is found in either counts for both."""
    for source, other in zip(one.related, others, strict=True):
        if other.identity is None:
            continue
        if own.identity is None and own.photo.kind == "raw":
            twin = ReadIssue(Severity.EXTRA, "it was judged by its JPEG twin, and is itself unread")
            faults = [issue for issue in own.issues if issue.severity == Severity.PARTIAL]
            own.issues = [*faults, *other.issues, twin]
            own.identity, own.size, own.features = other.identity, other.size, other.features
            own.orientation = other.orientation
            own.twin = source.data  # type: ignore[assignment]
            own.detections += other.detections
        else:
            own.related += (other.identity,)
            flags = [x for x in other.detections if x.score >= x.thresholds.review]
            own.detections += [x._replace(source=RELATED, region=None) for x in flags]
    return own
