"""The photos that a learner may ask about: their features and tags, and never their labels."""

import collections
import dataclasses
import numbers
from collections.abc import Iterable, Sequence

import numpy as np
import scipy.sparse

from tagkd.active.embedding import chunks, unit
from tagkd.core.console import report_count
from tagkd.core.errors import require, some
from tagkd.data.cleaning import clean_tag, clean_tags
from tagkd.data.resources.feature_files import check_features
from tagkd.features.tags import TagVectors
from tagkd.features.texts import TextVectors

_PROMPTS = ("{}", "a photo of a {}.")


def id_as_text(identifier: object) -> str:
    """A whole number stands for its digits."""
    is_id = isinstance(identifier, str | numbers.Integral)
    require(is_id, f"an id must be text or a whole number, not {identifier!r:.40}")
    return str(identifier)


@dataclasses.dataclass(frozen=True)
class Pool:
    """Photo `i` has the tags `columns[starts[i] : starts[i + 1]]`."""

    ids: tuple[str, ...]
    features: np.ndarray  # [photos, width]
    tag_names: tuple[str, ...]
    tag_vectors: np.ndarray  # [tags, width of a vector]
    columns: np.ndarray
    starts: np.ndarray
    vectors: TagVectors | None = None  # For the names of classes; a pool without tags needs none.
    texts: TextVectors | None = None  # With it, the names are compared with the pictures too.

    @classmethod
    def create(
        cls,
        ids: Iterable[str],
        features: np.ndarray,
        tags: Iterable[Iterable[str] | None] | None = None,
        vectors: TagVectors | None = None,
        min_count: int = 0,
        texts: TextVectors | None = None,
    ) -> "Pool":
        """Checks and indexes photos.

        Args:
            ids: A distinct name for each photo.
            features: [photos, width], from any image network.
            tags: Each photo's tags, of which there may be none.
            vectors: Gives the vectors of tags and class names. Tags that have none are dropped.
            min_count: Tags of fewer photos are dropped too. 0 means 1, and 1 more for each 1,200
                photos, which is about the paper's 50 at its size.
            texts: The text tower of the network that made the features, if it has one.
        """
        ids = tuple(map(id_as_text, ids))
        require(ids, "the pool has no photos")
        repeated = [name for name, count in collections.Counter(ids).items() if count > 1]
        require(not repeated, f"ids must be distinct, and these are not: {some(repeated)}")
        features = check_features(features, len(ids), "the feature array")
        if tags is None:
            tags = [None] * len(ids)
        lists = [clean_tags(() if own is None else own) for own in tags]
        require(
            len(lists) == len(ids), f"there are {len(lists)} lists of tags for {len(ids)} photos"
        )
        names = _frequent_tags(lists, min_count or 1 + len(ids) // 1200)
        require(vectors or not names, "tags need vectors: pass `tagkd.load_vectors()`")
        table = unit(vectors(names)) if vectors and names else np.zeros((0, 1), np.float32)
        found = np.flatnonzero(table.any(axis=1))
        column_of = {names[row]: column for column, row in enumerate(found)}
        rows = [[column_of[tag] for tag in own if tag in column_of] for own in lists]
        return cls(
            ids=ids,
            features=features,
            tag_names=tuple(column_of),
            tag_vectors=table[found],
            columns=np.array([column for row in rows for column in row], np.int32),
            starts=np.cumsum([0, *map(len, rows)]),
            vectors=vectors,
            texts=texts,
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def tagged(self) -> np.ndarray:
        """Whether each photo has a tag."""
        return np.diff(self.starts) > 0

    def incidence(self) -> scipy.sparse.csr_array:
        """[photos, tags], with 1 where the photo has the tag."""
        content = (np.ones(len(self.columns), np.float32), self.columns, self.starts)
        return scipy.sparse.csr_array(content, shape=(len(self), len(self.tag_names)))

    def mean_vectors(self) -> np.ndarray:
        """The mean vector of each photo's tags; zeros if it has none."""
        counts = np.diff(self.starts).clip(1)[:, None]
        return (self.incidence() @ self.tag_vectors / counts).astype(np.float32)

    def class_similarity(self, classes: Sequence[str]) -> np.ndarray:
        """[photos, classes]: the best cosine of a photo's tags with each name; 0 without tags."""
        best = np.zeros((len(self), len(classes)), np.float32)
        if self.vectors is None or not self.tag_names:
            return best
        names = self.vectors([clean_tag(name) for name in classes])
        cosines = unit(self.tag_vectors) @ unit(names).T
        tagged = np.flatnonzero(self.tagged)
        for chunk in chunks(len(tagged)):
            photos = tagged[chunk]
            first = self.starts[photos[0]]
            last = self.starts[photos[-1] + 1]
            of_tags = cosines[self.columns[first:last]]
            best[photos] = np.maximum.reduceat(of_tags, self.starts[photos] - first)
        return best

    def picture_similarity(self, classes: Sequence[str]) -> np.ndarray:
        """[photos, classes]: the cosine of each picture with each name; 0 without a text tower."""
        if self.texts is None:
            return np.zeros((len(self), len(classes)), np.float32)
        names = name_vectors(classes, self.texts)
        width = self.features.shape[1]
        require(
            names.shape[1] == width,
            f"the text vectors have {names.shape[1]} entries and the features {width}: "
            "both must come from one network",
        )
        return np.concatenate([unit(self.features[chunk]) @ names.T for chunk in chunks(len(self))])


def anonymous(pool: Pool, order: np.ndarray) -> Pool:
    """The photos of `pool` in `order`, with their new places as their ids."""
    tags = pool.incidence()[order]
    return dataclasses.replace(
        pool,
        ids=tuple(map(str, range(len(order)))),
        features=pool.features[order],
        columns=tags.indices,
        starts=tags.indptr,
    )


def name_vectors(names: Sequence[str], texts: TextVectors) -> np.ndarray:
    """Unit vectors [names, width], each from a name alone and from the name in a caption."""
    vectors = unit(texts([prompt.format(name) for name in names for prompt in _PROMPTS]))
    return unit(vectors.reshape(len(names), len(_PROMPTS), -1).sum(axis=1))


def _frequent_tags(lists: Iterable[Iterable[str]], least: int) -> list[str]:
    """The tags that at least `least` photos have, sorted. The others are reported."""
    counts = collections.Counter(tag for own in lists for tag in own)
    names = sorted(tag for tag, count in counts.items() if count >= least)
    rare = sorted(counts.keys() - set(names), key=lambda tag: (-counts[tag], tag))
    report_count(f"tags dropped because fewer than min_count={least} photos have them", rare)
    return names
