"""The models by which a scan judges, and the kinds that its rules may allow."""

import dataclasses
from collections.abc import Iterable
from typing import Self

from tagkd.core.errors import require, require_choice
from tagkd.inference.predictor import Predictor
from tagkd.owner.preferences import Preferences
from tagkd.privacy.pixels.concepts import concept_vectors
from tagkd.privacy.pixels.model import BUNDLED, SceneModel
from tagkd.scan.kinds import KINDS, Kind, kind_of_concept


@dataclasses.dataclass(frozen=True)
class ScanModels:
    """What every detector is made from. None of it needs JAX to be loaded."""

    scene: SceneModel  # With the owner's own concepts.
    tags: Predictor

    @classmethod
    def load(cls, preferences: Preferences) -> Self:
        """The models that `preferences` name, or else the bundled ones."""
        scene = SceneModel.load(preferences.model or BUNDLED)
        tags = Predictor(preferences.tag_model or None)
        tags.require_given(scores=False, features=False)
        return cls(scene.with_concepts(concept_vectors(scene, preferences.also)), tags)

    @property
    def kinds(self) -> dict[str, Kind]:
        """Every kind by its id, with those of a scene model that has concepts of its own."""
        concepts = self.scene.prompts.concepts
        own = {kind_of_concept(name): Kind(name, f"It shows {name}.") for name in concepts}
        return KINDS | {name: kind for name, kind in own.items() if name not in KINDS}

    def allowed_kinds(self, rules: Iterable[str]) -> frozenset[str]:
        """The kinds that `rules` name, and those that these include."""
        kinds = self.kinds
        allowable = [name for name, kind in kinds.items() if kind.can_be_allowed]
        allowed = set()
        for name in rules:
            require(
                name not in kinds or name in allowable,
                f"the kind {name!r} cannot be allowed; mark such photos as fine in `tagkd review`",
            )
            require_choice("kind to allow", name, allowable)
            allowed |= {name, *kinds[name].includes}
        return frozenset(allowed)
