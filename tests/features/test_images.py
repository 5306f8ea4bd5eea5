import io
import os
import shutil
import threading

import numpy as np
import pytest
from PIL import Image

from tagkd.features import extraction, images, network
from tagkd.features.extraction import Extractors, PictureSource
from tagkd.models.backbones import load_backbone
from tagkd.training import parallel
from tests.helpers import FIXTURES

PHOTO = FIXTURES / "photo.png"


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(tmp_path / "cache"))
    for index in range(11):
        Image.open(PHOTO).rotate(30 * index).save(tmp_path / f"{index}.png")
    return [tmp_path / f"{index}.png" for index in range(11)]


def test_an_interrupted_or_repeated_run_does_no_work_twice(paths, tmp_path, monkeypatch):
    backbone, computed, map_rows = (
        load_backbone(str(FIXTURES / "dinov2")),
        [],
        parallel.map_rows,
    )

    def counted(network, params, pixels):
        if len(computed) == 1:
            computed.append(0)
            raise KeyboardInterrupt
        computed.append(pixels.any(axis=(1, 2, 3)).sum())
        return map_rows(network, params, pixels)

    monkeypatch.setattr(parallel, "map_rows", counted)
    for module in (extraction, network):
        monkeypatch.setattr(module, "batch_size", lambda: 4)
    with pytest.raises(KeyboardInterrupt):
        images.extract_features(paths, backbone)
    first = images.extract_features(paths, backbone).features
    renamed = shutil.copy(paths[3], tmp_path / "copy.png")
    np.testing.assert_array_equal(images.extract_features([renamed], backbone).features, first[3:4])
    assert sum(computed) == 11
    images.extract_features(paths[:1], load_backbone(str(FIXTURES / "dinov2"), size=14))
    assert sum(computed) == 12


def test_bad_photos_are_named_and_skipped_on_any_number_of_devices(
    paths, tmp_path, monkeypatch, caplog, four_devices
):
    backbone = load_backbone(str(FIXTURES / "dinov2"))
    good = images.extract_features(paths, backbone).features
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(tmp_path / "other"))
    paths[1].write_bytes(paths[1].read_bytes()[:500])
    paths[4].write_text("not a photo")
    paths[7].unlink()
    with four_devices():
        extracted = images.extract_features(paths, backbone)
    np.testing.assert_allclose(extracted.features, np.delete(good, [1, 4, 7], axis=0), atol=1e-5)
    assert extracted.kept.tolist() == [0, 2, 3, 5, 6, 8, 9, 10]
    assert all(f"skipped {paths[index]}: " in caplog.text for index in (1, 4, 7))


def test_sixteen_cores_work_on_sixteen_photos_of_12_megapixels_at_once(monkeypatch):
    class Meeting:
        least_side = 300
        barrier = threading.Barrier(16, timeout=60)

        def fingerprint(self):
            return "meeting"

        def prepare(self, picture):
            return {"turn": np.array(self.barrier.wait())}

        def compute(self, prepared):
            return prepared

    content = io.BytesIO()
    Image.new("RGB", (4000, 3000)).save(content, "JPEG")
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    groups = Extractors({"meeting": Meeting()}).run([PictureSource(content.getvalue())] * 16)
    turns = [int(x.outputs["meeting"]["turn"]) for group in groups for x in group]
    assert sorted(turns) == list(range(16))
