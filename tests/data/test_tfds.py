"""Data sets that tensorflow-datasets really prepared, without TensorFlow."""

import io

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tagkd.active.project import library
from tagkd.active.simulation import experiment
from tagkd.core.errors import UserError
from tagkd.data import catalogue
from tagkd.data.albums import read_album
from tagkd.data.datasets.dataset import make_split
from tagkd.data.options import TableOptions
from tagkd.media import images
from tagkd.privacy.experiments import kd
from tagkd.runs import hosts
from tests.helpers import FIXTURES, read_examples

SAMPLE = catalogue.load_dataset(catalogue.DataSettings()).photos.take(range(150))
PARTS = {"train": range(90), "val": range(90, 120), "test": range(120, 150)}
PIXELS = np.random.default_rng(0).integers(256, size=(24, 16, 16, 3), dtype=np.uint8)
kinds = tfds.features


def prepare(root, name, features, splits, config=None, version="1.0.0", file_format="array_record"):
    class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version(version)
        BUILDER_CONFIGS = [tfds.core.BuilderConfig(config)] if config else []

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=kinds.FeaturesDict(features))

        def _split_generators(self, dl_manager):
            return {split: self._generate_examples(rows) for split, rows in splits.items()}

        def _generate_examples(self, rows):
            yield from enumerate(rows)

    Builder.name = name
    builder = Builder(data_dir=root, file_format=file_format)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )


def tagged(root, name="tagged", rows=PARTS, **options):
    features = {
        "id": kinds.Text(),
        "tags": kinds.Sequence(kinds.Text()),
        "label": kinds.ClassLabel(names=["private", "public"]),  # The reverse of our numbers.
        "box": kinds.Tensor(shape=(2,), dtype=np.float32),
    }
    example = lambda i: {  # noqa: E731
        "id": SAMPLE.ids[i],
        "tags": list(SAMPLE.tags[i]),
        "label": 1 - int(SAMPLE.labels[i]),
        "box": [0.5, 1.0],
    }
    prepare(root, name, features, {x: list(map(example, at)) for x, at in rows.items()}, **options)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    return tmp_path / "tfds"


def as_png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return io.BytesIO(file.getvalue())


def content(photos):
    return dict(zip(photos.ids, zip(photos.tags, photos.labels.tolist(), strict=True), strict=True))


@pytest.mark.parametrize("file_format", ["array_record", "parquet"])
def test_tags_labels_and_splits_arrive_whole(root, file_format):
    tagged(root, file_format=file_format)
    photos = read_examples("tfds:tagged")
    assert content(photos) == content(SAMPLE)
    validation = {i for i, part in zip(photos.ids, photos.parts, strict=True) if "val" in part}
    assert validation == set(SAMPLE.ids[90:120])


def test_a_process_of_a_team_unpacks_it_for_itself(root):
    tagged(root)
    with hosts.working_in(hosts.Team(1, 2, lambda message: pytest.fail("it called a meeting"))):
        assert len(read_examples("tfds:tagged")) == 150


def test_kd_trains_on_it_and_a_new_version_is_other_data(root, tmp_path):
    tagged(root, version="1.9.0")
    config = {"data": {"path": "tfds:tagged"}, "models": ("ngram",)}
    assert kd.run(config, tmp_path / "run")["dataset"] == "tfds:tagged"
    assert (tmp_path / "run/split1/predictions.csv").read_text().count(",test,") == 30
    tagged(root, rows=PARTS | {"train": range(80)}, version="1.10.0")
    with pytest.raises(UserError, match="the data has changed"):
        kd.run(config, tmp_path / "run")
    assert len(read_examples("tfds:tagged:1.9.0")) == 150


def test_active_learns_from_its_photos(root, tmp_path):
    features = {
        "image": kinds.Image(),
        "file_name": kinds.Text(),
        "label": kinds.ClassLabel(names=["cat", "dog"]),
        "tags": kinds.Sequence(kinds.ClassLabel(names=["pet", "sofa"])),
    }
    rows = [
        {"image": as_png(x), "file_name": "../same.jpg", "label": i % 2, "tags": [0, 1][: i % 3]}
        for i, x in enumerate(PIXELS)
    ]
    prepare(root, "pets", features, {"train": rows[:16], "test": rows[16:]})
    found = {
        np.asarray(images.decode(x.path.read_bytes())).tobytes(): (x.label, x.tags, x.part)
        for x in read_album("tfds:pets")
    }
    assert found == {
        x.tobytes(): (("cat", "dog")[i % 2], ("pet", "sofa")[: i % 3], ("train", "test")[i >= 16])
        for i, x in enumerate(PIXELS)
    }
    config = {
        "data": {"path": "tfds:pets", "tags": "none"},
        "backbone": str(FIXTURES / "dinov2"),
        "methods": ("full",),
    }
    sizes = experiment.run(config, tmp_path / "run")["sizes"]
    assert sizes == {"pool": 16, "held_out": 8, "classes": 2}
    folder, photos = library.read_photos("tfds:pets", TableOptions())
    assert {x.path.parent for x in photos} == {folder} and sum(len(x.tags) for x in photos) == 24


def test_what_cannot_be_read_is_one_clear_error(root):
    for config in ("a", "b"):
        tagged(root, config=config)
    assert len(read_examples("tfds:tagged/a")) == 150
    info = root / "tagged/a/1.0.0/dataset_info.json"
    info.write_text(info.read_text().replace('"array_record"', '"tfrecord"'))
    next((root / "tagged/b/1.0.0").glob("*train*")).write_bytes(b"damaged")
    for name, cause in {
        "tfds:absent": "is not prepared in",
        "tfds:../x": "is not of the form",
        "tfds:tagged": "has the configs 'a', 'b'",
        "tfds:tagged/a": "needs TensorFlow",
        "tfds:tagged/b": "cannot read tfds:tagged/b",
        "tfds:picalert/split6": "has split1 to split5",
    }.items():
        with pytest.raises(UserError, match=cause):
            read_examples(name)


@pytest.mark.slow
def test_picalerts_builder_gives_the_published_split(root, real_data):
    real_data("picalert")
    settings = catalogue.DataSettings(name="picalert")
    published = catalogue.load_dataset(settings)
    split = make_split(published, 2, settings, seed=0)
    photos = read_examples("tfds:picalert/split2")
    for part in ("train", "validation", "test"):
        ours = photos.take(i for i, own in enumerate(photos.parts) if own == part)
        assert content(ours) == content(published.photos.take(getattr(split, part)))
    record = tfds.data_source("picalert/split2", split="test", data_dir=root, download=False)[0]
    assert sorted(record) == ["id", "label", "tags"]
