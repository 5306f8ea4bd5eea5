"""The ways in which researchers keep their labelled data."""

import json

import numpy as np
import pytest

import tagkd
from tagkd.__main__ import main
from tagkd.data import catalogue
from tagkd.data.catalogue import DataSettings
from tagkd.data.datasets.dataset import make_split
from tagkd.data.datasets.splits import PARTS, overlap


def table(path, header, rows):
    path.write_text("".join(f"{line}\n" for line in ([header] if header else []) + list(rows)))
    return str(path)


def albums(path, header="id,tags,label", more=lambda album, photo: ""):
    """Forty albums of ten photos, which share their tags and a random label."""
    labels = np.random.default_rng(0).choice(["private", "public"], 40)
    rows = [
        f"{a}-{p},trip{a};place{a},{labels[a]}{more(a, p)}" for a in range(40) for p in range(10)
    ]
    return table(path, header, rows)


def split_of(**settings):
    data = DataSettings(**settings)
    dataset = catalogue.load_dataset(data)
    return dataset.photos, make_split(dataset, 1, data, 0)


def test_photos_with_the_same_tags_stay_in_one_part(tmp_path):
    photos, split = split_of(path=albums(tmp_path / "a.csv"))
    parts = [{photos.tags[index] for index in getattr(split, part)} for part in PARTS]
    assert sum(map(len, parts)) == 40 and [*map(len, parts)] == pytest.approx([28, 6, 6], abs=1)
    photos, split = split_of(path=str(tmp_path / "a.csv"), grouped=False)
    assert overlap(split, photos.group_numbers()) == 1


def test_a_column_of_groups_keeps_photos_with_other_tags_together(tmp_path):
    rows = [f"{i},tag{i},{('private', 'public')[i // 10 % 2]},owner{i // 10}" for i in range(300)]
    path = table(tmp_path / "a.csv", "id,tags,label,Owner", rows)
    photos, split = split_of(path=path, group_column="owner")
    owners = [{photos.groups[index] for index in getattr(split, part)} for part in PARTS]
    assert sum(map(len, owners)) == 30


def test_a_run_says_how_far_twins_flatter_its_scores(tmp_path):
    config = {"models": ("ngram",), "data": {"path": albums(tmp_path / "a.csv")}}
    drawn = tagkd.run_kd(config, tmp_path / "drawn")
    assert drawn["overlap"] == {"1": 0} and "only 6 distinct groups" in drawn["doubts"][-1]

    parts = ["train"] * 6 + ["validation", "test"] * 2
    albums(tmp_path / "a.csv", "id,tags,label,split", lambda album, photo: f",{parts[photo]}")
    given = tagkd.run_kd(config, tmp_path / "given")
    assert given["overlap"] == {"1": 1} and "100% of the test photos share" in given["doubts"][0]


def test_albums_whose_tags_are_nearly_the_same_are_doubted(tmp_path):
    rows = [f"{i},a{i // 6};b{i // 6};c{i // 6};own{i},{i // 6 % 2},{i // 6}" for i in range(300)]
    data = {"path": table(tmp_path / "a.csv", "id,tags,is_private,album", rows)}
    for name, more in {"loose": {}, "grouped": {"group_column": "album"}}.items():
        results = tagkd.run_kd({"models": ("ngram",), "data": data | more}, tmp_path / name)
        assert ("nearly the tags" in str(results["doubts"])) == (name == "loose")


def test_each_part_may_have_its_own_file(tmp_path):
    def part(name, count):
        rows = [f"{name}{i};sea,{('private', 'public')[i % 2]}" for i in range(count)]
        return table(tmp_path / f"{name}.csv", "tags,label", rows)

    paths = {"validation_path": part("dev", 4), "test_path": part("test", 6)}
    photos, split = split_of(path=part("train", 20), **paths)
    assert [photos.tags[getattr(split, x)[0]][0] for x in PARTS] == ["train0", "dev0", "test0"]
    assert [len(getattr(split, x)) for x in PARTS] == [20, 4, 6]
    data = {"path": part("train", 20), **paths}
    tagkd.run_kd({"models": ("ngram",), "data": data}, tmp_path / "run")
    notes = tagkd.evaluate(data["path"], tmp_path / "run/split1/ngram")["notes"]
    assert "were not its test photos: 20 of 20" in str(notes)
    with pytest.raises(tagkd.UserError, match="has no labels, so it cannot be the test part"):
        split_of(path=data["path"], test_path=table(tmp_path / "new.csv", "tags", ["sea"]))


def test_a_photo_in_two_parts_is_refused(tmp_path):
    path = albums(tmp_path / "a.csv")
    with pytest.raises(tagkd.UserError, match="400 ids of another part"):
        split_of(path=path, test_path=path)


@pytest.mark.parametrize("label", ["private", "1"])
def test_the_label_of_privacyalert_is_no_tag(tmp_path, label):
    rows = [f"0\t{label}\t4912345678\tfamily kids", f"1\t{label}\t4912345679\tbridge night"]
    rows.insert(0, "2\t\t4912345680\tsea")
    photos = list(tagkd.read_records(table(tmp_path / "train.tsv", "", rows)))
    assert [(x.id, x.tags, x.label) for x in photos] == [
        ("4912345680", ("sea",), ""),
        ("4912345678", ("family", "kids"), label),
        ("4912345679", ("bridge", "night"), label),
    ]


def labels_of(tmp_path, cells, **options):
    rows = [f'{index},sea,"{cell}"' for index, cell in enumerate(cells)]
    settings = DataSettings(path=table(tmp_path / "a.csv", "id,tags,label", rows), **options)
    return catalogue.load_dataset(settings).photos.labels.tolist()


def test_several_values_may_mean_private(tmp_path):
    assert labels_of(tmp_path, ["Friends", "all", "me"], private_value="me, friends") == [1, 0, 1]
    assert labels_of(tmp_path, "0123", private_value="2,3", public_value="0,1") == [0, 0, 1, 1]
    assert labels_of(tmp_path, ["1.0", "2.0", "3.0"], private_value="2,3") == [0, 1, 1]
    with pytest.raises(tagkd.UserError, match=r"'0' is not among .*private_value"):
        labels_of(tmp_path, "0123", private_value="2,3")


@pytest.mark.parametrize("cell", ["private;public", "['private', 'family']"])
def test_a_list_of_labels_is_refused_as_such(tmp_path, cell):
    with pytest.raises(tagkd.UserError, match="lists of labels are not supported"):
        labels_of(tmp_path, ["private", cell, "public"])


def test_short_texts_are_kept_as_they_are_in_training_and_in_prediction(tmp_path, capsys):
    texts = {"private": "No, no: it's {}!", "public": "no no its {}"}
    rows = [f'"{text.format(i)}",{label}' for i in range(30) for label, text in texts.items()]
    data = {"path": table(tmp_path / "a.csv", "text,label", rows), "as_text": True}
    assert split_of(**data)[0].tags[0] == ("No,", "no:", "it's", "0!")
    tagkd.run_kd({"models": ("bot",), "data": data}, tmp_path / "run")
    flags = [f"--model={tmp_path}/run/split1/bot", "--format=jsonl"]
    capsys.readouterr()
    main(["predict", *flags, *(f"--tags={text.format(99)}" for text in texts.values())])
    first, second = (json.loads(x)["p_private"] for x in capsys.readouterr().out.splitlines())
    assert first > 0.5 > second
