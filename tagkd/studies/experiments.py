"""The experiments that can be swept."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from tagkd.active.settings import ActiveSettings
from tagkd.active.simulation import experiment as active
from tagkd.core import files
from tagkd.privacy.experiments import kd, semi
from tagkd.privacy.names import parse_models
from tagkd.privacy.own_losses import own_loss
from tagkd.privacy.settings import KdSettings, SemiSettings
from tagkd.runs.folder import Row


class Experiment(NamedTuple):
    """What a sweep needs of one."""

    settings: type  # The dataclass of its config.
    run: Callable[[Any, files.PathLike], Row]
    check: Callable[[Any], None]  # Refuses unknown names in its settings. It reads no data.
    measure: str  # What a sweep chooses by.


def _check_kd(settings: KdSettings) -> None:
    parse_models(settings)
    own_loss(settings.distill.loss)


def _check_semi(settings: SemiSettings) -> None:
    semi.checked_models(settings)
    own_loss(settings.distill.loss)


EXPERIMENTS = {
    "kd": Experiment(
        KdSettings, functools.partial(kd.run, follow_loss=True), _check_kd, "average precision"
    ),
    "semi": Experiment(
        SemiSettings,
        functools.partial(semi.run, follow_loss=True),
        _check_semi,
        "average precision",
    ),
    "active": Experiment(
        ActiveSettings, active.run, active.check_methods, "accuracy along the curve"
    ),
}
