"""Labels and named groups win over names, however a person names the classes."""

import jax
import numpy as np
import pytest

from tagkd.active.learner import Learner
from tagkd.active.pool import Pool
from tagkd.active.project.advisor import Advisor
from tagkd.active.project.decisions import NONE_OF_THESE, SKIP

THINGS = ("dog", "tiger", "train", "flower", "boat")
GERMAN = ("hund", "raubkatze", "zug", "blume", "boot")
DOG, TIGER, TRAIN, FLOWER, BOAT = IDS = range(1, 6)
NONE = {NONE_OF_THESE: "none of these"}

RNG = np.random.default_rng(0)
LOOKS = RNG.normal(size=(5, 24))
LOOKS[1] = 0.6 * LOOKS[0] + 0.8 * LOOKS[1]  # A tiger is a little like a dog.
TRUTH = np.resize(IDS, 200)
FEATURES = (LOOKS[TRUTH - 1] + 0.8 * RNG.normal(size=(200, 24))).astype(np.float32)
POOL = 160  # The other photos are new to the advisor.


def vectors(words):
    """All words are a little alike, "dog" is like "tiger", and the encoder knows no German."""
    table = np.stack([np.random.default_rng(list(x.encode())).normal(size=64) for x in words])
    table = table / 8 + 0.08
    for row, word in enumerate(words):
        if word == "dog":
            table[row] += 0.7 * vectors(["tiger"])[0]
    return table.astype(np.float32)


def texts(prompts):
    """A text tower that knows both languages."""
    table = np.stack([np.random.default_rng(list(x.encode())).normal(size=24) for x in prompts])
    for row, prompt in enumerate(prompts):
        for look, english, german in zip(LOOKS, THINGS, GERMAN, strict=True):
            if english in prompt or german in prompt:
                table[row] += 3 * look
    return table.astype(np.float32)


def pool(tagged=True, **more):
    tags = [[THINGS[thing - 1]] for thing in TRUTH[:POOL]] if tagged else None
    return Pool.create(map(str, range(POOL)), FEATURES[:POOL], tags, vectors, **more)


def photos(thing):
    return np.flatnonzero(TRUTH[:POOL] == thing).tolist()


def found(advisor, thing):
    """The share of a thing's photos that are predicted to be of its class."""
    return np.mean(advisor.predictions(np.flatnonzero(thing == TRUTH)) == thing)


def named(**changes):
    return {number: changes.get(thing, thing) for number, thing in enumerate(THINGS, 1)}


@pytest.mark.parametrize("names", [named(dog="Max"), named(dog="tiger", tiger="dog")])
def test_a_named_group_outweighs_any_name(names):
    groups = {photo: int(TRUTH[photo]) for photo in range(POOL)}
    advisor = Advisor(pool(), FEATURES, names, groups)
    assert found(advisor, DOG) > 0.9 and found(advisor, TIGER) > 0.9


def test_a_rename_changes_only_the_name():
    advisor = Advisor(pool(), FEATURES, named(), {})
    before = advisor.logits()
    advisor.set_classes(named(dog="Rex"), {}, names={x: (own,) for x, own in named().items()})
    np.testing.assert_array_equal(advisor.logits(), before)
    new_dogs = FEATURES[POOL:][TRUTH[POOL:] == DOG]
    assert advisor.classifier("", 0).predict(new_dogs) == ["Rex"] * 8


def test_a_personal_name_beside_none_of_these_learns_from_its_labels():
    classes = {DOG: "dog", TIGER: "tiger", FLOWER: "flower"} | NONE
    advisor = Advisor(pool(), FEATURES, classes, {})
    rejected = {photos(TRAIN)[-1]: NONE_OF_THESE, photos(BOAT)[0]: NONE_OF_THESE}
    advisor.learn(rejected)
    advisor.set_classes(classes | {TRAIN: "Commute"}, {})
    advisor.learn(dict.fromkeys(photos(TRAIN)[:10], TRAIN))
    assert (
        found(advisor, TRAIN) > 0.9
        and np.mean(advisor.predictions(photos(BOAT)) == NONE_OF_THESE) > 0.9
    )
    before = advisor.classifier("", 0).probabilities(FEATURES)
    assert advisor.lookalikes(TRAIN) == [photos(TRAIN)[-1]]
    saved = advisor.classifier("", 0).probabilities(FEATURES)
    np.testing.assert_allclose(saved, before, atol=1e-5)  # Asking changed nothing.


def test_one_none_of_these_empties_no_class_with_a_foreign_name():
    advisor = Advisor(pool(), FEATURES, dict(enumerate(GERMAN, 1)) | NONE, {})
    advisor.learn({photo: int(TRUTH[photo]) for photo in range(15)} | {15: NONE_OF_THESE})
    assert min(found(advisor, thing) for thing in IDS) > 0.8


def test_a_new_name_alone_finds_the_rejected_photos_that_it_fits():
    classes = {DOG: "dog", FLOWER: "flower"} | NONE
    advisor = Advisor(pool(), FEATURES, classes, {})
    advisor.learn(dict.fromkeys(photos(TRAIN)[:3] + photos(BOAT)[:3], NONE_OF_THESE))
    advisor.set_classes(classes | {TRAIN: "train", 9: "Misc"}, {})
    assert sorted(advisor.lookalikes(TRAIN)) == photos(TRAIN)[:3]
    assert advisor.lookalikes(9) == []


def test_names_in_any_language_see_photos_without_tags():
    learner = Learner(pool(tagged=False, texts=texts), GERMAN)
    assert np.mean(learner.predict(FEATURES) == np.take(GERMAN, TRUTH - 1)) > 0.9


def test_labels_overrule_names_that_describe_the_wrong_pictures():
    swapped = list(named(train="boat", boat="train").values())
    learner = Learner(pool(tagged=False, texts=texts), swapped)
    learner.tell({str(photo): swapped[TRUTH[photo] - 1] for photo in range(25)})
    assert np.mean(learner.predict(FEATURES) == np.take(swapped, TRUTH - 1)) > 0.9


def test_the_learner_finds_a_class_with_a_personal_name_within_a_few_questions():
    names = list(named(dog="Max").values())
    learner = Learner(pool(), names)
    learner.tell({photo: names[TRUTH[int(photo)] - 1] for photo in learner.ask(5)})
    assert np.mean(learner.predict(FEATURES) == np.take(names, TRUTH - 1)) > 0.95


def test_questions_come_once_unless_they_are_handed_back():
    advisor = Advisor(pool(), FEATURES, named(), {})
    before = advisor.logits()
    first = advisor.ask(5)
    advisor.learn({first[0]: BOAT, POOL + 1: DOG})
    advisor.learn(dict.fromkeys(first))
    np.testing.assert_array_equal(advisor.logits(), before)
    assert advisor.ask(5) == first
    advisor.learn({first[0]: SKIP})
    assert set(advisor.ask(8)).isdisjoint(first)


def test_a_new_class_a_group_and_the_first_rejection_compile_nothing(caplog):
    advisor = Advisor(pool(), FEATURES, {DOG: "dog", TIGER: "tiger"}, {})
    advisor.ask()
    with jax.log_compiles():
        advisor.set_classes(named() | NONE, dict.fromkeys(photos(BOAT), BOAT))
        advisor.learn(dict.fromkeys(photos(TRAIN), NONE_OF_THESE))
        advisor.lookalikes(TRAIN)
        advisor.ask(8)
        assert "Compiling" not in caplog.text
        advisor.set_classes({number: f"class {number}" for number in range(1, 34)}, {})
        assert "Compiling" in caplog.text and advisor.logits().shape == (200, 33)


@pytest.mark.parametrize("more", [{}, {"tagged": False}, {"tagged": False, "texts": texts}])
@pytest.mark.parametrize("name", ["bird", "Max"])
def test_a_class_that_nothing_fits_takes_no_photos_until_it_has_a_label(more, name):
    advisor = Advisor(pool(**more), FEATURES, named() | {9: name}, {})
    advisor.learn({photo: int(TRUTH[photo]) for photo in range(10)})
    assert 9 not in advisor.predictions()
    assert name not in advisor.classifier("", 0).predict(10 * RNG.normal(size=(200, 24)))
    advisor.learn(dict.fromkeys(photos(BOAT)[:2], 9))
    assert 9 in advisor.predictions()


@pytest.mark.parametrize("more", [{}, {"tagged": False, "texts": texts}])
def test_the_name_of_a_merged_class_speaks_for_its_heir(more):
    classes = {number: name for number, name in named().items() if number != TRAIN}
    advisor = Advisor(pool(**more), FEATURES, classes, {}, names={DOG: ("dog", "train")})
    assert np.mean(advisor.predictions(photos(TRAIN) + photos(DOG)) == DOG) > 0.85


def test_wrong_tags_and_a_wrong_label_are_listed_and_nothing_else():
    tags = [[THINGS[thing - 1]] for thing in TRUTH[:POOL]]
    tags[2], tags[3], tags[9] = ["boat"], ["flower", "train"], []  # The second is of both.
    learner = Learner(Pool.create(map(str, range(POOL)), FEATURES[:POOL], tags, vectors), THINGS)
    assert [x[:4] for x in learner.mistakes()] == [("2", "tags", "boat", "train")]
    learner.tell({"9": "dog", "7": "train"})
    assert {x[:4] for x in learner.mistakes()} == {
        ("2", "tags", "boat", "train"),
        ("9", "label", "dog", "boat"),
    }
    chances = [x.chance for x in learner.mistakes(least_chance=0)]
    assert len(chances) > 100 and chances == sorted(chances, reverse=True)


@pytest.mark.parametrize("tagged", [True, False])
def test_a_wrong_key_into_an_empty_class_is_listed_and_a_right_first_label_is_not(tagged):
    advisor = Advisor(pool(tagged), FEATURES, named(boat="Berta") | {9: "giraffe"}, {})
    advisor.learn({x: thing for thing in (DOG, TIGER, TRAIN, FLOWER) for x in photos(thing)[:3]})
    slip = photos(FLOWER)[5]
    advisor.learn({photos(BOAT)[0]: BOAT, slip: 9})
    assert [x[:4] for x in advisor.mistakes() if x.source == "label"] == [
        (slip, "label", 9, FLOWER)
    ]


def test_a_class_that_nothing_speaks_for_changes_no_prediction():
    classes = {DOG: "dog", FLOWER: "flower"}
    advisor = Advisor(pool(tagged=False), FEATURES, classes, {})
    advisor.learn({photos(DOG)[0]: DOG, photos(FLOWER)[0]: FLOWER})
    before = advisor.logits()
    advisor.set_classes(classes | {8: "cat", 9: "food"}, {})
    after = advisor.logits()[:, :2]
    np.testing.assert_allclose(
        after / np.abs(after).max(), before / np.abs(before).max(), atol=1e-4
    )


def test_a_new_class_whose_photos_were_rejected_takes_no_others():
    tags = [[] if thing == TIGER else [THINGS[thing - 1]] for thing in TRUTH[:POOL]]
    tagged = Pool.create(map(str, range(POOL)), FEATURES[:POOL], tags, vectors)
    advisor = Advisor(tagged, FEATURES, {TRAIN: "train", FLOWER: "flower", DOG: "dog"} | NONE, {})
    advisor.learn(dict.fromkeys(photos(BOAT), NONE_OF_THESE))
    before = advisor.predictions()
    advisor.set_classes(advisor.classes | {BOAT: "boat"}, {})
    assert not (advisor.predictions() == BOAT)[TRUTH != BOAT].any()
    assert np.mean(advisor.predictions() == before) > 0.97


def test_a_name_that_is_only_a_little_like_some_pictures_takes_none():
    def with_lions(prompts):
        table = texts(prompts)
        unrelated = np.linalg.svd(LOOKS)[2][-1] * np.linalg.norm(LOOKS[TIGER - 1])
        table[["lion" in x for x in prompts]] = LOOKS[TIGER - 1] + 2 * unrelated
        return table

    classes = {TRAIN: "train", FLOWER: "flower", BOAT: "boat"} | NONE
    advisor = Advisor(pool(tagged=False, texts=with_lions), FEATURES, classes | {9: "lion"}, {})
    assert 9 not in advisor.predictions()
    advisor.set_classes(classes | {TIGER: "tiger"}, {})
    assert found(advisor, TIGER) > 0.5


@pytest.mark.parametrize(("rejected", "takes_photos"), [(2, True), (10, False)])
def test_a_name_needs_a_label_if_many_of_its_photos_were_rejected(rejected, takes_photos):
    advisor = Advisor(pool(), FEATURES, named() | NONE, {})
    advisor.learn(dict.fromkeys(photos(TRAIN)[:rejected], NONE_OF_THESE))
    assert (TRAIN in advisor.predictions()) == takes_photos
    advisor.learn(dict.fromkeys(advisor.lookalikes(TRAIN), TRAIN))
    assert found(advisor, TRAIN) > 0.9


def test_stray_tags_give_a_new_class_none_of_the_photos_outside_the_classes():
    tags = [[THINGS[thing - 1]] for thing in TRUTH[:POOL]]
    for photo in photos(BOAT)[:3]:
        tags[photo] = ["boat", "snow"]
    tagged = Pool.create(map(str, range(POOL)), FEATURES[:POOL], tags, vectors)
    classes = {DOG: "dog", TIGER: "tiger", FLOWER: "flower", 9: "snow"} | NONE
    advisor = Advisor(tagged, FEATURES, classes, {})
    advisor.learn({photos(TRAIN)[0]: NONE_OF_THESE})
    assert 9 not in advisor.predictions()
