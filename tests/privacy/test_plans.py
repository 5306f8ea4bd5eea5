import numpy as np
import pytest

from tagkd.core.errors import UserError
from tagkd.core.settings import from_config
from tagkd.privacy.experiments import kd, semi
from tagkd.privacy.experiments.plans import Choose, CopyModel
from tagkd.privacy.names import ModelName, parse_models
from tagkd.privacy.settings import KdSettings, SemiSettings

LABELLED = np.arange(10)


def plan(chosen=None, **config):
    """The steps by name. No name may come twice."""
    settings = from_config(KdSettings, config)
    models = parse_models(settings)
    steps = kd.plan(settings, models, LABELLED, {models[0]: chosen} if chosen else {})
    assert len({step.name for step in steps}) == len(steps)
    return {step.name: step for step in steps}


def test_a_name_gives_the_family_and_the_teachers():
    config = {"models": ("bert", "compact_kd", "ensemble"), "distill": {"teachers": ("bot",)}}
    models = parse_models(from_config(KdSettings, config))
    assert models == [
        ModelName("bert"),
        ModelName("compact", is_student=True, teachers=(ModelName("bot"),)),
        ModelName("ensemble", teachers=(ModelName("bot"),)),
    ]
    assert tuple(map(str, models)) == config["models"]


@pytest.mark.parametrize(
    ("model", "teacher", "message"),
    [
        ("bot_kd", "bert", "unknown model 'bot_kd'"),
        ("bert_kd", "ensemble", "unknown teacher 'ensemble'"),
        ("ensemble", "bert_kd", "unknown teacher 'bert_kd'"),
    ],
)
def test_a_name_that_means_nothing_is_refused(model, teacher, message):
    with pytest.raises(UserError, match=message):
        plan(models=(model,), distill={"teachers": (teacher,)})


def test_teachers_come_first_and_once_and_validation_chooses_among_the_students():
    steps = plan(
        models=("bert_kd", "ngram", "ensemble", "bert"),
        distill={"teachers": ("bot", "bert"), "temperatures": (1, 3)},
        student={"warm_start": True, "bert_epochs": 7},
    )
    cool, hot = "candidates/bert_kd/T1.0", "candidates/bert_kd/T3.0"
    assert list(steps) == ["bot", "bert", cool, hot, "bert_kd", "ngram", "ensemble"]
    assert steps["bert_kd"] == Choose(
        "bert_kd", {1: cool, 3: hot}, "candidates/bert_kd", ("bot", "bert")
    )
    assert steps[hot].teachers == steps["ensemble"].members == ("bot", "bert")
    assert (steps[hot].distillation_temperature, steps[hot].warm_start) == (3, "bert")
    assert (steps["bert"].settings.bert.epochs, steps[hot].settings.bert.epochs) == (2, 7)


def test_a_borrowed_teacher_and_a_chosen_temperature_leave_one_training():
    steps = plan(chosen=4.0, models=("tagcnn_kd",), distill={"teacher_run": "other"})
    assert list(steps) == ["teachers/bert", "tagcnn_kd"]
    assert steps["teachers/bert"] == CopyModel("teachers/bert", "bert", "other")
    assert steps["tagcnn_kd"].teachers == ("teachers/bert",)
    assert steps["tagcnn_kd"].distillation_temperature == 4


def test_each_round_is_taught_by_the_one_before():
    settings = SemiSettings(models=("tagcnn_kd",), rounds=2)
    (model,) = parse_models(settings)
    steps = semi.rounds(model, settings, LABELLED, pool=np.arange(10, 30))
    names = ["labels10/bert/round0", "labels10/tagcnn_kd/round1", "labels10/tagcnn_kd/round2"]
    assert [step.name for step in steps] == names
    assert [step.teachers for step in steps] == [(), (names[0],), (names[1],)]
    assert [step.pool is None for step in steps] == [True, False, False]
