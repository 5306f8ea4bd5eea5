import math

import numpy as np
import pytest

from tagkd.core.calibration import Reliability, calibration_scores


@pytest.mark.parametrize(
    ("labels", "p", "ece"),
    [
        ([1, 0], [0.5, 0.5], 0),
        ([1], [0.5], 0.5),
        ([1, 0], [1.0, 0.0], 0),
        ([0, 1], [1.0, 0.9], 0.45),  # 1.0 shares the last bin: apart, they would give 0.55.
        ([1, 1], [0.7, 0.3], 0.2),  # Both have the confidence 0.7, which starts a bin.
        ([1, 0], [0.7, 0.69], 0.495),  # These lie on either side of that edge.
        ([1, 1, 1, 0, 0], [0.8, 0.8, 0.8, 0.8, 0.05], 0.05),
    ],
)
def test_ece_by_hand(labels, p, ece):
    reliability = Reliability.of(np.array(labels), np.array(p))
    assert reliability.expected_calibration_error == pytest.approx(ece)


def test_brier_and_nll_by_hand():
    scores = calibration_scores(np.array([1, 0]), np.log([4.0, 1.0]))
    assert (scores["brier"], scores["nll"]) == pytest.approx((0.145, -math.log(0.4) / 2))
