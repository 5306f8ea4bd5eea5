"""How many presses simulated owners need on the review page: python -m benchmarks.owners

It needs DIPA2 and flickr25 in $TAGKD_DATA_DIR. For each seed, an owner's library is a random half
of the photos. They press until nine in ten of the scan's disagreements with them are gone.
"""

import itertools
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
from absl import app, flags

import tagkd
from benchmarks import harness, simulated_owners
from benchmarks.simulated_owners import Owner, Says
from tagkd.owner.verdicts import Verdict, Verdicts
from tagkd.privacy.pixels import sources
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.scan.judge import Judge
from tagkd.scan.scanner import Judged, Scanner

_SEEDS = flags.DEFINE_integer("seeds", 5, "Halves of each library.", lower_bound=1)
_CHOOSING = flags.DEFINE_bool("choosing", False, "Use the owners on which settings are chosen.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

SCREENFUL = 12  # Proposals that one press confirms.
QUESTIONS = 20  # After so many, an owner corrects what they see in the grid.


class Outcome(NamedTuple):
    """What it took to get a library right."""

    wrong_at_first: int
    presses: int
    cleared_by_a_rule: int  # Private photos that the scan had flagged.
    cleared_without_a_press: int


def simulate(
    scanner: Scanner, photos: Sequence[Judged], is_private: np.ndarray, rules: Sequence[str]
) -> Outcome:
    """The owner ticks their rules, and then confirms proposals, answers, or corrects a mistake.

    A rule, an answer and a correction are one press each. A screenful is one, and one more for
    each private photo in it.
    """
    analyses = [analysis for analysis, _ in photos]
    was_flagged = np.array([decision.outcome != "public" for _, decision in photos])
    wrong_at_first = int((was_flagged != is_private).sum())
    allowed = scanner.models.allowed_kinds(rules)
    verdicts: list[Verdict] = []
    presses, questions = len(rules), 0
    for step in itertools.count():
        judge = Judge(scanner.models.scene, allowed, Verdicts(verdicts))
        opinions = judge.opinions(analyses)
        decisions = list(map(judge.decision, analyses, opinions))
        is_flagged = np.array([decision.outcome != "public" for decision in decisions])
        if step == 0:
            flagged_with_rules = is_flagged
        wrong = np.flatnonzero(is_flagged != is_private)
        if len(wrong) <= wrong_at_first / 10:
            break
        proposed = sorted(
            (opinion.proposal, index)
            for index, opinion in enumerate(opinions)
            if opinion.proposal is not None and not decisions[index].is_verdict
        )
        if len(proposed) >= SCREENFUL // 2:
            chosen = [index for _, index in proposed[:SCREENFUL]]
            presses += int(is_private[chosen].sum())
        elif questions < QUESTIONS:
            chosen, questions = judge.most_useful(analyses, 1), questions + 1
        else:
            chosen = [wrong[0]]
        presses += 1
        verdicts += [Verdict(is_private[x], *scanner.seen_photo(analyses[x])) for x in chosen]
    by_a_rule = is_private & was_flagged & ~flagged_with_rules
    unasked = is_private & flagged_with_rules & ~is_flagged
    return Outcome(wrong_at_first, presses, int(by_a_rule.sum()), int(unasked.sum()))


def measure(
    scanner: Scanner, owner: Owner, photos: Sequence[Judged], labels: Sequence[Set[str]]
) -> dict[str, list[Outcome]]:
    """An outcome for each seed, without rules and with the owner's."""
    said = np.array([owner.says(own) for own in labels])
    is_flagged = np.array([decision.outcome != "public" for _, decision in photos])
    is_private = np.where(said == Says.AS_PRIOR, is_flagged, said == Says.PRIVATE)
    outcomes: dict[str, list[Outcome]] = {}
    for seed in range(_SEEDS.value):
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(said != Says.UNCLEAR))[::2]
        for rules in dict.fromkeys([(), tuple(owner.allows)]):
            outcome = simulate(scanner, [photos[row] for row in rows], is_private[rows], rules)
            outcomes.setdefault("with rules" if rules else "without rules", []).append(outcome)
    return outcomes


def _row(name: str, outcomes: Sequence[Outcome]) -> Mapping[str, str]:
    columns = zip(Outcome._fields, np.transpose(outcomes), strict=True)
    return {"": name} | {key: f"{x.mean():.1f} ({x.min()}-{x.max()})" for key, x in columns}


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    tagkd.prepare()
    settings = PixelSettings()
    dipa2, flickr25 = sources.read_votes(settings), sources.harmless_photos(settings, "test")
    paths = [photo.path for photo in dipa2] + [photo.path for photo in flickr25 if photo.path]
    labels = [simulated_owners.dipa2_labels(photo.cells) for photo in dipa2]
    labels += [simulated_owners.flickr25_labels(photo.label) for photo in flickr25]
    scanner = Scanner()
    photos = [one for group in scanner.judged(paths) for one in group]
    owners = simulated_owners.FOR_CHOOSING if _CHOOSING.value else simulated_owners.REPORTED
    outcomes = {
        f"{name}, {way}": own
        for name, owner in owners.items()
        for way, own in measure(scanner, owner, photos, labels).items()
    }
    print(harness.table("Mean and range over the seeds", [_row(*x) for x in outcomes.items()]))
    rows = {name: [outcome._asdict() for outcome in own] for name, own in outcomes.items()}
    harness.save(_OUTPUT.value, owners=rows)


if __name__ == "__main__":
    app.run(main)
