"""A cheap baseline that is stronger than the paper's: logistic regression on n-grams."""

import collections
import dataclasses
import functools
import json
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfVectorizer

from tagkd.core.logistic import fit_logistic
from tagkd.core.model_files import ModelFiles
from tagkd.data.inputs import Inputs
from tagkd.privacy import familiarity
from tagkd.privacy.jobs import Classifier, Family, Job, Trained
from tagkd.privacy.selection import Candidate, best_on_validation

_ANALYSERS: dict[str, dict[str, Any]] = {
    "words": {"token_pattern": r"\S+"},
    "characters": {"analyzer": "char_wb", "ngram_range": (3, 5)},
}


def _vectoriser(name: str, **options: Any) -> TfidfVectorizer:
    return TfidfVectorizer(lowercase=False, sublinear_tf=True, **_ANALYSERS[name], **options)


def _texts(inputs: Inputs) -> list[str]:
    return [" ".join(tags) for tags in inputs.tags]


@dataclasses.dataclass(frozen=True)
class Ngrams(Classifier):
    """Logistic regression on the TF-IDF of words and of their character 3- to 5-grams."""

    vectorisers: dict[str, TfidfVectorizer]
    weights: np.ndarray
    bias: np.ndarray

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """The log-odds that each photo is private."""
        if not inputs:
            return np.zeros(0)
        texts = _texts(inputs)
        blocks = [self.vectorisers[name].transform(texts) for name in _ANALYSERS]
        return scipy.sparse.hstack(blocks) @ self.weights + self.bias

    def reads(self, tag: str) -> bool:
        """Whether it has met any word of `tag`."""
        return len(self.unfamiliar_words(tag)) < len(tag.split())

    def unfamiliar_words(self, tag: str) -> list[str]:
        """The words that it knows at most by some of their n-grams."""
        is_known = self.vectorisers["words"].vocabulary_.__contains__
        return [word for word in tag.split() if not familiarity.is_familiar(word, is_known)]

    def to_files(self) -> ModelFiles:
        """What to store of it."""
        arrays = {"weights": self.weights, "bias": self.bias}
        terms = {}
        for name, vectoriser in self.vectorisers.items():
            arrays[f"idf_{name}"] = vectoriser.idf_
            terms[name] = vectoriser.get_feature_names_out().tolist()
        return ModelFiles("ngram", {}, arrays, {"vocabulary.json": json.dumps(terms)})

    @classmethod
    def from_files(cls, files: ModelFiles) -> Self:
        """Undoes `to_files`."""
        vectorisers = {}
        for name, terms in json.loads(files.texts["vocabulary.json"]).items():
            vectorisers[name] = _vectoriser(name, vocabulary=terms)
            vectorisers[name].idf_ = files.arrays[f"idf_{name}"]
        return cls(vectorisers, files.arrays["weights"], files.arrays["bias"])


def train(job: Job) -> Trained:
    """Chooses C on validation."""
    texts = _texts(job.train.inputs)
    # Terms of one photo only are dropped, except in data so sparse that they are all there is.
    words = collections.Counter(word for text in texts for word in set(text.split()))
    least = 2 if len(texts) > 500 and max(words.values()) > 1 else 1
    vectorisers = {name: _vectoriser(name, min_df=least) for name in _ANALYSERS}
    blocks = [vectoriser.fit_transform(texts) for vectoriser in vectorisers.values()]
    features = scipy.sparse.hstack(blocks, format="csr")

    def fit(cost: float) -> Ngrams:
        model = linear_model.LogisticRegression(solver="liblinear", random_state=job.seed)
        fit_logistic(model, cost, features, job.train.labels)
        return Ngrams(vectorisers, model.coef_[0], model.intercept_)

    candidates = [
        Candidate({"cost": cost}, functools.partial(fit, cost)) for cost in job.settings.ngram.costs
    ]
    return best_on_validation(job, candidates)


FAMILY = Family(train, Ngrams.from_files)
