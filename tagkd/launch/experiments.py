"""Starts an experiment, on one host or on several, and prints its summary."""

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Iterator, Sequence

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.core.runs import Row
from tagkd.launch import common, configs

EXPERIMENTS = {
    "kd": "tagkd.privacy.experiments.kd",
    "semi": "tagkd.privacy.experiments.semi",
    "analyze": "tagkd.privacy.analyses.analyze",
    "active": "tagkd.active.simulation.experiment",
}
_HOSTS_USAGE = """On several hosts, run the same command on each, with one of:
  --distributed   JAX finds the others, on TPU VMs and under Slurm or Open MPI.
  --coordinator=HOST:PORT --process_count=N --process_index=I   HOST runs process 0.
"""


def _take_job(arguments: Sequence[str]) -> tuple[tuple[str, int, int] | None, list[str]]:
    """The arguments of `distributed.initialize`, if the job has several processes; and the rest."""
    rest, values = [x for x in arguments if x != "--distributed"], []
    detect, others = len(rest) < len(arguments), len(rest)
    for name in ("coordinator", "process_count", "process_index"):
        value, rest = common.take_flag(name, rest)
        values.append(value)
    if len(rest) == others:
        return ("", 0, 0) if detect else None, rest
    address, count, index = values
    require(
        re.fullmatch(r".+:\d{1,5}", address)
        and count.isdecimal()
        and index.isdecimal()
        and int(index) < int(count),
        "give --coordinator=HOST:PORT, --process_count=N and a --process_index from 0 to N - 1",
    )
    return (address, int(count), int(index)), rest


@contextlib.contextmanager
def _output_to_errors() -> Iterator[None]:
    """Keeps what Gloo prints out of the results."""
    sys.stdout.flush()
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(output, 1)
        os.close(output)


def show(name: str, results: Row, workdir: str) -> None:
    """Prints the summary of `tagkd.reports.<name>`, and says where the report is."""
    print(importlib.import_module(f"tagkd.reports.{name}").summary(results))
    log.info("the report is %s", os.path.join(workdir, "report.html"))


def launch(name: str, usage: str, arguments: Sequence[str], *more: str) -> None:
    """Calls the experiment's `run(config, workdir, *more)`."""
    job, rest = _take_job(arguments)
    if parsed := configs.parse_experiment(name, f"{usage}\n{_HOSTS_USAGE}", rest):
        import jax  # Only once the flags are good.

        from tagkd.training import distributed, runtime

        runtime.prepare()
        config, workdir = parsed
        with _output_to_errors() if job else contextlib.nullcontext():
            if job:
                distributed.initialize(*job)
            results = importlib.import_module(EXPERIMENTS[name]).run(config, workdir, *more)
        if not job or jax.process_index() == 0:
            show(name, results, workdir)
