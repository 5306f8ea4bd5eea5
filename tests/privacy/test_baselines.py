import numpy as np
import pytest
from sklearn import svm

from tagkd.core import metrics
from tagkd.privacy.families import bot, ngram
from tests.helpers import tiny_job


def test_the_rbf_margin_is_scikit_learns():
    job = tiny_job(bot={"linear_costs": (), "rbf_costs": (2,)})
    ours = bot.train(job).classifier
    x, new = (bot.multi_hot(part.tags, ours.vocabulary) for part in (job.train, job.validation))
    theirs = svm.SVC(C=2, gamma=len(job.train) / x.nnz).fit(x, job.train.labels)
    np.testing.assert_allclose(ours.log_odds(job.validation.inputs), theirs.decision_function(new))


def test_multi_hot_counts_unknown_tags_once():
    x = bot.multi_hot([("b", "x", "y"), ("a",)], ["[UNK]", "a", "b"])
    assert x.toarray().tolist() == [[1, 0, 1], [0, 1, 0]]


def test_validation_chooses_the_cost():
    def fit(*costs):
        job = tiny_job(1400, ngram={"costs": costs})
        trained = ngram.train(job)
        log_odds = trained.classifier.log_odds(job.validation.inputs)
        return metrics.average_precision(job.validation.labels, log_odds), trained.details["cost"]

    best = max(fit(1e4), fit(1), fit(1e-4))
    assert fit(1e4, 1, 1e-4) == pytest.approx(best)
    assert best[0] > 0.5
