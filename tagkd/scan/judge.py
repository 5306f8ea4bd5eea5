"""Brings the owner's verdicts, rules and personal model to the policy."""

import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core import odds
from tagkd.media.issues import Severity
from tagkd.owner import personal_model
from tagkd.owner.verdicts import Verdicts
from tagkd.privacy.pixels.model import SceneModel
from tagkd.scan.detections import ALWAYS_REVIEW, Analysis, Detection
from tagkd.scan.detectors import scene
from tagkd.scan.policy import Decision, decide

SOURCE = "owner"
AT_ONCE = 1024  # Photos for one call of `opinions`, which bounds its memory.

VERSION_OF_PRIVATE = Detection("copy", 1.0, SOURCE, ALWAYS_REVIEW)
VERSION_OF_COVERED = Detection(
    "similar", 1.0, SOURCE, ALWAYS_REVIEW, phrase="is a version of a photo that you covered"
)
_ALLOWED_MARGIN = -1.0  # The prior margin of a photo that only a rule clears.


class Opinion(NamedTuple):
    """What the owner's verdicts on other photos say of one photo. It never clears a photo."""

    detections: tuple[Detection, ...] = ()
    # If the owner would likely call this flagged photo fine, its margin. The lower, the likelier.
    proposal: float | None = None


class Judge:
    """Decides for one owner, as their verdicts and rules stand at one moment."""

    def __init__(self, model: SceneModel, allowed_kinds: Collection[str], verdicts: Verdicts):
        self.model = model
        self.allowed_kinds = allowed_kinds
        self.verdicts = verdicts

    def decisions(self, analyses: Sequence[Analysis]) -> list[Decision]:
        """The decision on each photo."""
        parts = (analyses[start : start + AT_ONCE] for start in range(0, len(analyses), AT_ONCE))
        return [x for part in parts for x in map(self.decision, part, self.opinions(part))]

    def decision(self, analysis: Analysis, opinion: Opinion) -> Decision:
        """The decision on a photo of which `opinions` has given its opinion."""
        verdict = self.verdicts.on(analysis.identity, analysis.photo.possible_marks)
        return decide(
            [*analysis.detections, *(() if verdict else opinion.detections)],
            analysis.issues,
            self.allowed_kinds,
            None if verdict is None else verdict.is_private,
        )

    def opinions(self, analyses: Sequence[Analysis]) -> list[Opinion]:
        """The opinion of each photo. It is the slow part of a decision."""
        opinions = [Opinion()] * len(analyses)
        if not self.verdicts:
            return opinions
        for index, analysis in enumerate(analyses):
            related = filter(None, map(self.verdicts.on, analysis.related))
            if boxes := [verdict.boxes for verdict in related if verdict.is_private]:
                opinions[index] = Opinion(
                    (VERSION_OF_COVERED if all(boxes) else VERSION_OF_PRIVATE,)
                )
        seen = {index: x for index, x in enumerate(analyses) if x.identity}
        if not seen:
            return opinions
        features, priors = self._arrays(list(seen.values()))
        identities = [x.identity for x in seen.values() if x.identity]
        are_versions, are_versions_of_covered = (
            self.verdicts.are_versions_of_private(identities, features, self.model.backbone, x)
            for x in (False, True)
        )
        margins, resembles_private = self._personal_model.predict(features, priors)
        for row, (index, analysis) in enumerate(seen.items()):
            if are_versions[row] or VERSION_OF_PRIVATE in opinions[index].detections:
                opinions[index] = Opinion((VERSION_OF_PRIVATE,))
            elif are_versions_of_covered[row] or opinions[index].detections:
                opinions[index] = Opinion((VERSION_OF_COVERED,))
            elif priors[row] < 0 <= margins[row] and resembles_private[row]:
                opinions[index] = Opinion((self._resemblance(margins[row]),))
            elif margins[row] < 0 <= priors[row] and self._may_be_proposed(analysis):
                opinions[index] = Opinion(proposal=float(margins[row]))
        return opinions

    def most_useful(self, analyses: Sequence[Analysis], count: int) -> list[int]:
        """The indices of the photos whose verdicts would teach most, the best first."""
        indices = [
            index
            for index, analysis in enumerate(analyses)
            if analysis.identity and not self.verdicts.on(analysis.identity)
        ]
        if not indices:
            return []
        features, priors = self._arrays([analyses[index] for index in indices])
        return [indices[row] for row in self._personal_model.most_useful(features, priors, count)]

    def _resemblance(self, margin: float) -> Detection:
        thresholds = self.model.thresholds
        score = float(odds.probabilities(margin + odds.log_odds(thresholds.review)))
        return Detection("similar", max(score, thresholds.review), SOURCE, thresholds)

    def _may_be_proposed(self, analysis: Analysis) -> bool:
        """Whether the scene model alone flags it, and all of it was read."""
        reasons = decide(analysis.detections, analysis.issues, self.allowed_kinds).reasons
        is_guess = all(x.source == scene.SOURCE and x.kind != "also" for x in reasons)
        return is_guess and all(issue.severity == Severity.EXTRA for issue in analysis.issues)

    def _prior_margin(self, detections: Sequence[Detection]) -> float:
        """How far the scene model's score is past the threshold, given the owner's rules."""
        of_scene = [x for x in detections if x.source == scene.SOURCE]
        decision = decide(of_scene, (), self.allowed_kinds)
        score = max((x.score for x in decision.reasons), default=decision.p_private or 0)
        margin = odds.log_odds(score) - odds.log_odds(self.model.thresholds.review)
        return margin if decision.reasons or margin < 0 else _ALLOWED_MARGIN

    def _arrays(self, analyses: Sequence[Analysis]) -> tuple[np.ndarray, np.ndarray]:
        """The features and the prior margins of photos that were seen."""
        features = np.array([analysis.features for analysis in analyses])
        return features, np.array([self._prior_margin(x.detections) for x in analyses])

    @functools.cached_property
    def _personal_model(self) -> personal_model.PersonalModel:
        """Its prior margins are today's model's. Features of another network teach nothing."""
        model = self.model
        verdicts = [verdict for verdict in self.verdicts if verdict.network == model.backbone]
        features = np.array([x.features for x in verdicts], np.float32).reshape(-1, len(model.head))
        priors = [self._prior_margin(scene.detections_of(x, model)) for x in model.assess(features)]
        is_private = np.array([verdict.is_private for verdict in verdicts], bool)
        return personal_model.fit(features, np.array(priors), is_private, model.prompts.vectors)
