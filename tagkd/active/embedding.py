"""The fixed map from image features to the vectors on which a linear classifier learns."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

BIAS = 0.3  # The constant last entry of every vector, beside others of about unit length.


class Affine(NamedTuple):
    """`x @ kernel + bias`."""

    kernel: np.ndarray  # [inputs, outputs]
    bias: np.ndarray  # [outputs]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=np.float64))[..., None]
    return vectors / np.maximum(lengths, 1e-30).astype(vectors.dtype)


def chunks(count: int, size: int = 8192) -> Iterator[slice]:
    """Slices that cover `count` rows, so that no large temporary array is needed."""
    return (slice(start, start + size) for start in range(0, count, size))


def _aligned(rows: int, columns: int) -> np.ndarray:
    """An empty float32 array on a 64-byte boundary, which JAX on a CPU uses without a copy."""
    spare = np.empty(rows * columns + 16, np.float32)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


@dataclasses.dataclass(frozen=True)
class Embedding:
    """Centres features on the unit sphere, applies layers with ReLU between, and appends `BIAS`."""

    centre: np.ndarray
    layers: tuple[Affine, ...] = ()

    @classmethod
    def fit(cls, features: np.ndarray) -> "Embedding":
        """An embedding without layers, centred on `features`."""
        total = sum(
            unit(features[chunk]).sum(axis=0, dtype=np.float64) for chunk in chunks(len(features))
        )
        return cls(np.asarray(total / len(features), np.float32))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        width = len(self.layers[-1].bias if self.layers else self.centre)
        result = _aligned(len(features), width + 1)
        result[:, -1] = BIAS
        for chunk in chunks(len(features)):
            x = unit(unit(features[chunk]) - self.centre)
            for depth, (kernel, bias) in enumerate(self.layers):
                x = (np.maximum(x, 0) if depth else x) @ kernel + bias
            result[chunk, :-1] = x
        return result

    def gram(self, features: np.ndarray) -> np.ndarray:
        """`X.T @ X` of the embedded `features`."""
        embedded = (self(features[chunk]) for chunk in chunks(len(features)))
        return np.asarray(sum((x.T @ x).astype(np.float64) for x in embedded), np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        """What to store of it."""
        arrays = {"centre": self.centre}
        for depth, (kernel, bias) in enumerate(self.layers):
            arrays |= {f"kernel_{depth}": kernel, f"bias_{depth}": bias}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Embedding":
        """Undoes `arrays`."""
        depths = range(sum(name.startswith("kernel_") for name in arrays))
        layers = tuple(Affine(arrays[f"kernel_{d}"], arrays[f"bias_{d}"]) for d in depths)
        return cls(arrays["centre"], layers)
