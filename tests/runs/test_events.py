import pytest
from etils import epath
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from tagkd.runs import event_files

LOSSES = [
    {"curve": "model=a/b split=1", "model": "a/b", "split": 1, "step": 10 * x, "loss": 1 / x}
    for x in (1, 2, 3)
]


def scalars(reader, run, tag):
    return [(event.step, event.value) for event in reader.Reload().Scalars(run, tag)]


def test_a_running_tensorboard_sees_each_point_once_as_the_curve_grows(tmp_path):
    event_files.write(epath.Path(tmp_path), LOSSES[:2])
    reader = EventMultiplexer().AddRunsFromDirectory(str(tmp_path / "tensorboard"))
    assert scalars(reader, "model=a,b,split=1", "loss") == [(10, 1), (20, 0.5)]
    event_files.write(epath.Path(tmp_path), [*LOSSES[:2], LOSSES[2] | {"validation_score": 0.75}])
    assert scalars(reader, "model=a,b,split=1", "loss")[1:] == [
        (20, 0.5),
        (30, pytest.approx(1 / 3)),
    ]
    assert reader.Runs()["model=a,b,split=1"]["scalars"] == ["loss", "validation_score"]


def test_the_step_of_active_learning_is_the_number_of_labels(tmp_path):
    point = {"curve": "method=x", "labels": 25, "accuracy": 0.5, "entropies": [1, 2]}
    event_files.write(epath.Path(tmp_path), [point])
    reader = EventMultiplexer().AddRunsFromDirectory(str(tmp_path / "tensorboard"))
    assert scalars(reader, "method=x", "accuracy") == [(25, 0.5)]
