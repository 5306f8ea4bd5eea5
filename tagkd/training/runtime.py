"""Settings for a whole process. Launchers apply them; importing the library changes nothing."""

import ctypes
import os
import platform
import sys

from tagkd.core.caches import writable_cache

_LEAST_SECONDS = "jax_persistent_cache_min_compile_time_secs"
# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


def cache_compilations() -> None:
    """Keeps compiled programs between runs, unless the user has set JAX's cache up already.

    It does not import JAX, which takes seconds and which a scan may not need.
    """
    jax = sys.modules.get("jax")
    if jax:
        is_set_up = jax.config.jax_compilation_cache_dir is not None
    else:
        is_set_up = "JAX_COMPILATION_CACHE_DIR" in os.environ
    if is_set_up or not (folder := writable_cache("xla")):
        return
    settings = {"jax_compilation_cache_dir": str(folder), _LEAST_SECONDS: 0}
    for name, value in settings.items():
        if jax:
            jax.config.update(name, value)
        else:
            os.environ[name.upper()] = str(value)


def reuse_freed_memory() -> None:
    """Makes glibc keep large blocks that are freed. Call it before JAX starts its threads.

    On a CPU, XLA allocates each step's scratch space anew. By default glibc maps and unmaps a block
    that large each time, and a fifth of the step goes on page faults. Only the main arena can hold
    such a block, so it becomes the only one.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def release_freed_memory() -> None:
    """Hands back what glibc has kept. The next phase of a job may have no use for such blocks."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def prepare(is_interactive: bool = False) -> None:
    """Applies the settings above. In a program or a notebook of your own, call it first.

    A process that `is_interactive`, as a page is, takes a GPU's memory only as it needs it. JAX
    would hold three quarters of it for as long as the page is open.
    """
    if is_interactive:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    reuse_freed_memory()
    cache_compilations()
