"""A pool whose feature rows are divided among the devices. All else is on every device.

The functions run inside `parallel.pmap`. `local` is this device's rows, padded with zeros.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from tagkd.training import parallel
from tagkd.training.parallel import AXIS


def divide(rows: np.ndarray) -> jax.Array:
    """Places `rows` [n, width] on the devices."""
    if missing := -len(rows) % len(parallel.devices()):
        rows = np.pad(rows, [(0, missing), (0, 0)])
    return parallel.put_on_devices(parallel.shard(rows))


def gather(values: jax.Array, count: int) -> jax.Array:
    """Every device's `values` for its own rows, joined into those of all `count` photos."""
    return jax.lax.all_gather(values, AXIS, tiled=True)[:count]


def own_share(values: jax.Array, local: jax.Array) -> jax.Array:
    """Of `values` for all photos, those that go with this device's rows."""
    missing = len(local) * jax.lax.axis_size(AXIS) - len(values)
    padded = jnp.pad(values, [(0, missing)] + [(0, 0)] * (values.ndim - 1))
    return jax.lax.dynamic_slice_in_dim(padded, jax.lax.axis_index(AXIS) * len(local), len(local))


def take(local: jax.Array, indices: jax.Array) -> jax.Array:
    """The rows at `indices`, wherever they lie. `NO_PHOTO` gives zeros."""
    at = indices - jax.lax.axis_index(AXIS) * len(local)
    here = (at >= 0) & (at < len(local))
    return jax.lax.psum(jnp.where(here[:, None], local[jnp.where(here, at, 0)], 0), AXIS)


def narrow(local: jax.Array, indices: jax.Array) -> jax.Array:
    """This device's share of a smaller pool, which has just the rows at `indices`."""
    rows = take(local, indices)
    each = math.ceil(len(indices) / jax.lax.axis_size(AXIS))
    return own_share(rows, rows[:each])


def _fold(
    local: jax.Array, chosen: jax.Array, add: Callable[..., jax.Array], start: jax.Array
) -> jax.Array:
    """Folds `add(total, rows, real)` over blocks of the rows that are `chosen` [photos].

    The time grows with those rows, and not with the pool. Padding is zeros, and is not `real`.
    """
    block = min(len(chosen), 256)
    (indices,) = jnp.nonzero(chosen, size=len(chosen) + block, fill_value=-1)

    def add_block(turn: jax.Array, total: jax.Array) -> jax.Array:
        some = jax.lax.dynamic_slice_in_dim(indices, turn * block, block)
        return add(total, take(local, some), some >= 0)

    return jax.lax.fori_loop(0, (chosen.sum() + block - 1) // block, add_block, start)


def nearest(local: jax.Array, points: jax.Array, chosen: jax.Array) -> jax.Array:
    """Each of `points`' largest product with a row that is `chosen`; -inf if none is."""

    def add(best: jax.Array, rows: jax.Array, real: jax.Array) -> jax.Array:
        return jnp.maximum(best, jnp.where(real, points @ rows.T, -jnp.inf).max(axis=1))

    return _fold(local, chosen, add, jnp.full(len(points), -jnp.inf))


def gram(local: jax.Array, chosen: jax.Array) -> jax.Array:
    """`X.T @ X` of the rows that are `chosen`."""
    zeros = jnp.zeros((local.shape[1], local.shape[1]))
    return _fold(local, chosen, lambda total, rows, _: total + rows.T @ rows, zeros)


def correlate(local: jax.Array, values: jax.Array) -> jax.Array:
    """`rows.T @ values` over all photos, as [width, columns]."""
    own = own_share(values, local)
    block = min(len(local), 1024)
    whole = len(local) // block

    def add(index: jax.Array, total: jax.Array) -> jax.Array:
        x = jax.lax.dynamic_slice_in_dim(local, index * block, block)
        y = jax.lax.dynamic_slice_in_dim(own, index * block, block)
        return total + y.T @ x

    # In one product, XLA would make a transposed copy of the whole pool.
    rest = own[whole * block :].T @ local[whole * block :]
    return jax.lax.psum(jax.lax.fori_loop(0, whole, add, rest), AXIS).T
