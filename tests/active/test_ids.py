import numpy as np
import pytest

import tagkd


def test_whole_numbers_serve_as_ids(world):
    learner = tagkd.Learner(tagkd.Pool.create(range(101), world.features), world.classes)
    learner.tell({0: "cat", np.int64(1): "dog", "2": "owl"})
    learner.skip(2)
    assert learner.labels == {"0": "cat", "1": "dog"}
    with pytest.raises(tagkd.UserError, match="text or a whole number"):
        learner.tell({0.5: "cat"})
