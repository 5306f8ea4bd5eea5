"""What a new class and a merge do to right answers: python -m benchmarks.active_edits

Each draw is a folder of four classes of `flickr25`, with ten labels, and perhaps with three further
kinds of photo that are "none of these". Then a class is added that the folder lacks, or one class
is merged into another.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from absl import app, flags

from benchmarks import harness
from benchmarks.word_cache import remembering_words
from tagkd.active.pool import Pool
from tagkd.active.project.advisor import Advisor
from tagkd.active.project.decisions import NONE_NAME, NONE_OF_THESE
from tagkd.active.settings import ActiveSettings
from tagkd.active.simulation.problem import Problem, load_problem
from tagkd.core.settings import from_config
from tagkd.launch import configs
from tagkd.runs.folder import Row
from tagkd.training import runtime

_DRAWS = flags.DEFINE_integer("draws", 20, "How many folders.")
_SEED = flags.DEFINE_integer("seed", 1, "Of the draws. The method was chosen with 0.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

_CLASSES, _PHOTOS_EACH, _LABELS = 4, 20, 10
_NEW = 99  # The id of the class that is added.


def _draw(problem: Problem, has_tags: bool, others: int, rng: np.random.Generator) -> Iterator[Row]:
    labels = problem.labels[problem.train]
    large = np.flatnonzero(np.bincount(labels) >= _PHOTOS_EACH)
    *here, absent = rng.choice(large, _CLASSES + others + 1, replace=False)
    of_classes = (problem.train[labels == own] for own in here)
    photos = np.concatenate([rng.choice(own, _PHOTOS_EACH, replace=False) for own in of_classes])
    truth = np.repeat([*range(1, _CLASSES + 1), *[NONE_OF_THESE] * others], _PHOTOS_EACH)
    tags = [problem.photos[index].tags if has_tags else () for index in photos]
    features = problem.features[photos]
    ids = map(str, range(len(photos)))
    pool = Pool.create(ids, features, tags, problem.vectors, texts=problem.texts)
    classes = {number: problem.classes[own] for number, own in enumerate(here[:_CLASSES], 1)}
    classes |= {NONE_OF_THESE: NONE_NAME} if others else {}
    advisor = Advisor(pool, features, classes, {})
    asked = advisor.ask(_LABELS)
    advisor.learn({photo: int(truth[photo]) for photo in asked})

    for edit, name in (("absent class", problem.classes[absent]), ("personal name", "Bruno")):
        advisor.set_classes(classes | {_NEW: name}, {})
        yield {"edit": edit, "share": float(np.mean(advisor.predictions() == _NEW))}

    advisor.set_classes(classes, {})
    were_right = (truth == 1) & (advisor.predictions() == 1)
    merged = classes.pop(1)
    members = np.flatnonzero(np.isin(advisor.predictions(), (1, 2)))  # As a project merges.
    groups = dict.fromkeys(members.tolist(), 2)
    advisor.set_classes(classes, groups, names={2: (classes[2], merged)})
    advisor.learn({photo: 2 for photo in asked if truth[photo] == 1})
    lost = were_right & (advisor.predictions() != 2)
    yield {"edit": "merge", "share": float(lost.sum() / _PHOTOS_EACH)}


def main(_: Sequence[str]) -> None:
    """Prints the share of a folder that a new class takes, and of a class that a merge loses."""
    runtime.prepare()
    rows = []
    for variant in ("flickr25", "flickr25_siglip"):
        settings = from_config(ActiveSettings, configs.load_config("active", f":{variant}"))
        problem = remembering_words(load_problem(settings))
        for has_tags, others in itertools.product((True, False), (0, 3)):
            rng = np.random.default_rng(_SEED.value)
            found = [x for _ in range(_DRAWS.value) for x in _draw(problem, has_tags, others, rng)]
            for edit in dict.fromkeys(row["edit"] for row in found):
                shares = [row["share"] for row in found if row["edit"] == edit]
                case = {"variant": variant, "tags": has_tags, "others": others, "edit": edit}
                rows.append(case | {"shares": shares})
                print(f"{case}: mean {np.mean(shares):.1%}, most {max(shares):.1%}")
    harness.save(_OUTPUT.value, rows=rows)


if __name__ == "__main__":
    app.run(main)
