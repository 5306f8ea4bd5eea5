import re

import pytest

import tagkd
from tests.helpers import FIXTURES, ROOT, TINY_BERT, photo_with
from tools import record_api

MANUAL = (ROOT / "docs/reference/api.md").read_text()


def test_all_that_was_promised_is_there_and_all_that_is_there_is_recorded():
    recorded, found = set(record_api.RECORD.read_text().splitlines()), record_api.promises()
    assert {"Learner.ask takes count as 1", "tagkd kd --config.bert.epochs"} < recorded
    assert recorded - found == set(), "this would break programs that use tagkd"
    assert found - recorded == set(), "run python -m tools.record_api"


def test_the_manual_names_every_public_name_and_its_examples_run(tmp_path, monkeypatch, capsys):
    assert [name for name in tagkd.__all__ if f"`{name}`" not in MANUAL] == []
    monkeypatch.chdir(tmp_path)
    code, defined = "\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)), {}
    code = code.replace("google/siglip2-base-patch16-224", str(FIXTURES / "siglip"))
    exec(code.replace("load_vectors()", f"load_vectors({TINY_BERT!r})"), defined)
    photo_with(tmp_path / "photos/a.jpg", ["lake"])
    assert defined["pool_of"]("photos").tag_names == ("lake",)
    assert [x.tags for x in tagkd.read_records(tmp_path / "photos")] == [("lake",)]
    assert [x.id for x in tagkd.read_album(tmp_path / "photos")] == ["a.jpg"]
    backbone = tagkd.load_backbone(str(FIXTURES / "dinov2"))
    assert tagkd.extract_features(["photos/a.jpg"], backbone).kept.tolist() == [0]
    assert "private ['family', 'kids']" in capsys.readouterr().out
    with pytest.raises(AttributeError):
        tagkd.Predicter  # noqa: B018


def test_the_record_holds_only_members_that_the_manual_shows():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*/*.md"))
    code = " ".join(re.findall(r"`+([^`]+)`+", manual))
    members = {member for names in record_api.MEMBERS.values() for member in names.split()}
    assert members - set(re.findall(r"\w+", code)) == set()
