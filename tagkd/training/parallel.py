"""Everything that knows about devices. No other module calls `jax.pmap`."""

import contextlib
import contextvars
import dataclasses
import functools
import pathlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tagkd.core.errors import look_up, require
from tagkd.training import collectives

AXIS = "devices"
Tree = Any

_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("devices", default=None)


def devices() -> tuple[jax.Device, ...]:
    """The devices in use: all the local ones, except within `use_devices`."""
    return tuple(jax.local_devices()[: _limit.get()])


@contextlib.contextmanager
def use_devices(count: int) -> Iterator[None]:
    """Confines the work in this block to the first `count` local devices."""
    available = jax.local_device_count()
    require(1 <= count <= available, f"cannot use {count} devices: there are {available}")
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


def team_devices() -> tuple[jax.Device, ...]:
    """The devices of all the processes that are working together, one process after another."""
    if collectives.team_size() == 1:
        return devices()
    return tuple(sorted(jax.devices(), key=lambda device: device.process_index))


def describe_devices() -> list[str]:
    """The kind of each of those devices."""
    return [device.device_kind for device in team_devices()]


def _has_fast_bfloat16() -> bool:
    if jax.default_backend() != "cpu":
        # NVIDIA's GPUs have it from version 8 on, which Colab's T4 is not.
        return not re.match(r"[1-7]\.", str(getattr(devices()[0], "compute_capability", "")))
    info = pathlib.Path("/proc/cpuinfo")
    return info.exists() and "avx512_bf16" in info.read_text()


def compute_dtype(precision: str) -> Any:
    """The type of matrix products. `auto` is bfloat16 where the hardware has it, else float32."""
    auto = jnp.bfloat16 if _has_fast_bfloat16() else jnp.float32
    table = {"auto": auto, "float32": jnp.float32, "bfloat16": jnp.bfloat16}
    return look_up("precision", precision, table)


def pmap(
    function: Callable[..., Tree], donate: tuple[int, ...] = (), team: bool = False
) -> Callable[..., Tree]:
    """`function` on every device, over the first axis of each argument, which is named `AXIS`.

    With `team`, that axis goes on over the other processes' devices, and each process passes its
    own part. Equal functions share a compilation, so make them module-level or frozen dataclasses.
    """
    return _pmap(function, donate, team_devices() if team else devices())


@functools.lru_cache(maxsize=64)
def _pmap(
    function: Callable[..., Tree], donate: tuple[int, ...], on: tuple[jax.Device, ...]
) -> Callable[..., Tree]:
    def traced(*args: Tree) -> Tree:
        if on[0].platform == "cpu":
            return function(*args)
        with jax.default_matmul_precision("highest"):  # Or else float32 products are rounded.
            return function(*args)

    return jax.pmap(traced, AXIS, donate_argnums=donate, devices=on)


def compile_ahead(mapped: Any, *arguments: Tree) -> None:
    """Compiles what `pmap` gave for such arguments, without running it."""
    mapped.lower(*arguments).compile()


def put_on_devices(tree: Tree) -> Tree:
    """Sends slice `i` of each array's first axis to device `i`."""
    mesh = jax.sharding.Mesh(np.array(devices()), (AXIS,))
    return jax.device_put(tree, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(AXIS)))


def replicate(tree: Tree) -> Tree:
    """A copy of `tree` on each device, which is safe to donate."""
    count = len(devices())
    return jax.tree.map(lambda x: put_on_devices(np.stack([np.asarray(x)] * count)), tree)


def lend(tree: Tree) -> Tree:
    """Like `replicate`, for arrays that nothing changes or donates while they are in use.

    A CPU then needs no copy of those that lie at a multiple of 64 bytes, as JAX's own do.
    """
    count = len(devices())
    return jax.tree.map(lambda x: put_on_devices(np.broadcast_to(x, (count, *np.shape(x)))), tree)


def unreplicate(tree: Tree, copy: bool = True) -> Tree:
    """The first device's copy, in NumPy. Without `copy`, it is valid only until it is donated."""
    convert = np.array if copy else np.asarray
    return jax.tree.map(lambda x: convert(x.addressable_data(0)).reshape(x.shape[1:]), tree)


def shard(tree: Tree) -> Tree:
    """Reshapes [rows, ...] to [devices, rows, ...].

    Where the rows do not divide evenly, the first is repeated at the end. Callers drop or mask
    the repeats, which unlike zeros are sure to be valid input.
    """
    return jax.tree.map(lambda x: _divide(x, (len(devices()),)), tree)


def shard_in_team(tree: Tree, microbatches: int) -> Tree:
    """This process's share of a batch, divided likewise: [devices, microbatches, rows, ...]."""
    everyone = team_devices()
    first = everyone.index(devices()[0])
    own = np.s_[first : first + len(devices())]
    return jax.tree.map(lambda x: _divide(x, (len(everyone), microbatches))[own], tree)


def _divide(x: np.ndarray, leading: tuple[int, ...]) -> np.ndarray:
    if missing := -len(x) % int(np.prod(leading)):
        x = np.concatenate([x, np.repeat(x[:1], missing, axis=0)])
    return x.reshape(*leading, -1, *x.shape[1:])


def unshard(tree: Tree, rows: int) -> Tree:
    """Undoes `shard` on the host, keeping the first `rows` rows."""
    return jax.tree.map(lambda x: np.asarray(x).reshape(-1, *x.shape[2:])[:rows], tree)


@dataclasses.dataclass(frozen=True)
class InHalves:
    """`function(constants, batch)` for rows that are independent, on a CPU as two halves.

    XLA then runs one half's operations in the gaps between the other's, in which cores would idle.
    """

    function: Callable[[Tree, Tree], Tree]

    def __call__(self, constants: Tree, batch: Tree) -> Tree:
        half = len(jax.tree.leaves(batch)[0]) // 2
        if jax.default_backend() != "cpu" or not half:
            return self.function(constants, batch)
        first = self.function(constants, jax.tree.map(lambda x: x[:half], batch))
        second = self.function(constants, jax.tree.map(lambda x: x[half:], batch))
        return jax.tree.map(lambda *halves: jnp.concatenate(halves), first, second)


def map_rows(function: Callable[[Tree, Tree], Tree], replicated: Tree, batch: Tree) -> Tree:
    """`function(constants, batch)`, with the rows of `batch` divided among the devices."""
    rows = len(jax.tree.leaves(batch)[0])
    return unshard(pmap(InHalves(function))(replicated, shard(batch)), rows)
