"""A `gs://` run folder, with fsspec's file system in memory in the place of Cloud Storage."""

import importlib.util

import fsspec.implementations.memory
import pytest
from etils.epath import backend

from tagkd.__main__ import main
from tagkd.core.errors import UserError
from tagkd.inference.predictor import Predictor
from tagkd.privacy.experiments import kd
from tests.helpers import sample_head


class Bucket(fsspec.implementations.memory.MemoryFileSystem):
    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs://"))


def test_a_run_lives_in_an_object_store(tmp_path, monkeypatch):
    real, find = backend.fsspec_backend._get_filesystem, importlib.util.find_spec
    bucket = Bucket()
    choose = lambda name: bucket if name == "gcs" else real(name)  # noqa: E731
    monkeypatch.setattr(backend.fsspec_backend, "_get_filesystem", choose)
    monkeypatch.setattr(importlib.util, "find_spec", lambda x, *a: x == "gcsfs" or find(x, *a))
    monkeypatch.chdir(tmp_path)
    config = {"models": ("ngram",), "data": {"path": sample_head(tmp_path / "a.csv", 200)}}
    first = kd.run(config, "gs://bucket/one")
    assert kd.run(config, "gs://bucket/one") == first  # A new training would have a new rate.
    kd.run(config | {"splits": (2,)}, "two")
    assert main(["merge", "--workdir=gs://bucket/all", "gs://bucket/one", "two"]) == 0
    stored, own = (Predictor(f"{x}/split2/ngram") for x in ("gs://bucket/all", "two"))
    assert stored.predict_one(["baby"]) == own.predict_one(["baby"])
    assert bucket.exists("bucket/all/report.html")
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "two"}


def test_without_its_package_the_error_names_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda *_: None)
    with pytest.raises(UserError, match="pip install gcsfs"):
        Predictor("gs://bucket/model")
