import dataclasses
import json

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

import tagkd
from tagkd.__main__ import main
from tagkd.core.errors import UserError
from tagkd.models.backbones import load_backbone
from tagkd.privacy.pixels import calibration, experiment, training
from tagkd.privacy.pixels.model import Prompts, SceneModel, unit
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.privacy.pixels.sources import TaggedPhotos, TrainingData, photo_vectors, read_votes
from tagkd.training.journal import Journal
from tagkd.training.settings import TrainSettings
from tests.helpers import snapshot
from tests.pixel_helpers import COLOURS, TINY_SIGLIP

WIDTH = 16
SETTINGS = PixelSettings(
    folds=3,
    penalty=0.01,
    plain_margin=2.0,
    train=TrainSettings(learning_rate=0.2, epochs=20, batch_size=60, weight_decay=0.0),
)


@pytest.fixture(scope="module")
def sources():
    """Tags are private along the first axis, and votes along the second."""
    rng = np.random.default_rng(0)
    tags, voted, harmless = unit(rng.normal(size=(3, 240, WIDTH))).astype(np.float32)
    prompts = unit(rng.normal(size=(2, 3, WIDTH))).astype(np.float32)
    return TrainingData(
        backbone="random",
        image_size=32,
        prompts=Prompts({"something": prompts[0]}, prompts[1], sharpness=5.0),
        tagged=TaggedPhotos(tags, (tags[:, 0] > 0).astype(int), words=tags),
        voted=voted,
        shares=(rng.binomial(4, 1 / (1 + np.exp(-6 * voted[:, 1]))) / 4).astype(np.float32),
        harmless=harmless,
        digests={},
    )


def train(sources, **changes):
    settings = dataclasses.replace(SETTINGS, **changes)
    return training.train(sources, np.arange(240), settings, Journal())


def test_on_tags_alone_the_head_is_scikit_learns_logistic_regression(sources):
    head = train(sources, tag_share=1.0, tag_noise=0.0).head
    theirs = LogisticRegression(C=1 / (240 * SETTINGS.penalty)).fit(*sources.tagged[:2])
    np.testing.assert_allclose(head, theirs.coef_[0], atol=0.15)
    assert head[0] > 3


def test_the_head_learns_from_tags_and_from_votes(sources):
    head = train(sources).head
    assert min(head[:2]) > 2 * np.abs(head[2:]).max()


def test_a_photos_own_votes_do_not_reach_its_held_out_score(sources):
    models = experiment.train_models(sources, SETTINGS)
    held_out = np.concatenate([fold.held_out for fold in models.folds])
    assert sorted(held_out) == list(range(240))
    shares = sources.shares.copy()
    first = models.folds[0].held_out
    shares[first] = np.where(shares[first] > 0.5, 0.51, shares[first])  # The folds stay the same.
    other = experiment.train_models(dataclasses.replace(sources, shares=shares), SETTINGS)
    np.testing.assert_array_equal(other.folds[0].model.head, models.folds[0].model.head)
    assert not np.allclose(other.final.head, models.final.head, atol=0.05)


def test_calibration_undoes_a_known_distortion(sources):
    rng = np.random.default_rng(1)
    scores = rng.normal(size=20_000)
    shares = (rng.random(20_000) < 1 / (1 + np.exp(-(2 * scores - 1)))).astype(float)
    model = train(sources)
    after = calibration.calibrated(model, scores, shares).log_odds(sources.voted)
    np.testing.assert_allclose(after, 2 * model.log_odds(sources.voted) - 1, atol=0.2)
    with pytest.raises(UserError, match="no better than chance"):
        calibration.calibrated(model, -scores, shares)


def test_the_threshold_counts_photos_in_plain_sight_among_the_false_alarms(sources):
    model = train(sources)
    margins = np.sort(model.prompts.resemblance(sources.harmless).margins[:, 0])
    model = dataclasses.replace(model, plain_margin=margins[-10] - 1e-6)
    verdicts = calibration.with_thresholds(model, sources.harmless, SETTINGS).assess(
        sources.harmless
    )
    assert sum(bool(verdict.reasons) for verdict in verdicts) == 19  # 8% of 240.
    with pytest.raises(UserError, match="plainly show a concept"):
        calibration.with_thresholds(
            dataclasses.replace(model, plain_margin=0), sources.harmless, SETTINGS
        )


def test_from_files_to_a_model_that_a_second_run_leaves_alone(tmp_path, capfd):
    rng, rows = np.random.default_rng(0), ["file_name,raters,votes_private"]
    (tmp_path / "harmless").mkdir()
    for index in range(24):
        decision = "private" if index % 2 else "public"
        pixels = rng.normal(COLOURS[decision], 30, (4, 4, 3)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"{index}.png")
        rows.append(f"{index}.png,4,{3 * (index % 2)}")
        if decision == "public":
            Image.fromarray(pixels).save(tmp_path / f"harmless/{index}.png")
    (tmp_path / "photos.csv").write_text("\n".join(rows))
    (tmp_path / "c.toml").write_text('[concepts]\nred = ["red"]\n[harmless]\nall = ["blue sky"]')
    config = {
        "backbone": TINY_SIGLIP,
        "data.name": "sample",
        "vocabulary": 16,
        "folds": 2,
        "plain_margin": 2,
        "votes": tmp_path,
        "harmless": tmp_path / "harmless",
        "concepts": tmp_path / "c.toml",
    }
    flags = [f"--config.{key}={value}" for key, value in config.items()]
    command = ["pixels", f"--workdir={tmp_path}/run", *flags]
    assert main(command) == 0
    assert "24 voted photos" in capfd.readouterr().out
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert [row["auc"] for row in results["rows"]] == [1, 1]

    model = SceneModel.load(tmp_path / "run/model")
    features = photo_vectors(
        [tmp_path / "0.png", tmp_path / "1.png"], load_backbone(model.backbone)
    )
    assert [bool(found.reasons) for found in model.assess(features)] == [False, True]
    before = snapshot(tmp_path / "run")
    assert main(command) == 0
    assert snapshot(tmp_path / "run") == before

    for index in range(24):
        folder = tmp_path / "sorted" / ("Private" if index % 2 else "public")
        folder.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{index}.png").rename(folder / f"{index}.png")
    flags = [flag for flag in flags if not flag.startswith(("--config.votes", "--config.harmless"))]
    assert (
        main(["pixels", f"--workdir={tmp_path}/own", f"--config.votes={folder.parent}", *flags])
        == 0
    )
    assert "20 voted photos" in (printed := capfd.readouterr().out) and "4 harmless" in printed
    found = tagkd.Scanner(tmp_path / "own/model").scan_one((folder / "1.png").read_bytes())
    assert found.decision == "private"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file_name,raters\na.png,4", "line 2: a row needs"),
        ("file_name,raters,votes_private\na.png,4,5", "more votes than raters"),
        ("file_name,raters,votes_private\na.png,4,4", "1 private and 0 public photos, too few"),
    ],
)
def test_a_faulty_table_of_votes_names_its_fault(tmp_path, table, cause):
    (tmp_path / "photos.csv").write_text(table)
    with pytest.raises(UserError, match=cause):
        read_votes(PixelSettings(votes=str(tmp_path)))
