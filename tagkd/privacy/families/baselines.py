"""The bag-of-tags SVM of the paper, and a stronger cheap baseline on n-grams."""

import collections
import dataclasses
import functools
import json
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import linear_model, svm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import rbf_kernel

from tagkd.core import metrics
from tagkd.core.console import log, progress
from tagkd.core.logistic import fit_logistic
from tagkd.core.model_files import ModelFiles
from tagkd.data import cleaning
from tagkd.data.cleaning import Tags
from tagkd.models.tokens import WholeTags
from tagkd.privacy.jobs import Classifier, Job, Trained

MAX_RBF_PHOTOS = 30_000  # Fitting that kernel takes time in the square of the photos.

Candidate = tuple[dict[str, Any], Callable[[], Classifier]]  # Its settings, and how to fit it.


def _choose(job: Job, candidates: Sequence[Candidate]) -> Trained:
    """Fits every candidate, and keeps the one with the best average precision on validation."""
    fitted = []
    with progress(job.journal.name, len(candidates), "settings") as bar:
        for details, fit in candidates:
            start = time.perf_counter()
            trained = Trained(fit(), len(job.train) / (time.perf_counter() - start), details)
            log_odds = trained.classifier.log_odds(job.validation.tags)
            fitted.append((metrics.average_precision(job.validation.labels, log_odds), trained))
            bar.update()
    return max(fitted, key=lambda pair: pair[0])[1]


def _sparse(columns: np.ndarray, starts: np.ndarray, width: int) -> scipy.sparse.csr_matrix:
    content = (np.ones(len(columns)), columns.astype(np.int32), starts.astype(np.int32))
    return scipy.sparse.csr_matrix(content, shape=(len(starts) - 1, width))


def multi_hot(tag_lists: Sequence[Tags], vocabulary: Sequence[str]) -> scipy.sparse.csr_matrix:
    """[photos, vocabulary], with 1 where the photo has the tag."""
    rows = [sorted(set(ids)) for ids in WholeTags(vocabulary)(tag_lists)]
    columns = np.array([column for row in rows for column in row])
    return _sparse(columns, np.cumsum([0, *map(len, rows)]), len(vocabulary))


@dataclasses.dataclass(frozen=True)
class BagOfTags:
    """An SVM on multi-hot vectors. Its margin stands for the log-odds, so 0.5 is its boundary."""

    vocabulary: list[str]
    # `weights` and `bias`; with an RBF kernel also `gamma`, and the support vectors' sparse rows.
    arrays: dict[str, np.ndarray]

    def log_odds(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        """The margin of each photo."""
        x, arrays = multi_hot(tag_lists, self.vocabulary), self.arrays
        if "gamma" not in arrays:
            return x @ arrays["weights"] + arrays["bias"]
        support = _sparse(arrays["columns"], arrays["starts"], len(self.vocabulary))
        margins = [
            rbf_kernel(x[start : start + 256], support, arrays["gamma"].item()) @ arrays["weights"]
            for start in range(0, len(tag_lists), 256)
        ]
        return np.concatenate([np.zeros(0), *margins]) + arrays["bias"]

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
    def from_files(cls, files: ModelFiles) -> "BagOfTags":
        """Undoes `to_files`."""
        return cls(json.loads(files.texts["vocabulary.json"]), dict(files.arrays))


def train_bag_of_tags(job: Job) -> Trained:
    """Chooses the kernel and C on validation."""
    settings, labels = job.settings.bot, job.train.labels
    vocabulary = cleaning.vocabulary(job.train.tags, settings.min_count)
    x = multi_hot(job.train.tags, vocabulary)

    def linear(cost: float) -> Candidate:
        def fit() -> BagOfTags:
            model = svm.LinearSVC(C=cost, random_state=job.seed, max_iter=10_000).fit(x, labels)
            return BagOfTags(vocabulary, {"weights": model.coef_[0], "bias": model.intercept_})

        return {"kernel": "linear", "cost": cost}, fit

    def rbf(cost: float) -> Candidate:
        def fit() -> BagOfTags:
            gamma = len(labels) / x.nnz  # One over the mean number of tags.
            model = svm.SVC(C=cost, gamma=gamma, cache_size=400).fit(x, labels)
            support = x[model.support_]
            arrays = {"weights": model.dual_coef_.toarray()[0], "bias": model.intercept_}
            kernel = {
                "gamma": np.array([gamma]),
                "columns": support.indices,
                "starts": support.indptr,
            }
            return BagOfTags(vocabulary, arrays | kernel)

        return {"kernel": "rbf", "cost": cost}, fit

    rbf_costs = settings.rbf_costs
    if rbf_costs and settings.linear_costs and len(labels) > MAX_RBF_PHOTOS:
        log.warning("bot: above %d photos, only the linear kernel is tried", MAX_RBF_PHOTOS)
        rbf_costs = ()
    return _choose(job, [*map(linear, settings.linear_costs), *map(rbf, rbf_costs)])


_ANALYSERS: dict[str, dict[str, Any]] = {
    "words": {"token_pattern": r"\S+"},
    "characters": {"analyzer": "char_wb", "ngram_range": (3, 5)},
}


def _vectoriser(name: str, **options: Any) -> TfidfVectorizer:
    return TfidfVectorizer(lowercase=False, sublinear_tf=True, **_ANALYSERS[name], **options)


def _texts(tag_lists: Iterable[Tags]) -> list[str]:
    return [" ".join(tags) for tags in tag_lists]


@dataclasses.dataclass(frozen=True)
class Ngrams:
    """Logistic regression on the TF-IDF of words and of their character 3- to 5-grams."""

    vectorisers: dict[str, TfidfVectorizer]
    weights: np.ndarray
    bias: np.ndarray

    def log_odds(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        """The log-odds that each photo is private."""
        if not tag_lists:
            return np.zeros(0)
        blocks = [self.vectorisers[name].transform(_texts(tag_lists)) for name in _ANALYSERS]
        return scipy.sparse.hstack(blocks) @ self.weights + self.bias

    def reads(self, tag: str) -> bool:
        """Whether it has a weight for any word or n-gram of `tag`."""
        return any(
            term in vectoriser.vocabulary_
            for vectoriser in self.vectorisers.values()
            for term in vectoriser.build_analyzer()(tag)
        )

    def to_files(self) -> ModelFiles:
        """What to store of it."""
        terms = {name: v.get_feature_names_out().tolist() for name, v in self.vectorisers.items()}
        arrays = {f"idf_{name}": vectoriser.idf_ for name, vectoriser in self.vectorisers.items()}
        arrays |= {"weights": self.weights, "bias": self.bias}
        return ModelFiles("ngram", {}, arrays, {"vocabulary.json": json.dumps(terms)})

    @classmethod
    def from_files(cls, files: ModelFiles) -> "Ngrams":
        """Undoes `to_files`."""
        vectorisers = {}
        for name, terms in json.loads(files.texts["vocabulary.json"]).items():
            vectorisers[name] = _vectoriser(name, vocabulary=terms)
            vectorisers[name].idf_ = files.arrays[f"idf_{name}"]
        return cls(vectorisers, files.arrays["weights"], files.arrays["bias"])


def train_ngrams(job: Job) -> Trained:
    """Chooses C on validation."""
    texts = _texts(job.train.tags)
    # Terms of one photo only are dropped, except in data so sparse that they are all there is.
    words = collections.Counter(word for text in texts for word in set(text.split()))
    least = 2 if len(texts) > 500 and max(words.values()) > 1 else 1
    vectorisers = {name: _vectoriser(name, min_df=least) for name in _ANALYSERS}
    x = scipy.sparse.hstack([v.fit_transform(texts) for v in vectorisers.values()], format="csr")

    def candidate(cost: float) -> Candidate:
        def fit() -> Ngrams:
            model = linear_model.LogisticRegression(solver="liblinear", random_state=job.seed)
            fit_logistic(model, cost, x, job.train.labels)
            return Ngrams(vectorisers, model.coef_[0], model.intercept_)

        return {"cost": cost}, fit

    return _choose(job, [candidate(cost) for cost in job.settings.ngram.costs])
