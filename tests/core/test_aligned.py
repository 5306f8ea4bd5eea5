import jax
import numpy as np
import pytest

from tagkd.core import aligned
from tagkd.training import parallel


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="an accelerator needs its own copy")
def test_a_cpu_uses_aligned_weights_where_they_lie():
    weights = np.arange(60_000, dtype=np.float16).reshape(200, 300).T
    copied = aligned.copy(weights, np.float32)
    np.testing.assert_array_equal(copied, weights)
    lent = parallel.lend(copied)
    assert lent.addressable_data(0).unsafe_buffer_pointer() == copied.ctypes.data
