"""Runs a network over token sequences, in packed batches on every device."""

import dataclasses
from collections.abc import Sequence

import flax.linen as nn
import jax
import numpy as np

from tagkd.core.console import progress
from tagkd.data import packing
from tagkd.runs import hosts
from tagkd.training import collectives, parallel
from tagkd.training.parallel import Tree


@dataclasses.dataclass(frozen=True)
class Apply:
    """A module as a pure function of its parameters and a batch. Equal ones share a compilation."""

    module: nn.Module

    def __call__(self, params: Tree, batch: Tree) -> Tree:
        return self.module.apply({"params": params}, batch)


def layout_for(length: int, slots: int) -> packing.Layout:
    """The shape of a batch that is scored at once, over all devices."""
    tokens_per_device = 2048 if jax.default_backend() == "cpu" else 8192
    rows = len(parallel.devices()) * max(1, tokens_per_device // length)
    return packing.Layout(rows, length, slots)


def score_sequences(
    module: nn.Module,
    replicated_params: Tree,
    sequences: Sequence[packing.Tokens],
    length: int,
    slots: int,
    label: str = "scoring",
) -> np.ndarray:
    """The output of `module` for each of one or more sequences, as [sequences, outputs].

    They are packed into rows of `length` tokens and `slots` sequences. None is cut: longer ones
    get rows of a second shape, whose length is a power of two. Processes that work together each
    score a share.
    """
    own = hosts.share(sequences)
    # A process whose share is empty scores the first sequence, to learn the outputs' width.
    scored = _score(module, replicated_params, own or sequences[:1], length, slots, label)
    results = np.empty((len(sequences), scored.shape[1]), np.float32)
    by_process = collectives.gather_arrays("scores", {"outputs": scored[: len(own)]})
    for process, share in enumerate(by_process):
        results[process :: len(by_process)] = share["outputs"]
    return results


def _score(
    module: nn.Module,
    replicated_params: Tree,
    sequences: Sequence[packing.Tokens],
    length: int,
    slots: int,
    label: str,
) -> np.ndarray:
    apply = parallel.pmap(parallel.InHalves(Apply(module)))
    lengths = np.array([len(sequence) for sequence in sequences])
    long_length = 1 << int(lengths.max() - 1).bit_length()
    indices_by_width = {length: np.flatnonzero(lengths <= length)}
    if lengths.max() > length:
        indices_by_width[long_length] = np.flatnonzero(lengths > length)
    outputs = []
    owners = []
    with progress(label, len(sequences), "photos") as bar:
        for width, indices in indices_by_width.items():
            layout = layout_for(width, slots)
            members = [sequences[index] for index in indices.tolist()]
            for plan in packing.plan_batches(lengths[indices].tolist(), layout):
                batch = packing.pack(members, plan, layout)
                outputs.append(apply(replicated_params, parallel.shard(batch)))
                owners.append(np.where(batch.indices >= 0, indices[batch.indices], -1).ravel())
                jax.block_until_ready(outputs[-2:-1])  # One batch ahead keeps the bar truthful.
                bar.update(sum(map(len, plan)))
    results = np.empty((len(sequences), outputs[0].shape[-1]), np.float32)
    for output, owner in zip(outputs, owners, strict=True):
        filled = owner >= 0
        results[owner[filled]] = np.asarray(output).reshape(len(owner), -1)[filled]
    return results
