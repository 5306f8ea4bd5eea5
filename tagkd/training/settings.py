"""How the training loop runs. Imports no JAX, so that configs load quickly."""

import dataclasses

from tagkd.core.settings import check_range


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    """AdamW with a learning rate that rises linearly, then falls linearly to zero."""

    learning_rate: float = 1e-3
    epochs: int = 3
    batch_size: int = 32  # Examples in one update, over all devices and microbatches.
    accumulate: int = 1  # Microbatches in which each device computes its share, to save memory.
    warmup: float = 0.1  # The share of training in which the learning rate rises.
    weight_decay: float = 0.01  # Of matrices; not of biases or normalisation.
    max_gradient_norm: float = 1.0
    checkpoint_seconds: float = 120.0  # Between checkpoints. Each epoch ends with one too.

    def __post_init__(self) -> None:
        check_range(self, "epochs", "batch_size", "accumulate", least=1)
        check_range(self, "learning_rate", "max_gradient_norm", above=True)
        check_range(self, "weight_decay", "checkpoint_seconds")
        check_range(self, "warmup", below=1)

    def rate_at(self, progress: float) -> float:
        """The learning rate when the share `progress` of training is done."""
        if progress < self.warmup:
            return self.learning_rate * progress / self.warmup
        return self.learning_rate * (1 - progress) / (1 - self.warmup)
