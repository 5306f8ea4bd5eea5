"""What the second release stored still opens, and gives the answers that it gave then."""

import contextlib
import json
import pathlib
import re
import shutil
import sqlite3

import pytest
from etils import epath

import tagkd
from tagkd.__main__ import main
from tagkd.core.settings import from_config
from tagkd.features import network
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.runs.folder import Run, check_run
from tagkd.runs.stages import checksum
from tests.helpers import FIXTURES, assert_same_labels, snapshot

ANSWERS = json.loads((FIXTURES / "release2/answers.json").read_text())
WRITTEN_IN = "/tmp/tagkd-release"


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    """The release's files, as if it had written them in the working directory."""
    root = shutil.copytree(FIXTURES / "release2", tmp_path / "release")
    for name in ("bert", "dinov2", "siglip"):
        (root / name).symlink_to(FIXTURES / name)
    for path in root.rglob("*.json"):
        text = path.read_text()
        if path.name == ".config.json":
            description = json.loads(text.replace(WRITTEN_IN, str(root)))["result"]
            marker = {"format": 1, "result": description, "files": None, "needs": {}, "curves": {}}
            path.write_text(json.dumps(marker | {"checksum": checksum(marker)}))
        else:
            path.write_text(text.replace(WRITTEN_IN, str(root)))
    with contextlib.closing(sqlite3.connect(root / "owner/shares.sqlite")) as record, record:
        for column in ("path", "original"):
            moved = f"CAST(replace(CAST({column} AS TEXT), ?, ?) AS BLOB)"
            record.execute(f"UPDATE copies SET {column} = {moved}", (WRITTEN_IN, str(root)))
    with contextlib.closing(sqlite3.connect(root / "owner/verdicts.sqlite")) as store, store:
        store.execute("UPDATE photos SET network = ?", (str(root / "siglip"),))
    monkeypatch.chdir(root)


def test_a_pixel_model_gives_its_answers(monkeypatch):
    # They were given in float32, and one lies within bfloat16's rounding of a threshold.
    monkeypatch.setattr(network, "precision", lambda: "float32")
    found = tagkd.Scanner("pixels/model").scan("photos")
    assert [x.decision for x in found] == [row["decision"] for row in ANSWERS["scan"]]
    assert [x.because for x in found] == [row["because"] for row in ANSWERS["scan"]]
    expected = [row["p_private"] for row in ANSWERS["scan"]]
    assert [x.p_private for x in found] == pytest.approx(expected, rel=0.01)


def test_every_verdict_stands_and_the_undone_one_does_not():
    found = tagkd.Scanner("pixels/model", workdir="owner").scan("photos")
    verdicts = {x.id: x.decision == "private" for x in found if x.decided_by == "person"}
    assert verdicts == {f"photos/{name}": said for name, said in ANSWERS["verdicts"].items()}


def test_the_concepts_stay_and_a_verdict_comes_to_follow_its_picture():
    scanner = tagkd.Scanner("pixels/model", workdir="owner")
    assert scanner.preferences.also == ("map",)
    scanner.scan("photos")
    photo = pathlib.Path("photos/blue/02.jpg")
    photo.write_bytes(photo.read_bytes().replace(b"\xff\xdb", b"\xff\xfe\0\3!\xff\xdb", 1))
    found = tagkd.Scanner("pixels/model", workdir="owner").scan_one(photo)
    assert (found.decision, found.decided_by) == ("private", "person")


@pytest.mark.parametrize("has_record", [True, False])
def test_the_shared_folder_keeps_its_names_and_gains_no_second_copy(capsys, has_record):
    if not has_record:
        pathlib.Path("owner/shares.sqlite").unlink()
    before = snapshot(pathlib.Path("shared"))
    status = main(["share", "photos", "--workdir=owner", "--model=pixels/model", "--output=shared"])
    output = capsys.readouterr().out
    after = snapshot(pathlib.Path("shared"))
    assert "3 already there" in output and before.items() <= after.items()
    assert len(set(after.values())) == len(after)
    # The release copied these because they resembled photos that were called fine.
    named = re.findall(r"shared/(.*)", output)
    assert status == 1 and named == ["red/06.jpg", "red/09.jpg", "red/12.jpg", "red/15.jpg"]


def test_a_run_of_pixels_is_recognised_without_its_removed_key():
    config = Run(epath.Path("pixels")).description()["config"]
    check_run("pixels", "pixels", from_config(PixelSettings, config))
    assert "glance_size" in pathlib.Path("pixels/config.json").read_text()


def test_a_label_store_keeps_every_label():
    flags = ["--data=photos", "--backbone=dinov2", "--encoder=bert"]
    assert main(["label", "--export", "--workdir=label", *flags]) == 0
    assert_same_labels(pathlib.Path("label/export/labels.csv"), ANSWERS["labels"])


def test_a_sweep_is_recognised_and_nothing_is_trained_again(caplog):
    stored = json.loads(pathlib.Path("sweep/results.json").read_text())
    config = {"models": ("bot",), "data": {"path": "tags.csv"}, "bot": {"rbf_costs": ()}}
    with caplog.at_level("INFO", "tagkd"):
        results = tagkd.run_sweep("kd", config, "sweep", {"bot.min_count": [1, 2]})
    del results["best"]["bot"]["test"]["f1_macro"]
    assert (results["rows"], results["best"]) == (stored["rows"], stored["best"])
    assert "average precision" not in caplog.text
