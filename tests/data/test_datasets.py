import csv
import hashlib

import numpy as np
import pytest

from tagkd.core.errors import UserError
from tagkd.data import catalogue, cleaning
from tagkd.data.catalogue import DataSettings
from tagkd.data.datasets import picalert
from tagkd.data.datasets.dataset import make_split
from tagkd.data.options import TableOptions
from tests.helpers import dead_address, read_examples, serve
from tools import gather_deep_tags
from tools.make_sample import sample_rows


@pytest.fixture
def file(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_text(content)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("  New_York-City! ", "new york city"),
        ("Cafe\u0301", "café"),
        ("Straße", "strasse"),
        ("ＴＯＫＹＯ 東京", "tokyo 東京"),
        ("हिन्दी", "हिन्दी"),
        ("carpenter's", "carpenters"),
        ("❤️", ""),
        ("[UNK]", "unk"),
    ],
)
def test_cleaning(raw, cleaned):
    assert cleaning.clean_tag(raw) == cleaned == cleaning.clean_tag(cleaned)


def test_the_vocabulary_counts_photos():
    tags = [cleaning.clean_tags(tags) for tags in (["a", "A", "b"], ["b", "c"])]
    assert cleaning.vocabulary(tags, 2) == [cleaning.UNKNOWN, "b"]


@pytest.mark.parametrize(
    ("column", "values", "private"),
    [
        ("label", ("PRIVATE", "Public"), ""),
        ("is_private", ("1", "0"), ""),
        ("is_public", ("no", "yes"), ""),
        ("label", ("0", "1.0"), "0"),
        ("label", ("Secret", "open"), "secret"),
    ],
)
def test_labels(file, column, values, private):
    path = file(f"tags,{column}\na,{values[0]}\nb,{values[1]}\nc,\n")
    assert read_examples(path, TableOptions(private_value=private)).labels.tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("tags,label\na,0\nb,1\n", {}, "line 2: .* ambiguous.*private_value"),
        ("tags,label\na,x\nb,y\n", {"private_value": "z"}, "'x' is not among"),
        ("tags,label\na,private\nb,pubic\n", {}, "line 3: the label 'pubic'"),
        ("id,tags,label\n1,a,private\n1,b,public\n", {}, "line 3: the id '1' has two labels"),
        ("tags,label,split\na,private,tset\n", {}, "line 2: the split 'tset'"),
        ("tags,label,split\na,private,train\nb,public,\n", {}, "1 labelled rows have no split"),
        ("tags,label\na,public\nb,public\n", {}, "one class only"),
        ("id,tags\n1,a\n", {}, "has no labels"),
    ],
)
def test_bad_labels(file, content, options, message):
    with pytest.raises(UserError, match=message):
        catalogue.load_dataset(DataSettings(path=file(content), **options))


def test_joins_report_all_that_they_leave_out(file, caplog):
    tags = file("1,a,b\n2,c\n2,d\n3,!!\n4,e\n")
    labels = file("Filename,privacy\n1,private\n2,public\n3,public\n5,public\n", "labels.csv")
    more = [file("1,B,deep tag\n6,x\n", "more.csv")]
    photos = read_examples(tags, TableOptions(), labels, more)
    assert photos.ids == ("1", "2", "4")
    assert photos.tags == (("a", "b", "deep tag"), ("c", "d"), ("e",))
    assert photos.labels.tolist() == [1, 0, -1]
    for notice in ("to it: 1 ('2')", "usable tag: 1 ('3')", "of tags: 1 ('5')", "photos: 1 ('6')"):
        assert notice in caplog.text
    assert read_examples(tags, TableOptions(), labels, more, only_with_more_tags=True).ids == ("1",)


def test_drawn_splits_are_stratified_disjoint_and_seeded():
    settings = DataSettings()
    dataset = catalogue.load_dataset(settings)
    labels = dataset.photos.labels
    split, again, other = (make_split(dataset, k, settings, 0) for k in (1, 1, 2))
    parts = [split.train, split.validation, split.test]
    assert [len(part) for part in parts] == [1400, 300, 300]
    assert sorted(np.concatenate(parts)) == list(range(2000))
    assert [labels[part].mean() for part in parts] == pytest.approx([labels.mean()] * 3, abs=0.004)
    assert split.test.tolist() == again.test.tolist() != other.test.tolist()


def test_a_split_column_is_split_one(file):
    parts = ["Train"] * 20 + ["test"] * 4
    rows = "".join(f"a{i},{['public', 'private'][i % 2]},{part}\n" for i, part in enumerate(parts))
    settings = DataSettings(path=file("tags,label,split\n" + rows))
    split = make_split(catalogue.load_dataset(settings), 1, settings, 0)
    assert split.test.tolist() == [20, 21, 22, 23]
    assert sorted([*split.train, *split.validation]) == list(range(20))


def test_the_sample_is_what_its_generator_writes():
    with catalogue.SAMPLE.open(encoding="utf-8", newline="") as sample:
        assert list(csv.reader(sample)) == sample_rows()


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A stand-in for PicAlert's repository, and an empty cache."""
    contents = {
        "Features/UserTags/ut.csv": b"1,a\r\n",
        "dataset/dataset-splits-27k/privacysetting.csv": b"Filename,privacy\n1,public\n",
    }
    for path, content in contents.items():
        (tmp_path / "site" / path).parent.mkdir(parents=True)
        (tmp_path / "site" / path).write_bytes(content)
    sums = {path.split("/")[-1]: hashlib.sha256(x).hexdigest() for path, x in contents.items()}
    monkeypatch.setattr(picalert, "CHECKSUMS", sums)
    monkeypatch.delenv("TAGKD_DATA_DIR", raising=False)
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(tmp_path / "cache"))
    with serve(tmp_path / "site") as (address, asked):
        monkeypatch.setattr(picalert, "ADDRESS", address)
        yield asked


def test_picalert_is_downloaded_once(published):
    assert (picalert.locate() / "ut.csv").read_bytes() == b"1,a\r\n"
    picalert.locate()
    assert len(published) == 2


def test_a_wrong_download_is_not_kept(published, tmp_path):
    (tmp_path / "site/Features/UserTags/ut.csv").write_text("other")
    with pytest.raises(UserError, match="fails its checksum"):
        picalert.locate()
    assert not list((tmp_path / "cache/data/picalert").iterdir())


def test_no_network_says_where_the_files_can_go(published, monkeypatch):
    with dead_address() as address, pytest.raises(UserError, match=r"no network.*TAGKD_DATA_DIR"):
        monkeypatch.setattr(picalert, "ADDRESS", address)
        picalert.locate()


def test_a_changed_copy_is_refused_and_not_replaced(published, tmp_path, monkeypatch):
    (tmp_path / "picalert").mkdir()
    (tmp_path / "picalert/ut.csv").write_text("other")
    monkeypatch.setenv("TAGKD_DATA_DIR", str(tmp_path))
    with pytest.raises(UserError, match="differs from the published file"):
        picalert.locate()
    assert not published


def test_real_picalert(real_data):
    folder, settings = real_data("picalert"), DataSettings(name="picalert")
    dataset = catalogue.load_dataset(settings)
    assert len(dataset.photos) == pytest.approx(32_012, abs=20)
    assert any("null" in tags for tags in dataset.photos.tags)
    split = make_split(dataset, 3, settings, 0)
    listed = {line.split(",")[0] for line in (folder / "db-test-3.csv").read_text().splitlines()}
    assert set(dataset.photos.take(split.test).ids) == listed & set(dataset.photos.ids)
    assert len(split.validation) == 5000
    assert len({*split.train, *split.validation, *split.test}) == len(dataset.photos)


def test_real_deep_tags_join_and_can_be_gathered_again(real_data, tmp_path):
    table = real_data("picalert") / picalert.DEEP_TAGS
    dataset = catalogue.load_dataset(DataSettings(name="picalert_deep"))
    assert len(dataset.photos) == 11_663 and not dataset.given_splits
    assert {"sunrise", "shower cap"} < set(
        dataset.photos.tags[dataset.photos.ids.index("104533575")]
    )
    for name, *tags in csv.reader(table.read_text().splitlines()):
        path = tmp_path / f"run/{('DB', 'Target')[int(name) % 2]}/Tags/All-VisibleDT/{name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{tag}\n" for tag in tags))
    gather_deep_tags.main([str(tmp_path), str(tmp_path / "again.csv")])
    assert (tmp_path / "again.csv").read_bytes() == table.read_bytes()


def test_absent_deep_tags_say_where_to_read_on(published):
    with pytest.raises(UserError, match=r"deep_tags.csv is missing; docs/reference/data.md"):
        catalogue.load_dataset(DataSettings(name="picalert_deep"))
