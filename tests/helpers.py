"""What tests of several packages share."""

import contextlib
import csv
import dataclasses
import functools
import html
import http.server
import io
import pathlib
import shutil
import socket
import struct
import subprocess
import threading

import jax
import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from tagkd.core.settings import from_config
from tagkd.data import catalogue
from tagkd.data.datasets.joining import DataFiles
from tagkd.privacy.families import FAMILIES, family_of
from tagkd.privacy.jobs import Job, PretrainedModels
from tagkd.privacy.settings import KdSettings
from tagkd.web import guards

ROOT = pathlib.Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
TINY_BERT = str(FIXTURES / "bert")


def change_family(monkeypatch, kind, **changes):
    """Replaces fields of a family of privacy models."""
    changed = dataclasses.replace(family_of(kind), **changes)
    monkeypatch.setattr(f"{FAMILIES[kind]}.FAMILY", changed)


def spy_on(monkeypatch, kind):
    """The list to which each job of a family of models is added."""
    jobs = []
    train = family_of(kind).train

    def spy(job):
        jobs.append(job)
        return train(job)

    change_family(monkeypatch, kind, train=spy)
    return jobs


def sample_head(path, rows):
    """Writes the first rows of the bundled sample to `path`."""
    path.write_bytes(b"".join(catalogue.SAMPLE.read_bytes().splitlines(keepends=True)[: rows + 1]))
    return str(path)


@functools.cache
def _sample():
    photos = catalogue.load_dataset(catalogue.DataSettings()).photos
    return photos, PretrainedModels(KdSettings(encoder=TINY_BERT), photos)


def tiny_job(train=203, **config):
    """A job on the sample with the tiny encoder."""
    photos, pretrained = _sample()
    settings = from_config(KdSettings, {"encoder": TINY_BERT, "precision": "float32", **config})
    return Job(photos.take(range(train)), photos.take(range(1700, 2000)), settings, pretrained, 0)


def assert_trees_close(ours, theirs, atol=0.0, rtol=0.0):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b, atol=atol, rtol=rtol)


def assert_same_labels(path, released):
    """The table has every cell that a release wrote, and two more columns."""
    ours, theirs = (list(csv.reader(x.splitlines())) for x in (path.read_text(), released))
    assert [row[:-2] for row in ours] == theirs


def read_examples(*arguments, **settings):
    return catalogue.read_examples(DataFiles(*arguments, **settings))


def client_of(create_app, subject):
    """A test client of a page, with its token."""
    client = create_app(subject, guards.Access("token")).test_client()
    client.get("/?token=token")
    return client


def snapshot(folder):
    """Every file under `folder`, with its content."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextlib.contextmanager
def serve(folder):
    """Serves `folder` on loopback. Yields its address and the list of paths that were asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    handler = functools.partial(Handler, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@contextlib.contextmanager
def dead_address():
    """A loopback port that this process holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def xmp(subjects, paths=()):
    """An XMP packet with keywords."""

    def bag(words):
        items = "".join(f"<rdf:li>{html.escape(word)}</rdf:li>" for word in words)
        return f"<rdf:Bag>{items}</rdf:Bag>"

    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description'
        ' xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/">'
        f"<dc:subject>{bag(subjects)}</dc:subject>"
        f"<lr:hierarchicalSubject>{bag(paths)}</lr:hierarchicalSubject>"
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


def exiftool(*arguments, cwd=None):
    command = ["exiftool", "-q", "-q", "-m", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, cwd=cwd).stdout


def exiftool_jobs(jobs):
    """Has one ExifTool write each file of `jobs`, a mapping from its path to its arguments."""
    lines = []
    for path, arguments in jobs.items():
        lines += ["-m", "-overwrite_original", *arguments, str(path), "-execute"]
    done = subprocess.run(
        ["exiftool", "-@", "-"], input="\n".join(lines[:-1]).encode(), capture_output=True
    )
    assert b"rror" not in done.stderr and b"unchanged" not in done.stdout, done.stderr


def raw_file(path, image):
    """Writes a small DNG, whose sensor saw `image`."""
    rgb = np.asarray(image.resize((256, 256)), np.uint16) * 16
    mosaic = rgb[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = rgb[::2, ::2, 0], rgb[1::2, 1::2, 2]
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    for tag, kind, value in [
        (50706, 1, b"\1\4\0\0"),  # DNG's version.
        (33421, 3, (2, 2)),
        (33422, 1, b"\0\1\1\2"),  # Red, green, green, blue.
        (50717, 4, 4095),
        (50728, 5, (1, 1, 1)),
    ]:
        tags.tagtype[tag], tags[tag] = kind, value
    content = io.BytesIO()
    Image.fromarray(mosaic).save(content, "TIFF", tiffinfo=tags)
    grey, filtered = (struct.pack("<HHIH", 262, 3, 1, value) for value in (1, 32803))
    path.write_bytes(content.getvalue().replace(grey, filtered))
    return path


def photo_with(path, words=(), image=None):
    """Writes a JPEG with those keywords."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (8, 8))).save(path, "JPEG", **({"xmp": xmp(words)} if words else {}))
    return path
