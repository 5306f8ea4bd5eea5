"""The trainings of a privacy experiment: one for each split, or for each of its seeds."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Training(NamedTuple):
    """All of a run's models, trained once."""

    split: int
    seed: int | None = None  # None in a run without `seeds`.
    is_first: bool = True  # Among those of its split.

    def __str__(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.identity.items())

    @property
    def folder(self) -> str:
        """Within the run's. That of a split's first seed is the split's own."""
        return f"split{self.split}" + ("" if self.is_first else f"/seed{self.seed}")

    @property
    def identity(self) -> dict[str, int]:
        """What tells its rows and its curves from those of the others."""
        return {"split": self.split} | ({} if self.seed is None else {"seed": self.seed})


def planned(splits: Iterable[int], seeds: Sequence[int]) -> list[Training]:
    """Those of a config, split by split."""
    if not seeds:
        return [Training(split) for split in splits]
    return [Training(split, seed, seed == seeds[0]) for split in splits for seed in seeds]


def of_rows(rows: Sequence[dict[str, Any]]) -> list[Training]:
    """Those that gave the rows of `results.json`."""
    splits = dict.fromkeys(row["split"] for row in rows)
    return planned(splits, list(dict.fromkeys(row["seed"] for row in rows if "seed" in row)))


def spread_over(rows: Sequence[dict[str, Any]]) -> str:
    """In words, what a table's figures of `rows` stand for."""
    trainings = of_rows(rows)
    if len(trainings) == 1:
        return str(trainings[0])
    splits = len({training.split for training in trainings})
    seeds = len(trainings) // splits
    if splits == 1:
        return f"mean ± deviation of {seeds} seeds on split {trainings[0].split}"
    return f"mean ± deviation of {splits} splits" + (
        f" with {seeds} seeds each" if seeds > 1 else ""
    )
