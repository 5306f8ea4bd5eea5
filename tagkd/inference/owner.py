"""The owner has the last word: a verdict beats their taste, which moves the model's prior."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from tagkd.core import odds
from tagkd.inference.findings import Finding, Look, conclude
from tagkd.owner import personal_model
from tagkd.owner.store import Answer
from tagkd.privacy.pixels import model as pixels

LIKE_PRIVATE = "resembles photos that you called private"


class Owner:
    """One person's answers, and what follows from them for photos of one pixel model."""

    def __init__(self, answers: Mapping[str, Answer], model: pixels.PixelModel):
        self._answers = answers
        self._thresholds = model.thresholds
        self._prompts = model.prompts
        self._own_concepts = frozenset(model.own_concepts)
        self._taste_for = functools.cache(self._fit)

    def _fit(self, network: str, width: int) -> personal_model.Taste:
        """Features of another network teach nothing, though their verdicts still hold."""
        answers = [answer for answer in self._answers.values() if answer.network == network]
        return personal_model.fit(
            np.array([answer.features for answer in answers], np.float32).reshape(-1, width),
            np.array([answer.margin for answer in answers]),
            np.array([answer.is_private for answer in answers], bool),
            self._prompts.vectors,
            concepts=self._prompts.concept_numbers,
        )

    def _undecided(self, looks: Sequence[Look]) -> list[int]:
        """The places of those that were seen, and have no verdict."""
        return [
            index
            for index, look in enumerate(looks)
            if look.features is not None and look.digest not in self._answers
        ]

    def findings(self, looks: Sequence[Look]) -> list[Finding]:
        """What is said of each photo."""
        places = self._undecided(looks) if self._answers else []
        margins = dict(zip(places, self._margins([looks[index] for index in places]), strict=True))
        found = []
        for index, look in enumerate(looks):
            if look.digest in self._answers:
                found.append(by_verdict(look, self._answers[look.digest].is_private))
            elif index in margins:
                found.append(conclude(look, self._by_taste(look, margins[index])))
            else:
                found.append(conclude(look))
        return found

    def most_useful(self, looks: Sequence[Look], count: int) -> list[int]:
        """The places of the photos whose verdicts would teach most, the best first."""
        places = self._undecided(looks)
        if not places:
            return []
        features, margins = _arrays([looks[index] for index in places])
        own = self._taste_for(looks[places[0]].network, features.shape[1])
        return [places[index] for index in own.most_useful(features, margins, count)]

    def _margins(self, looks: Sequence[Look]) -> list[float]:
        if not looks:
            return []
        features, margins = _arrays(looks)
        own = self._taste_for(looks[0].network, features.shape[1])
        return own.margins(features, margins).tolist()

    def _by_taste(self, look: Look, margin: float) -> pixels.Verdict:
        review = self._thresholds.review
        p_private = float(odds.probabilities(margin + odds.log_odds(review)))
        if margin < 0:
            # Answers on photos that merely look alike cannot clear what the owner asked for.
            was_asked_for = not self._own_concepts.isdisjoint(look.seen.because)
            return look.seen if was_asked_for else pixels.Verdict(p_private, "public", [])
        p_private = max(p_private, review)  # Rounding must not clear a photo on the threshold.
        because = look.seen.because or [LIKE_PRIVATE]
        return pixels.Verdict(p_private, self._thresholds.decide(p_private), because)


def _arrays(looks: Sequence[Look]) -> tuple[np.ndarray, np.ndarray]:
    """Their features, and their margins."""
    return np.array([look.features for look in looks]), np.array([look.margin for look in looks])


def by_verdict(look: Look, is_private: bool) -> Finding:
    """What nobody has read stays a doubt, whatever the owner says of the picture."""
    return dataclasses.replace(
        conclude(look),
        p_private=float(is_private),
        decision="private" if is_private else "public",
        because=[],
        decided_by="person",
        doubts=[*look.unread, *look.doubts],
    )
