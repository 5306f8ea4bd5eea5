"""Runs a network that is loaded, and JAX with it, only when a picture needs it."""

import contextlib
import functools
import importlib.util
import os
import platform
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tagkd.features.cache import Cache


def batch_size() -> int:
    """Pictures computed at once. On a CPU, more would push the activations out of its cache."""
    import jax

    from tagkd.training import parallel

    return len(parallel.devices()) * (8 if jax.default_backend() == "cpu" else 32)


def precision() -> str:
    """The type of matrix products that suits this machine.

    It is part of a cached result's fingerprint. So it is cached too, and a scan that finds all of
    its results does not load JAX.
    """
    visible = [os.environ.get(name) for name in ("JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES")]
    plugins = [importlib.util.find_spec(name) is not None for name in ("jax_plugins", "libtpu")]
    cache = Cache("precision", platform.node(), visible, plugins)
    if known := cache.get([b""]):
        return known[b""].decode()

    from tagkd.training import parallel

    name = np.dtype(parallel.compute_dtype("auto")).name
    cache.put({b"": name.encode()})
    return name


class LoadedNetwork(NamedTuple):
    """A pure function from parameters and pixels to a tree of arrays, with those parameters."""

    function: Callable[[Any, Any], Any]
    params: Any
    dtype: Any  # Of its matrix products.


class LazyNetwork:
    """Holds one copy of the weights on each device. It is safe under threads."""

    def __init__(self, load: Callable[[], LoadedNetwork]):
        self._load = functools.cache(load)
        self._turn = threading.Lock()
        self._is_unasked = threading.Lock()  # Taken for good by the first `load_ahead`.
        self._params: dict[Any, Any] = {}  # By the devices that hold them.

    def load_ahead(self) -> None:
        """Starts to load it on a thread of its own. Any fault shows when the network is called."""
        if self._is_unasked.acquire(blocking=False):
            threading.Thread(target=self._load_quietly).start()

    def _load_quietly(self) -> None:
        with self._turn, contextlib.suppress(Exception):
            self._load()

    def __call__(self, pixels: np.ndarray, rows: int = 0) -> Any:
        """The network's outputs for uint8 `pixels` [n, size, size, 3].

        Two shapes are compiled: a batch of `rows`, by default `batch_size()`, and one picture.
        """
        import jax

        from tagkd.training import parallel

        rows = rows or batch_size()
        with self._turn:
            function, params = self._on_devices()
            outputs = []
            while len(pixels):
                size = rows if 2 * len(pixels) > rows else 1
                batch = np.zeros((size, *pixels.shape[1:]), np.uint8)
                count = min(size, len(pixels))
                batch[:count], pixels = pixels[:count], pixels[count:]
                output = parallel.map_rows(function, params, batch)
                outputs.append(jax.tree.map(lambda x, count=count: x[:count], output))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *outputs)

    def _on_devices(self) -> tuple[Callable[[Any, Any], Any], Any]:
        from tagkd.models import parameters
        from tagkd.training import parallel

        network = self._load()
        devices = parallel.devices()
        if devices not in self._params:
            rounded = parameters.for_inference(network.params, network.dtype)
            self._params[devices] = parallel.lend(rounded)
        return network.function, self._params[devices]
