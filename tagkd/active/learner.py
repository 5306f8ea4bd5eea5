"""An active learner that its caller drives: ask, tell, predict."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tagkd.active.classifier import ImageClassifier
from tagkd.active.engine import Engine
from tagkd.active.methods import catalog, mistakes
from tagkd.active.methods.mistakes import Mistake
from tagkd.active.pool import Pool, id_as_text
from tagkd.active.rounds import NO_LABEL
from tagkd.active.settings import MethodSettings
from tagkd.core import files
from tagkd.core.console import report_count
from tagkd.core.errors import require, require_choice, some
from tagkd.core.settings import from_config

FORMAT = 1


class Learner:
    """Chooses the photos to label next, and learns a classifier from the answers.

    Args:
        pool: The photos.
        classes: Their names, which tags and pictures are compared with. More can be added later.
            For `default`, one named "none of these" takes the photos that no other name fits.
        method: A method's name, ours or from `register_strategy`, or `with_criterion(f)`.
        settings: A `MethodSettings`, or a mapping with any of its keys.
        seed: Fixes every random choice.
    """

    def __init__(
        self,
        pool: Pool,
        classes: Sequence[str],
        method: str | catalog.Builder = "default",
        settings: Any = None,
        seed: int = 0,
    ):
        _check_classes(classes)
        seed = operator.index(seed)
        require(0 <= seed < 2**31, f"the seed must be from 0 to 2**31 - 1, not {seed}")
        if isinstance(method, str):
            catalog.check_pool_size(method, len(pool))
            self._build = catalog.builder(method)
            self._name = method
        else:
            self._build = method
            self._name = ""
        self._context = catalog.Context(
            pool, tuple(classes), from_config(MethodSettings, settings or {}), seed
        )
        self._index = {identifier: index for index, identifier in enumerate(pool.ids)}
        self._batches: list[dict[str, str | None]] = []  # As told; None is a skip.
        self._answers: dict[str, str | None] = {}
        self._pending: list[str] = []
        self._engine = Engine(self._build(self._context), pool.features, seed)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes, in the order of the probabilities' columns."""
        return tuple(self._context.classes)

    @property
    def labels(self) -> dict[str, str]:
        """The labels so far, by id."""
        return {
            identifier: label for identifier, label in self._answers.items() if label is not None
        }

    @property
    def pending(self) -> list[str]:
        """The ids that `ask` gave and that have had no answer."""
        return list(self._pending)

    def ask(self, count: int = 1) -> list[str]:
        """The ids of up to `count` photos, the most useful first. None is given twice."""
        require(count >= 0, f"cannot ask for {count} photos")
        pool = self._context.pool
        ids = [pool.ids[index] for index in self._engine.ask(min(operator.index(count), len(pool)))]
        self._pending += ids
        return ids

    def tell(self, labels: Mapping[str, str]) -> None:
        """Learns labels, by id. A photo need not have been asked about, and may be corrected."""
        for label in labels.values():
            require_choice("class", label, self.classes)
        self._answer(self._in_pool(labels))

    def skip(self, ids: Iterable[str]) -> None:
        """Leaves photos without a label for good, or takes their labels back."""
        is_one = isinstance(ids, str) or not isinstance(ids, Iterable)
        self._answer(self._in_pool(dict.fromkeys([id_as_text(ids)] if is_one else ids)))

    def add_class(self, name: str) -> None:
        """Adds a class. Photos that resemble its name count towards it at once."""
        classes = (*self.classes, name)
        _check_classes(classes)
        context = dataclasses.replace(self._context, classes=classes)
        self._engine = Engine(self._build(context), context.pool.features, context.seed)
        self._context = context
        self._relearn()

    def classifier(self, backbone: str = "", image_size: int = 0) -> ImageClassifier:
        """The classifier as it is now. The arguments record which network made the features."""
        return self._engine.classifier(self.classes, backbone, image_size)

    def predict(self, features: np.ndarray) -> list[str]:
        """The likeliest class of each new photo."""
        return self.classifier().predict(features)

    def pool_probabilities(self) -> np.ndarray:
        """The classifier's probabilities for the pool, [photos, classes]."""
        return self._engine.pool_probabilities()

    def mistakes(self, least_chance: float = mistakes.LISTED_FROM) -> list[Mistake]:
        """The labels and the tags that are wrong with at least that chance, the likeliest first."""
        held_out = self._engine.held_out()
        return mistakes.find(held_out, self._context.pool.ids, self.classes, least_chance)

    def _in_pool(self, answers: Mapping[str, str | None]) -> dict[str, str | None]:
        answers = {id_as_text(identifier): label for identifier, label in answers.items()}
        strangers = [identifier for identifier in answers if identifier not in self._index]
        require(not strangers, f"these ids are not in the pool: {some(strangers)}")
        return dict(answers)

    def _answer(self, answers: dict[str, str | None]) -> None:
        news = {
            identifier: label
            for identifier, label in answers.items()
            if (identifier, label) not in self._answers.items()
        }
        corrects = not self._answers.keys().isdisjoint(news)
        self._answers |= news
        self._pending = [identifier for identifier in self._pending if identifier not in news]
        if corrects:
            self._relearn()
        elif news:
            self._batches.append(news)
            self._learn(news)

    def _learn(self, answers: Mapping[str, str | None]) -> None:
        answers = {name: label for name, label in answers.items() if name in self._index}
        numbers = [
            NO_LABEL if label is None else self.classes.index(label) for label in answers.values()
        ]
        self._engine.tell([self._index[identifier] for identifier in answers], numbers)

    def _relearn(self) -> None:
        """Starts again, and learns all the answers as one batch."""
        self._engine.restart()
        self._batches = [dict(self._answers)]
        self._learn(self._answers)
        self._engine.withhold([self._index[identifier] for identifier in self._pending])

    def save(self, path: files.PathLike) -> None:
        """Writes the settings and the answers as one JSON file. The pool is not stored."""
        context = self._context
        content = {
            "format": FORMAT,
            "method": self._name,
            "classes": self.classes,
            "settings": dataclasses.asdict(context.settings),
            "seed": context.seed,
            "batches": self._batches,
            "pending": self._pending,
        }
        files.write(files.absolute(path), files.json_text(content), is_private=True)

    @classmethod
    def load(
        cls, path: files.PathLike, pool: Pool, method: catalog.Builder | None = None
    ) -> "Learner":
        """Rebuilds a saved learner on `pool`, which may have gained or lost photos since.

        The answers for lost photos teach nothing, and are kept for the next `save`.
        A learner that was made with a builder of your own needs it again, as `method`.
        """
        saved = files.read_json(files.absolute(path), FORMAT)
        require("batches" in saved, f"{path} is not a saved learner")
        require(method or saved["method"], f"{path} was made with a method of your own: pass it")
        learner = cls(
            pool, saved["classes"], method or saved["method"], saved["settings"], saved["seed"]
        )
        for batch in saved["batches"]:
            learner._answer(batch)
        lost = [name for name in learner._answers if name not in learner._index]
        report_count("answered photos that are no longer in the pool", lost)
        learner._pending = [
            identifier for identifier in saved["pending"] if identifier in learner._index
        ]
        learner._engine.withhold([learner._index[identifier] for identifier in learner._pending])
        return learner


def _check_classes(classes: Sequence[str]) -> None:
    require(not isinstance(classes, str) and len(classes), "give a list of one or more classes")
    require(all(isinstance(name, str) and name.strip() for name in classes), "a class needs a name")
    require(len(set(classes)) == len(classes), f"a class is named twice: {some(classes, 20)}")
