"""What tests of several packages share."""

import contextlib
import dataclasses
import functools
import html
import http.server
import pathlib
import socket
import threading

import jax
import numpy as np
from PIL import Image

from tagkd.core.settings import from_config
from tagkd.data import catalogue
from tagkd.data.datasets.joining import Sources
from tagkd.privacy.families import FAMILIES, family_of
from tagkd.privacy.jobs import Job, Pretrained
from tagkd.privacy.settings import Settings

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
    return photos, Pretrained(Settings(encoder=TINY_BERT), photos)


def tiny_job(train=203, **config):
    """A job on the sample with the tiny encoder."""
    photos, pretrained = _sample()
    settings = from_config(Settings, {"encoder": TINY_BERT, "precision": "float32", **config})
    return Job(photos.take(range(train)), photos.take(range(1700, 2000)), settings, pretrained, 0)


def assert_trees_close(ours, theirs, atol=0.0, rtol=0.0):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b, atol=atol, rtol=rtol)


def read_examples(*arguments, **settings):
    return catalogue.read_examples(Sources(*arguments, **settings))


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


def photo_with(path, words=(), image=None):
    """Writes a JPEG with those keywords."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (8, 8))).save(path, "JPEG", **({"xmp": xmp(words)} if words else {}))
    return path
