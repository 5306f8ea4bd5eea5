"""Gives photos the scores and the features that a model reads beside their tags."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence

from tagkd.core.errors import require
from tagkd.data.context import ReadContext
from tagkd.data.matching import ByPhoto
from tagkd.data.records import Photo
from tagkd.data.resources.feature_files import read_features
from tagkd.data.resources.score_files import DEFAULT_COLUMN, default_column, read_scores
from tagkd.inference.predictor import Predictor


@dataclasses.dataclass(frozen=True)
class ExtraInputs:
    """Where they are, as the flags of these names say."""

    scores: str = ""
    scores_column: str = ""
    features: str = ""

    def added_to(
        self,
        photos: Iterable[Photo],
        predictor: Predictor,
        sources: Sequence[str],
        context: ReadContext,
    ) -> Iterator[Photo]:
        """The `photos` of `sources`, with what the `predictor` needs of them."""
        has_scores = bool(self.scores or self.scores_column)
        predictor.require_given(scores=has_scores, features=bool(self.features))
        if has_scores:
            path = self._scores_path(sources)
            read = functools.partial(
                read_scores, path, context=context, is_main=[path] == [*sources]
            )
            column = self.scores_column or default_column(path, context)
            photos = _with_scores(photos, read(column), context)
            if not self.scores_column and column != DEFAULT_COLUMN:
                photos = _with_owners_word(photos, read(DEFAULT_COLUMN))
        if self.features:
            photos = list(photos)
            rows = read_features(self.features, photos, needs_ids=True)
            pairs = zip(photos, rows, strict=True)
            photos = (dataclasses.replace(photo, features=row) for photo, row in pairs)
        return iter(photos)

    def _scores_path(self, sources: Sequence[str]) -> str:
        is_one_file = len(sources) == 1 and sources[0] != "-"
        require(
            self.scores or is_one_file,
            "--scores_column alone is for one table in a file; name the table with --scores",
        )
        return self.scores or sources[0]


def _with_scores(
    photos: Iterable[Photo], scores: dict[str, float], context: ReadContext
) -> Iterator[Photo]:
    table = ByPhoto(scores)
    for photo in photos:
        score = table.get(photo)
        if score is None:
            context.skipped.doubt(f"{photo.id} has no score, so it is not judged")
        yield dataclasses.replace(photo, score=score)


def _with_owners_word(photos: Iterable[Photo], p_private: dict[str, float]) -> Iterator[Photo]:
    """A photo that a scan scores higher for its owner's verdict or mark is never `public`."""
    table = ByPhoto(p_private)
    for photo in photos:
        if (table.get(photo) or 0) > (photo.score or 0):
            photo = dataclasses.replace(photo, faults=(*photo.faults, "its owner flagged it"))
        yield photo
