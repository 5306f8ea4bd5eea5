"""Runs each contender in a process of its own, so that its peak memory is its own too."""

import concurrent.futures
import contextlib
import importlib.metadata
import multiprocessing
import os
import pathlib
import platform
import re
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tagkd.core import files
from tagkd.reports.tables import Table
from tagkd.runs.folder import library_versions

_PEERS = ("torch", "onnxruntime", "scikit-activeml", "cleanlab")


@contextlib.contextmanager
def process() -> Iterator[Callable[..., Any]]:
    """Yields `call(function, *arguments)`, which runs in one new process that keeps its state."""
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        yield lambda function, *args, **options: pool.submit(function, *args, **options).result()


def rates(work: Callable[[], object], items: int, rounds: int) -> list[float]:
    """Items a second in each round. A round repeats `work` for at least a quarter of a second."""
    found = []
    for _ in range(rounds):
        start, repeats = time.perf_counter(), 0
        while not repeats or time.perf_counter() - start < 0.25:
            work()
            repeats += 1
        found.append(repeats * items / (time.perf_counter() - start))
    return found


def peak_gigabytes() -> float:
    """The most memory that this process has had resident."""
    status = pathlib.Path("/proc/self/status")
    if status.exists():  # `ru_maxrss` would count the parent's peak too.
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e9
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def machine() -> dict[str, Any]:
    """The processor and the libraries."""
    info = pathlib.Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    names = re.findall(r"model name\s*: (.*)", text) or [platform.processor()]
    installed = {found.name: found.version for found in importlib.metadata.distributions()}
    peers = {name: installed[name] for name in _PEERS if name in installed}
    return {
        "processor": names[0],
        "cores": os.cpu_count(),
        "vector_units": sorted(set(re.findall(r"\b(avx2|avx512f|avx512_bf16|amx_bf16)\b", text))),
        "versions": library_versions() | peers,
    }


def spread(values: Sequence[float] | np.ndarray) -> str:
    """The median, with the range."""
    return "{:.2f} ({:.2f} to {:.2f})".format(*np.quantile(values, [0.5, 0, 1]))


def table(title: str, rows: Sequence[Mapping[str, Any]]) -> str:
    """Rows with the same keys, to print."""
    cells = [[f"{x:.3f}" if isinstance(x, float) else str(x) for x in row.values()] for row in rows]
    return Table(title, list(rows[0]), cells).text()


def save(path: str, **content: Any) -> None:
    """Writes the measurements, with the machine that made them, if there is a `path`."""
    if path:
        files.write_json(files.absolute(path), {"format": 1, "machine": machine(), **content})
