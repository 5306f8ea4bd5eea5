import dataclasses
import itertools
import json
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from tagkd.core import model_files
from tagkd.core.errors import UserError
from tagkd.features.images import extract_features
from tagkd.inference import predictor
from tagkd.models.backbones import load_backbone
from tagkd.privacy.pixels import concepts
from tagkd.privacy.pixels.model import (
    GENERAL_REASON,
    Prompts,
    SceneModel,
    Thresholds,
)
from tagkd.scan.detectors.scene import detections_of
from tagkd.scan.policy import decide
from tests import pixel_helpers
from tests.helpers import ROOT

# Each axis of the space is one thing.
CHILD, TICKET, TREE, ODD = np.eye(4)
MODEL = SceneModel(
    backbone="by hand",
    image_size=32,
    head=np.array([1.0, -9.0, 0.0, 3.0]),
    concept_weight=0.5,
    bias=-1.0,
    prompts=Prompts({"children": CHILD[None], "a ticket": TICKET[None]}, TREE[None], sharpness=4),
    thresholds=Thresholds(review=0.3, private=0.6),
    plain_margin=0.5,
    chance_similarity=0.1,
)


class Said(NamedTuple):
    p_private: float
    decision: str
    because: list[str]


def verdict_on(features, model=MODEL):
    (assessment,) = model.assess(features[None])
    decision = decide(detections_of(assessment, model), [])
    return Said(decision.p_private, decision.outcome, [x.phrase for x in decision.reasons])


def test_the_probability_is_that_of_the_formula_at_any_length_of_the_features():
    evidence = np.log(np.exp(4 * 0.8) + 1) - 4 * 0.6
    expected = 1 / (1 + np.exp(-(0.8 + 0.5 * evidence - 1)))
    verdict = verdict_on(7 * (0.8 * CHILD + 0.6 * TREE))
    assert verdict == (pytest.approx(expected), "review", ["children"])
    assert verdict_on(CHILD)[1:] == ("private", ["children"])
    assert verdict_on(TREE)[1:] == ("public", [])


def test_the_head_cannot_clear_a_concept_in_plain_sight():
    assert verdict_on(TICKET)[1:] == ("private", ["a ticket"])
    barely = 0.51 * TICKET - (1 - 0.51**2) ** 0.5 * ODD
    assert verdict_on(barely) == (pytest.approx(0.45), "review", ["a ticket"])
    assert verdict_on(TICKET + 0.9 * TREE).decision == "public"


def test_reasons_are_the_concepts_that_are_seen_and_no_others():
    assert verdict_on(CHILD + 1.01 * TICKET).because == ["a ticket", "children"]
    assert verdict_on(CHILD + 0.2 * TICKET).because == ["children"]
    assert verdict_on(ODD + 0.1 * TREE + 0.05 * CHILD)[1:] == ("private", [GENERAL_REASON])
    in_background = ODD + 0.21 * TREE + 0.2 * CHILD
    assert verdict_on(in_background).because == ["children"]
    prompts = dataclasses.replace(MODEL.prompts, delicate=("children",))
    careful = dataclasses.replace(MODEL, prompts=prompts)
    assert verdict_on(ODD + 0.2 * CHILD, careful).because == [GENERAL_REASON]
    assert verdict_on(CHILD, careful).because == ["children"]


def test_a_concept_just_behind_the_best_is_a_runner_up():
    near, far = MODEL.assess(np.array([CHILD + 0.982 * TICKET, CHILD + 0.5 * TICKET]))
    assert (list(near.reasons), near.runners_up, far.runners_up) == (
        ["children"],
        ("a ticket",),
        (),
    )


def test_features_that_say_nothing_are_refused():
    for broken in ([np.nan, 0, 1, 0], [0, 0, np.inf, 0], [0, 0, 0, 0]):
        with pytest.raises(UserError, match="finite, and not zero"):
            MODEL.assess(np.array([CHILD, broken]))
    assert MODEL.assess(np.zeros((0, 4))) == []
    with pytest.raises(UserError, match="gives rows of 4"):
        MODEL.assess(np.ones((2, 5)))


def test_a_users_concept_flags_even_what_is_harmless_and_changes_nothing_else():
    model = MODEL.with_concepts({"Baum": 3 * TREE})
    assert verdict_on(TREE, model)[1:] == ("private", ["Baum"])
    assert verdict_on(CHILD + 0.11 * TREE, model)[1:] == ("private", ["children", "Baum"])
    assert verdict_on(-ODD + 0.11 * TREE, model)[1:] == ("review", ["Baum"])
    for features in (CHILD, TICKET, -ODD + 0.09 * TREE):
        assert verdict_on(features, model) == verdict_on(features)
    assert verdict_on(CHILD, MODEL.with_concepts({"children": ODD})) == verdict_on(CHILD)
    with pytest.raises(UserError, match="no usable vector"):
        MODEL.with_concepts({"nothing": np.full(4, np.nan)})


def test_a_saved_model_judges_photo_files(tmp_path):
    model = SceneModel.load(pixel_helpers.tiny_pixel_model(tmp_path / "model"))
    paths = [tmp_path / f"{decision}.jpg" for decision in pixel_helpers.COLOURS]
    for path in paths:
        pixel_helpers.plain_photo(path.stem).save(path)
    features = extract_features(paths, load_backbone(model.backbone, model.image_size)).features
    assert [verdict_on(row, model) for row in features] == [
        (pytest.approx(0.95, abs=0.02), "private", ["children"]),
        (pytest.approx(0.4, abs=0.02), "review", ["a screen"]),
        (pytest.approx(0.05, abs=0.02), "public", []),
    ]


def test_a_wrong_or_damaged_model_is_refused(tmp_path):
    with pytest.raises(UserError, match="holds a 'compact' model"):
        SceneModel.load(predictor.BUNDLED)
    model_files.save(tmp_path, dataclasses.replace(MODEL, head=MODEL.head * np.nan).to_files())
    with pytest.raises(UserError, match="out of range"):
        SceneModel.load(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    del description["settings"]["bias"]
    (tmp_path / "model.json").write_text(json.dumps(description))
    with pytest.raises(UserError, match=r"is damaged.*bias"):
        SceneModel.load(tmp_path)


def test_the_bundled_model_follows_the_table_and_flags_each_of_its_concepts():
    model, table = SceneModel.load(), concepts.read_table()
    sizes = {name: len(vectors) for name, vectors in model.prompts.concepts.items()}
    assert sizes == {name: len(prompts) for name, prompts in table.concepts.items()}
    assert len(model.prompts.harmless) == len(table.harmless)
    assert model.prompts.delicate == table.delicate
    for name, vectors in model.prompts.concepts.items():
        assert all(verdict_on(row, model).because[0] == name for row in vectors)


def test_judging_imports_no_jax():
    program = (
        "import sys, numpy; from tagkd.privacy.pixels import concepts, model\n"
        "model.SceneModel.load().assess(numpy.ones((1, 768))); assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_a_users_words_become_vectors_or_a_clear_error():
    model = dataclasses.replace(MODEL, backbone=pixel_helpers.TINY_SIGLIP)
    vectors = concepts.concept_vectors(model, [" white  board", "White board", "黒板"])
    assert list(vectors) == ["white board", "White board", "黒板"]
    np.testing.assert_allclose(vectors["white board"], vectors["White board"], atol=1e-6)
    assert not np.allclose(vectors["white board"], vectors["黒板"], atol=1e-3)
    assert concepts.concept_vectors(model, []) == {}
    mistakes = {"needs a word": [" "], "encoding": ["caf\udce9"], "give a list": "whiteboard"}
    for cause, names in mistakes.items():
        with pytest.raises(UserError, match=cause):
            concepts.concept_vectors(model, names)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[concepts]\ndogs = [a dog]", "not TOML"),
        ('[concepts]\ndogs = ["a dog"]', r"needs a section \[harmless\]"),
        ('[concepts]\ndogs = "a dog"', "'dogs' must be a list"),
        ('delicate = ["b"]\n[concepts]\na = ["a"]\n[harmless]\nb = ["b"]', "delicate must be"),
        ("format = 2", "has format 2"),
    ],
)
def test_a_faulty_table_of_concepts_names_its_fault(tmp_path, text, cause):
    (tmp_path / "concepts.toml").write_text(text, encoding="utf-8-sig")
    with pytest.raises(UserError, match=cause):
        concepts.read_table(tmp_path / "concepts.toml")


@pytest.mark.slow
def test_the_bundled_vectors_are_those_of_the_tables_prompts():
    model = SceneModel.load()
    fresh = concepts.embed_table(concepts.read_table(), model.backbone, model.prompts.sharpness)
    np.testing.assert_allclose(model.prompts.harmless, fresh.harmless, atol=1e-4)
    for name, vectors in fresh.concepts.items():
        np.testing.assert_allclose(model.prompts.concepts[name], vectors, atol=1e-4)


@pytest.mark.slow
def test_the_bundled_model_names_drawn_papers_and_a_users_concept(tmp_path):
    from benchmarks import drawn

    choices = itertools.product(drawn.KINDS, drawn.LOOKS)
    papers = [drawn.draw(kind, look, "english", tmp_path) for kind, look in choices]
    model = SceneModel.load()
    backbone = load_backbone(model.backbone, model.image_size)
    features = extract_features([paper.path for paper in papers], backbone).features
    model = model.with_concepts(concepts.concept_vectors(model, ["Bordkarte", "giraffe"]))
    for paper, verdict in zip(papers, (verdict_on(row, model) for row in features), strict=True):
        assert verdict.decision == "private"
        assert drawn.KINDS[paper.kind].reason in verdict.because
        assert "giraffe" not in verdict.because
        assert "Bordkarte" in verdict.because or paper.kind != "ticket"
