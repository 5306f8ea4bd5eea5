"""The paper's baseline: an SVM on the bag of tags."""

import dataclasses
import functools
import json
from collections.abc import Sequence
from typing import Self

import numpy as np
import scipy.sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from tagkd.core.console import log
from tagkd.core.model_files import ModelFiles
from tagkd.data import cleaning
from tagkd.data.cleaning import Tags
from tagkd.data.inputs import Inputs
from tagkd.models.tokens import WholeTags
from tagkd.privacy.jobs import Classifier, Family, Job, Trained
from tagkd.privacy.linear import Fitter, squared_hinge
from tagkd.privacy.selection import Candidate, best_on_validation

MAX_RBF_PHOTOS = 30_000  # Fitting that kernel takes time in the square of the photos.
_PHOTOS_AT_ONCE = 256  # Bounds the memory of the kernel's matrix.


def _sparse(columns: np.ndarray, starts: np.ndarray, width: int) -> scipy.sparse.csr_matrix:
    content = (np.ones(len(columns)), columns.astype(np.int32), starts.astype(np.int32))
    return scipy.sparse.csr_matrix(content, shape=(len(starts) - 1, width))


def multi_hot(tag_lists: Sequence[Tags], vocabulary: Sequence[str]) -> scipy.sparse.csr_matrix:
    """[photos, vocabulary], with 1 where the photo has the tag."""
    rows = [sorted(set(ids)) for ids in WholeTags(vocabulary)(tag_lists)]
    columns = np.array([column for row in rows for column in row])
    return _sparse(columns, np.cumsum([0, *map(len, rows)]), len(vocabulary))


@dataclasses.dataclass(frozen=True)
class BagOfTags(Classifier):
    """An SVM on multi-hot vectors. Its margin stands for the log-odds, so 0.5 is its boundary."""

    vocabulary: list[str]
    # `weights` and `bias`; with an RBF kernel also `gamma`, and the support vectors' sparse rows.
    arrays: dict[str, np.ndarray]

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """The margin of each photo."""
        arrays = self.arrays
        bags = multi_hot(inputs.tags, self.vocabulary)
        if "gamma" not in arrays:
            return bags @ arrays["weights"] + arrays["bias"]
        support = _sparse(arrays["columns"], arrays["starts"], len(self.vocabulary))
        margins = np.zeros(len(inputs))
        for start in range(0, len(inputs), _PHOTOS_AT_ONCE):
            rows = slice(start, start + _PHOTOS_AT_ONCE)
            similarity = rbf_kernel(bags[rows], support, arrays["gamma"].item())
            margins[rows] = similarity @ arrays["weights"]
        return margins + arrays["bias"]

    @functools.cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.vocabulary)

    def reads(self, tag: str) -> bool:
        """Whether `tag` is in its vocabulary."""
        return tag in self._known

    def to_files(self) -> ModelFiles:
        """What to store of it."""
        return ModelFiles("bot", {}, self.arrays, {"vocabulary.json": json.dumps(self.vocabulary)})

    @classmethod
    def from_files(cls, files: ModelFiles) -> Self:
        """Undoes `to_files`."""
        return cls(json.loads(files.texts["vocabulary.json"]), dict(files.arrays))


def train(job: Job) -> Trained:
    """Chooses the kernel and C on validation."""
    settings = job.settings.bot
    labels = job.train.labels
    vocabulary = cleaning.vocabulary(job.train.tags, settings.min_count)
    bags = multi_hot(job.train.tags, vocabulary)
    fitter = Fitter([bags], labels, squared_hinge)

    def fit_linear(cost: float) -> BagOfTags:
        return BagOfTags(vocabulary, fitter.fit(cost)._asdict())

    def fit_rbf(cost: float) -> BagOfTags:
        gamma = len(labels) / bags.nnz  # One over the mean number of tags.
        model = svm.SVC(C=cost, gamma=gamma, cache_size=400).fit(bags, labels)
        support = bags[model.support_]
        arrays = {
            "weights": model.dual_coef_.toarray()[0],
            "bias": model.intercept_,
            "gamma": np.array([gamma]),
            "columns": support.indices,
            "starts": support.indptr,
        }
        return BagOfTags(vocabulary, arrays)

    linear = [
        Candidate({"kernel": "linear", "cost": cost}, functools.partial(fit_linear, cost))
        for cost in settings.linear_costs
    ]
    rbf = [
        Candidate({"kernel": "rbf", "cost": cost}, functools.partial(fit_rbf, cost))
        for cost in settings.rbf_costs
    ]
    if linear and rbf and len(labels) > MAX_RBF_PHOTOS:
        log.warning("bot: above %d photos, only the linear kernel is tried", MAX_RBF_PHOTOS)
        rbf = []
    return best_on_validation(job, linear + rbf)


FAMILY = Family(train, BagOfTags.from_files)
