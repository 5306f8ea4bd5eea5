import json
import shutil

import jax
import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn.metrics.pairwise import cosine_similarity

from tagkd.__main__ import main
from tagkd.active.classifier import ImageClassifier
from tagkd.active.methods import semantic
from tagkd.active.settings import ActiveSettings, AlbumSettings
from tagkd.active.simulation import experiment, noise, oracles, scores
from tagkd.active.simulation.problem import load_problem
from tagkd.active.simulation.trial import SeedRun
from tagkd.core.errors import UserError
from tagkd.core.settings import from_config
from tagkd.features.images import extract_features
from tagkd.features.texts import embed_texts
from tagkd.launch import configs
from tagkd.models.backbones import load_backbone
from tests.helpers import FIXTURES, TINY_BERT, snapshot

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("album"), np.random.default_rng(0), []
    for label, colour in COLOURS.items():
        (folder / label).mkdir()
        for index in range(20):
            pixels = rng.normal(colour, 40, (6, 8, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).resize((48, 36)).save(folder / label / f"{index}.jpg")
            rows.append(f"{label}/{index}.jpg,{label},{label};<b>$x^$\n")
    (folder / "metadata.csv").write_text("file_name,label,tags\n" + "".join(rows))
    return folder


def config(album, data=None, **more):
    return {
        "data": {"path": str(album), **(data or {})},
        "backbone": str(FIXTURES / "dinov2"),
        "encoder": TINY_BERT,
        "precision": "float32",
        "seeds": (0, 1),
        "budget": 60,
        "methods": ("default", "entropy", "trust_tags", "full"),
        "semantic": {"epochs": 30, "hidden": 16, "dimensions": 4, "dropout": 0.1},
        **more,
    }


def test_from_photo_files_to_a_report(album, tmp_path):
    settings = config(album, sweep_dimensions=(4,), ridge_penalties=(0.1,))
    results = experiment.run(settings, tmp_path)
    last = {row["method"]: row for row in results["rows"]}
    assert results["sizes"] == {"pool": 48, "held_out": 12, "classes": 3}
    assert {0, 25, 48} <= {row["labels"] for row in results["rows"] if row["method"] == "default"}
    assert all(row["accuracy"] > 0.8 for row in last.values()) and last["entropy"]["labels"] == 48
    assert [row["space"] for row in results["spaces"]] == ["ridge", "vae"] * 2
    page = (tmp_path / "report.html").read_text()
    assert (page.count("data:image/png"), page.count("data:image/jpeg")) == (4, 3)

    saved = ImageClassifier.load(tmp_path / "seed0/default")
    backbone = load_backbone(saved.backbone, saved.image_size)
    paths = [album / label / "0.jpg" for label in COLOURS]
    assert saved.predict(extract_features(paths, backbone).features) == list(COLOURS)
    before = snapshot(tmp_path)
    experiment.run(settings, tmp_path)
    assert snapshot(tmp_path) == before


def test_fine_tuning_changes_the_network_and_lowers_the_loss(album):
    tuning = {"epochs": 1, "hidden": 16, "dimensions": 4, "dropout": 0.0, "fine_tune_epochs": 12}
    settings = from_config(
        ActiveSettings, config(album, semantic=tuning | {"fine_tune_learning_rate": 0.01})
    )
    problem = load_problem(settings)
    pool, photos = problem.pool(settings.data, 0), [problem.photos[i] for i in problem.train]
    frozen = semantic.train_vae(pool, settings.semantic, 0)
    tuned, backbone = semantic.fine_tune(
        frozen, problem.backbone, pool, photos, settings.semantic, 0
    )
    assert tuned.history.curve[-1]["loss"] < 0.7 * frozen.history.curve[-1]["loss"]
    assert not any(
        jax.tree.leaves(jax.tree.map(np.array_equal, backbone.params, problem.backbone.params))
    )
    context = SeedRun(problem, settings, 0).paper.context
    np.testing.assert_array_equal(
        context.pool.features, extract_features(photos, backbone).features
    )
    assert not np.allclose(context.pool.features, pool.features, atol=0.01)


def test_the_vaes_embedding_is_its_posterior_mean(world):
    vae = semantic.train_vae(world.pool(), from_config(ActiveSettings, world.settings).semantic, 0)
    x = semantic.Embedding(vae.centre)(world.features)[:, :-1] * 12**0.5
    _, mean, _ = vae.module.clone(dropout=0).apply(
        {"params": vae.params}, x, jax.random.split(jax.random.key(0), 101)
    )
    expected = (mean - mean.mean(0)) / np.sqrt(mean.var(0).sum())
    np.testing.assert_allclose(
        vae.embedding(world.features)(world.features)[:, :-1], expected, atol=1e-4
    )


def test_validation_comes_out_of_the_pool_and_leaves_the_test_photos_alone(album):
    test, validation = (
        load_problem(from_config(ActiveSettings, config(album, evaluate_on=on)))
        for on in ("test", "validation")
    )
    assert sorted([*validation.train, *validation.test]) == test.train.tolist()


def test_a_rare_class_and_a_pool_that_is_mostly_outside_the_classes(album):
    data = {"classes": ("red",), "keep_others": True, "rare_class": "red", "rare_share": 0.1}
    problem = load_problem(from_config(ActiveSettings, config(album, data)))
    assert problem.classes == ("red", "none of these")
    assert np.bincount(problem.labels[problem.train]).tolist() == [4, 32]
    assert np.bincount(problem.labels[problem.test]).tolist() == [4, 8]


def test_scores_match_a_hand_calculation():
    logits = np.log([[0.95, 0.05], [0.05, 0.95], [0.65, 0.35], [0.35, 0.65]])
    expected = {"accuracy": 0.75, "balanced_accuracy": 5 / 6, "ece": (0.9 + 0.7) / 4}
    assert scores.of_probabilities(
        softmax(logits, axis=1), np.array([0, 0, 0, 1])
    ) == pytest.approx(expected)


def test_zero_shot_is_the_likest_name_and_needs_a_text_tower(album):
    with pytest.raises(UserError, match="zero_shot needs a backbone with a text tower"):
        load_problem(from_config(ActiveSettings, config(album, methods=("zero_shot",))))
    siglip = str(FIXTURES / "siglip")
    settings = from_config(ActiveSettings, config(album, backbone=siglip, methods=("zero_shot",)))
    problem = load_problem(settings)
    trial = SeedRun(problem, settings, 0)
    pool = trial.frozen.context.pool
    cosines = 0
    for prompt in ("{}", "a photo of a {}."):
        texts = embed_texts([prompt.format(name) for name in problem.classes], siglip)
        cosines += texts / np.linalg.norm(texts, axis=1, keepdims=True)
    expected = cosine_similarity(pool.features, cosines)
    np.testing.assert_allclose(pool.picture_similarity(problem.classes), expected, atol=1e-5)
    right = cosine_similarity(trial.frozen.held_out, cosines).argmax(axis=1) == trial.truth
    assert trial.measure("zero_shot")[0]["accuracy"] == right.mean()


def test_noise_has_the_stated_rates(world):
    labels, rng = np.arange(3000) % 3, np.random.default_rng(0)

    def tags(**settings):
        return noise.choose_tags(
            [(str(i),) for i in range(3000)], labels, "abc", AlbumSettings(**settings), rng
        )

    wrong = tags(tags="class_names", wrong_tags=0.4)
    assert sum(own != ("abc"[label],) for own, label in zip(wrong, labels, strict=True)) == 1200
    assert tags(missing_tags=0.25).count(()) == 750
    assert sorted(tags(tags="shuffled")) == sorted(tags()) and tags(tags="shuffled") != tags()
    assert np.mean(oracles.with_errors(labels, 3, 0.2, 0) != labels) == pytest.approx(0.2, abs=0.02)
    pool = world.pool()
    changed = (noise.disturb_vectors(pool, 0.1, rng).columns != pool.columns).sum()
    assert changed == round(0.1 * len(pool.columns))


def test_the_imagenet_oracle_is_transformers_classifier(references):
    logits, network = np.array(references["resnet"]["logits"]), str(FIXTURES / "resnet")
    for names, columns in [
        (["army tank", "T-shirt"], [0, 2]),
        (["3", "goldfish", "tank"], [3, 1, 0]),
    ]:
        assert oracles.ImageNetOracle(network, names)([FIXTURES / "photo.png"]) == [
            logits[columns].argmax()
        ]
    with pytest.raises(UserError, match="did you mean 'goldfish'"):
        oracles.ImageNetOracle(network, ["gold fish", "tank"])


def test_the_tank_and_dogs_variants_read_their_sources(album, tmp_path, monkeypatch):
    tiny = {key: config(album)[key] for key in ("backbone", "encoder")}
    lines = []
    for number, path in enumerate(sorted(album.glob("*/*.jpg"))):
        breed = configs.load_config("active", ":dogs").data.classes[number % 6]
        for copy in (
            f"flat/{number}.jpg",
            f"net/{'train' if number < 48 else 'val'}/{breed}/{number}.JPEG",
        ):
            (tmp_path / copy).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tmp_path / copy)
        lines.append(
            "\t".join(
                [str(number), *[""] * 7, "tank,tank+top" if number else "sea", *[""] * 13, "0"]
            )
        )
    (tmp_path / "yfcc").write_text("\n".join(lines))

    dogs = configs.load_config("active", ":dogs5")
    dogs.update(tiny, data={"path": str(tmp_path / "net")})
    problem = load_problem(from_config(ActiveSettings, dogs))
    assert (problem.classes[0], problem.sizes()) == (
        "Maltese dog",
        {"pool": 40, "held_out": 10, "classes": 5},
    )

    monkeypatch.setattr(
        oracles.ImageNetOracle, "__call__", lambda _, paths: np.arange(len(paths)) % 2
    )
    tank = configs.load_config("active", ":tank")
    data = {
        "path": str(tmp_path / "flat"),
        "yfcc_metadata": str(tmp_path / "yfcc"),
        "class_names": ("a", "b"),
    }
    tank.update(
        tiny,
        data=data,
        oracle={"network": str(FIXTURES / "resnet"), "classes": ("army tank", "jersey")},
    )
    problem = load_problem(from_config(ActiveSettings, tank))
    assert len(problem.photos) == 59 and problem.photos[0].tags == ("tank top",)
    assert len(problem.test) == 12


def test_precomputed_features_need_no_photos_and_class_names_are_disclosed(world, tmp_path, capfd):
    rows = "".join(f"{name},{label}\n" for name, label in world.truth(world.ids).items())
    (tmp_path / "metadata.csv").write_text("file_name,label\n" + rows)
    np.savez(tmp_path / "f.npz", features=world.features[::-1], ids=world.ids[::-1])
    (tmp_path / "glove").write_text("cat 1 0 0\ndog 0 1 0\nowl 0 0 1\n")
    flags = [
        f"--config.data.path={tmp_path}",
        f"--config.data.features={tmp_path}/f.npz",
        f"--config.vectors={tmp_path}/glove",
    ]
    flags += [
        "--config.data.tags=class_names",
        "--config.methods=('trust_tags',)",
        "--config.seeds=(0,)",
    ]
    assert main(["active", f"--workdir={tmp_path}/run", *flags]) == 0
    assert "leak the labels" in capfd.readouterr().out
    assert "leak the labels" in (tmp_path / "run/report.html").read_text()
    assert json.loads((tmp_path / "run/results.json").read_text())["rows"][0]["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("features", "flags", "cause"),
    [
        (None, ["--config.data.path={empty}"], "has no photos"),
        (np.full((60, 2), np.nan), [], "NaN or infinity in 60 rows"),
        (np.ones((59, 2)), [], "59 rows for 60 photos"),
        (np.ones(60), [], "shape [photos, width]"),
        (np.array([{}] * 60), [], "cannot read"),
        (None, ["--config.methods=('entropi',)"], "did you mean 'entropy'"),
        (None, ["--config=configs/active.py:tank"], "yfcc_metadata"),
        (None, ["--config.data.path="], "has no value"),
        (
            None,
            [f"--config.backbone={TINY_BERT}", "--config.data.tags=none"],
            "architecture 'bert'",
        ),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(album, tmp_path, capfd, features, flags, cause):
    flags = [flag.format(empty=tmp_path) for flag in flags]
    if features is not None:
        np.save(tmp_path / "f.npy", features)
        flags = [f"--config.data.features={tmp_path}/f.npy"]
    status = main(["active", f"--workdir={tmp_path}/run", f"--config.data.path={album}", *flags])
    (line,) = capfd.readouterr().err.splitlines()
    assert status == 2 and cause in line and not (tmp_path / "run").exists()
