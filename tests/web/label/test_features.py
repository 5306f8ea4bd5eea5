"""Features from a file, in the place of the image network."""

import contextlib
import csv
import io
import re
import shlex
import unicodedata

import numpy as np
import pytest

from tagkd.__main__ import main
from tagkd.active.project.settings import LabelSettings
from tagkd.core.errors import UserError
from tagkd.data.resources.feature_files import features_of_files
from tagkd.web.label import server
from tests.helpers import ROOT, TINY_BERT
from tests.web.label.conftest import COLOURS, Page, colour_of, colour_photo, opened

MANUAL = (
    (ROOT / "docs/owners/labelling.md").read_text().partition("## Features from another network")[2]
)
SAVING, COMMANDS = re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL)[:2]


def features_of(colours):
    """As wide as the tiny network's, so that the other tests' compilations serve."""
    centres = [np.resize(COLOURS[colour], 16) for colour in colours]
    return np.random.default_rng(0).normal(centres, 10)


def save_features(folder):
    """As the manual does, and in another order than the folder's."""
    paths = sorted((path.name for path in folder.iterdir()), reverse=True)
    features = features_of(map(colour_of, paths))
    exec(SAVING, {"numpy": np, "features": features, "paths": paths})


@contextlib.contextmanager
def with_features(folder, **more):
    settings = LabelSettings(data=str(folder), workdir="work", encoder=TINY_BERT, **more)
    with server.open_project(settings) as project:
        yield Page(project)


@pytest.fixture(autouse=True)
def beside_the_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predicted(capsys, *arguments):
    capsys.readouterr()
    assert main([*arguments, "--format=csv"]) == 0
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    return {row["id"]: row["label"] for row in rows}


def test_the_manuals_commands_label_and_predict_by_a_file(folder, capsys):
    save_features(folder)
    commands = COMMANDS.replace("PHOTOS", "photos").replace("cat,dog,bird", ",".join(COLOURS))
    label, predict = (shlex.split(line)[1:] for line in commands.splitlines())
    assert main([*label, f"--encoder={TINY_BERT}", "--export"]) == 0
    assert "classifier --features=FILE" in capsys.readouterr().err
    found = predicted(capsys, *predict)
    assert len(found) == 60 and all(colour_of(name) == x for name, x in found.items())
    np.save("bare.npy", features_of(["blue", "red"]))
    assert predicted(capsys, *predict[:2], "--features=bare.npy") == {"0": "blue", "1": "red"}

    np.save("wide.npy", np.ones((2, 4)))
    for arguments, message in [
        ([*predict, "photos"], "give it no inputs"),
        ([*predict[:2], "photos"], "give such features as --features=FILE"),
        ([*predict[:2], "--features=wide.npy"], "takes 16 features, not 4"),
        (["predict", predict[2]], "--features is for an image classifier"),
    ]:
        assert main(arguments) == 2
        assert message in capsys.readouterr().err


def test_a_project_keeps_its_labels_and_its_source_of_features(folder, tmp_path):
    with opened(folder) as page:
        page.label(3)
        labels = page.table("labels.csv")
    save_features(folder)
    for flags in ({"features": "features.npz"}, {}):
        with with_features(folder, **flags) as page:
            assert page.project.library.features.mean() > 50
            assert page.table("labels.csv") == labels

    colour_photo(folder / "new red.jpg", "red", 99)
    for flags, message in [
        ({}, "no features for 1 photos: 'new red.jpg'"),
        ({"features": "absent.npz"}, "no such file of features: absent.npz"),
        ({"features": "features.npz", "backbone": "another"}, "--backbone and --image_size are"),
    ]:
        with pytest.raises(UserError, match=message), with_features(folder, **flags):
            pass
    with opened(folder):
        pass
    (tmp_path / "features.npz").unlink()
    with with_features(folder) as page:
        assert page.project.library.features.mean() < 5
        assert page.table("labels.csv") == labels


@pytest.mark.parametrize(
    "spell",
    [
        lambda name, root: name,
        lambda name, root: f"./{name}",
        lambda name, root: f"photos/{name}",
        lambda name, root: str(root / name),
        lambda name, root: name.replace("/", "\\"),
        lambda name, root: name.encode(),
        lambda name, root: unicodedata.normalize("NFD", name),
    ],
)
def test_rows_are_matched_by_path_however_it_is_spelt(tmp_path, spell):
    root = tmp_path / "photos"
    ids = [spell(name, root) for name in ("b/1.jpg", "other.jpg", "été/1.jpg", "1.jpg")]
    np.savez("f.npz", features=[[0], [1], [2], [3]], ids=ids)
    files = [root / name for name in ("1.jpg", "b/1.jpg", "été/1.jpg")]
    assert features_of_files("f.npz", files, root).tolist() == [[3], [0], [2]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "does not say which row is which photo"),
        ({"ids": ["a.jpg", "./a.jpg"]}, "two ids that name one photo"),
        ({"ids": ["a", "b"]}, "no features for 2 photos: 'a.jpg', 'b.jpg'; its ids are 'a', 'b'"),
        ({"ids": ["a.jpg", "photos/b.jpg"]}, "no features for 1 photos"),
        ({"ids": ["a.jpg", "b.jpg", "c.jpg"]}, "2 rows for 3 photos"),
    ],
)
def test_rows_are_never_matched_by_a_guess(tmp_path, arrays, message):
    np.savez("f.npz", features=np.eye(2), **arrays)
    root = tmp_path / "photos"
    with pytest.raises(UserError, match=message):
        features_of_files("f.npz", [root / "a.jpg", root / "b.jpg"], root)
