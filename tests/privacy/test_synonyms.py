import dataclasses

import numpy as np
import pytest

from tagkd.core.errors import UserError
from tagkd.data.augmentation import swap
from tagkd.privacy import networks, synonyms
from tagkd.privacy.families import bert
from tagkd.privacy.jobs import PretrainedModels
from tests.helpers import tiny_job

WORDS = [f"word{number}" for number in range(40)]


def test_training_and_attack_have_no_synonym_in_common():
    seen = synonyms.half_of(lambda tag: WORDS, held_out=False)
    unseen = synonyms.half_of(lambda tag: WORDS[::-1], held_out=True)
    assert sorted(seen("kid") + unseen("child")) == sorted(WORDS)
    assert 10 < len(seen("kid")) < 30


def test_a_tag_is_swapped_with_the_given_chance_if_it_has_synonyms():
    table = {"kid": ["child", "goat"]}
    lists = swap([("kid", "sea")] * 2000, lambda x: table.get(x, []), 0.3, np.random.default_rng(0))
    assert set(lists) == {("kid", "sea"), ("child", "sea"), ("goat", "sea")}
    assert lists.count(("kid", "sea")) / 2000 == pytest.approx(0.7, abs=0.04)


def test_a_student_sees_synonyms_and_its_teacher_the_real_tags(monkeypatch):
    monkeypatch.setattr(synonyms, "for_training", lambda pretrained: lambda tag: ["sea"])
    shown = []

    def teacher(inputs):
        shown.extend(inputs.tags)
        return np.zeros(len(inputs))

    job = dataclasses.replace(tiny_job(40, bert={"swap_tags": 0.999}), teacher=teacher)
    start = bert.start(job)
    packed = networks.make_task(start, job).epoch(0)[0]().inputs
    assert shown == list(job.train.tags)
    assert set(packed.tokens[packed.segments >= 0]) == set(start.network.tokens([("sea",)])[0])


def test_without_wordnet_it_is_refused_before_training(monkeypatch):
    monkeypatch.setattr(synonyms.wordnet, "find_wordnet", lambda: "")
    job = tiny_job(student={"swap_tags": 0.1})
    pretrained = PretrainedModels(job.settings, job.train)
    assert list(bert.prepare(pretrained, is_student=False)) == ["encoder"]
    with pytest.raises(UserError, match="swap_tags needs synonyms"):
        bert.prepare(pretrained, is_student=True)
