"""What the compact model learns besides its photos: everyday lessons, and other languages."""

import dataclasses
import tomllib

import numpy as np
import pytest

from tagkd import Predictor
from tagkd.core.errors import UserError
from tagkd.data.inputs import Inputs
from tagkd.privacy.families import compact, compact_languages, compact_lessons
from tagkd.privacy.families.compact import Compact
from tagkd.privacy.pixels import concepts
from tests.helpers import tiny_job

SMALL = {"buckets": 1 << 14, "epochs": 3, "batch_size": 64, "learning_rate": 0.03}
MEANINGS = {"familie": "family", "семья": "family", "паспорт": "passport", "berg": "mountain"}


def test_the_lessons_have_the_concepts_of_scan_and_no_tag_on_both_sides():
    table = tomllib.loads(compact_lessons.TABLE.read_text(encoding="utf-8"))
    assert set(table["private"]) == set(concepts.read_table().concepts)
    topics = compact_lessons.read_topics()
    private = set().union(*topics.private)
    assert private.isdisjoint(set().union(*topics.harmless))
    lessons = compact_lessons.draw(topics, 200, np.random.default_rng(0))
    assert [not private.isdisjoint(tags) for tags in lessons.tag_lists] == list(lessons.labels == 1)


def test_neighbours_are_weighed_by_their_count_and_their_cosine():
    tags = np.array([[1, 0, 0], [0.95, np.sqrt(1 - 0.95**2), 0]])
    words = np.array([[1.0, 0, 0], [0, 0, 1.0]])
    weights = compact_languages.neighbour_weights(words, tags, np.array([1, 3])).toarray()
    np.testing.assert_allclose(weights, [np.array([1, 3 / np.e]) / (1 + 3 / np.e), [0, 0]])


def _languages(pretrained):
    """An encoder that knows `MEANINGS`, and nothing else."""

    def vectors(words):
        meanings = MEANINGS | {"bald": "mountain"}
        seeds = [list(meanings.get(word, word).encode()) for word in words]
        return np.stack([np.random.default_rng(seed).normal(size=128) for seed in seeds])

    english = dict.fromkeys(set().union(*pretrained.photos.tags), 1e-4) | {"bald": 2e-6}
    foreign = dict.fromkeys([*MEANINGS, "quatsch", "bald", "ерунда"], 1e-5)
    return compact_languages.Languages(english, foreign, {x: x for x in foreign}, vectors, "")


@pytest.fixture(scope="module")
def student():
    settings = SMALL | {"lessons": 3000, "languages": ("de",), "encoder_words": False, "copies": 0}
    job = tiny_job(100, compact=settings)
    job = dataclasses.replace(job, teacher=lambda inputs: np.full(len(inputs), -1.0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compact_languages, "load", _languages)
        return Compact.from_files(compact.train(job).classifier.to_files())


def test_a_student_learns_its_lessons(student):
    topics = compact_lessons.read_topics()
    lessons = compact_lessons.draw(topics, 200, np.random.default_rng(1))
    assert np.mean((student.log_odds(Inputs(lessons.tag_lists)) > -1) == lessons.labels) > 0.8


def test_a_foreign_word_takes_the_vector_of_the_tag_that_it_means(student):
    borrowed = student.tag_vectors(MEANINGS)[:, :-1]
    own = student.tag_vectors(MEANINGS.values())[:, :-1]
    np.testing.assert_allclose(borrowed, own, atol=np.abs(own).max() / 100)
    assert student.unfamiliar_words("familie quatsch ерунда") == ["quatsch", "ерунда"]
    assert student.unfamiliar_words("bald") == ["bald"]  # It is English too, and stays so.
    assert student.reads("семья") and not student.reads("ерунда")
    lists = [("паспорт", "berg sea", "ерунда")]
    shorter = [lists[0][:at] + lists[0][at + 1 :] for at in range(3)]
    without = student.leave_one_out(Inputs(lists)).without
    np.testing.assert_allclose(without, student.log_odds(Inputs(shorter)), atol=1e-3)


def test_real_word_lists_are_cleaned_and_an_unknown_language_is_refused():
    settings = {"languages": ("de", "ru"), "language_words": 2000}
    job = tiny_job(compact=settings)
    own = dataclasses.replace(job.settings.compact, language_encoder=job.settings.encoder)
    pretrained = type(job.pretrained)(dataclasses.replace(job.settings, compact=own), job.train)
    languages = compact_languages.load(pretrained)
    assert [languages.spellings[x] for x in ("strasse", "семья")] == ["Strasse", "семья"]
    assert languages.is_english("house") and not languages.is_english("haus")
    with pytest.raises(UserError, match="language 'german'"):
        compact_languages.frequencies("german", 10)


@pytest.mark.parametrize(
    ("tags", "decision"),
    [
        ("bank statement, screenshot", "private"),
        ("boarding pass, airport", "private"),
        ("cat, sofa", "public"),
        ("baby elephant, zoo", "public"),
        ("Familie, Geburtstag, Mädchen", "private"),
        ("niña, cumpleaños", "private"),
        ("famille, anniversaire", "private"),
        ("семья, дети", "private"),
        ("горы, озеро", "public"),
    ],
)
def test_the_bundled_model_knows_everyday_words_and_other_languages(tags, decision):
    assert Predictor().predict_one(tags.split(",")).decision == decision
