"""Has a release write a tiny example of each stored format, with the answers that it gives.

usage: python tools/freeze_release.py OUTPUT

Run it from the root of that release's checkout, with the release installed. It uses only the public
API, the commands and the page's routes. `tests/test_release.py` opens what it writes.
"""

import csv
import json
import pathlib
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from typing import Any

import numpy as np
from PIL import Image

import tagkd

# Relative, so that the stored configs mean the same in any checkout.
ENCODER, BACKBONE = "tests/fixtures/bert", "tests/fixtures/dinov2"
COMMAND = [sys.executable, "-m", "tagkd"]
MODELS = ("bot", "ngram", "tagcnn", "bert", "ensemble", "compact_kd")
TAG_LISTS = [["Family", "kids", "birthday"], ["bridge", "night"], ["selfie", "never-seen"], []]
COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
_XMP = (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description'
    ' xmlns:dc="http://purl.org/dc/elements/1.1/" dc:subject="{}"/></rdf:RDF>'
)


def finished_run(folder: pathlib.Path) -> dict[str, Any]:
    """A `kd` run with a model of each kind."""
    config = {
        "encoder": ENCODER,
        "precision": "float32",
        "models": MODELS,
        "data": {"validation_fraction": 0.05, "test_fraction": 0.05},
        "bert": {"learning_rate": 0.01, "epochs": 1},
        "tagcnn": {"epochs": 1, "filters": 8},
        "compact": {"epochs": 1, "buckets": 1024},
        "distill": {"temperatures": (1,), "teachers": ("bert", "bot")},
    }
    tagkd.run_kd(config, folder)
    answers = {}
    for model in MODELS:
        found = tagkd.Predictor(folder / "split1" / model).predict(TAG_LISTS)
        answers[model] = [[x.p_private, x.decision, x.because] for x in found]
    return answers


def stopped_run(folder: pathlib.Path) -> list[float]:
    """A `kd` run that SIGTERM stopped in its second candidate, and how it ends once resumed."""
    flags = [
        f"--config.encoder={ENCODER}",
        "--config.precision=float32",
        "--config.models=('bert_kd',)",
        "--config.data.validation_fraction=0.05",
        "--config.data.test_fraction=0.05",
        "--config.distill.temperatures=(1,2)",
        "--config.bert.learning_rate=0.003",
        "--config.bert.epochs=1",
        "--config.bert.checkpoint_seconds=0",
    ]
    with subprocess.Popen([*COMMAND, "kd", *flags, f"--workdir={folder}"]) as process:
        while not list(folder.glob("split1/checkpoints/*T2.0/[5-9]")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        subprocess.run([*COMMAND, "kd", *flags, f"--workdir={copy}"], check=True)
        with pathlib.Path(copy, "split1/predictions.csv").open() as file:
            return [float(row["p_bert_kd"]) for row in csv.DictReader(file)]


def active_run(folder: pathlib.Path) -> None:
    """An `active` run on the digits."""
    config = {
        "encoder": ENCODER,
        "methods": ("default", "entropy", "trust_tags"),
        "seeds": (0,),
        "budget": 10,
        "semantic": {"epochs": 2, "dimensions": 6, "hidden": 16},
    }
    tagkd.run_active(config, folder)


def draw_photos(folder: pathlib.Path) -> None:
    """Noise in three colours, each tagged with its colour."""
    folder.mkdir()
    for number in range(24):
        colour = list(COLOURS)[number % 3]
        pixels = np.random.default_rng(number).normal(COLOURS[colour], 30, (6, 8, 3))
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((32, 24))
        image.save(folder / f"{colour}{number:02}.jpg", xmp=_XMP.format(colour).encode())


def learner(folder: pathlib.Path) -> dict[str, Any]:
    """A saved `Learner` with labels, a skip and an open question, and its `ImageClassifier`."""
    photos = tagkd.read_album(folder / "photos")
    paths = [folder / "photos" / photo.id for photo in photos]
    features = tagkd.extract_features(paths, tagkd.load_backbone(BACKBONE)).features
    ids, tags = [photo.id for photo in photos], [photo.tags for photo in photos]
    pool = tagkd.Pool.create(ids, features, tags, tagkd.load_vectors(ENCODER))
    own = tagkd.Learner(pool, list(COLOURS))
    own.tell({name: name[:-6] for name in own.ask(6)})
    own.skip(own.ask(1))
    own.ask(1)
    own.save(folder / "learner.json")
    own.classifier(BACKBONE).save(folder / "classifier")
    probabilities = own.classifier().probabilities(features).tolist()
    return {"labels": own.labels, "pending": own.pending, "probabilities": probabilities}


def label_store(folder: pathlib.Path) -> str:
    """A project with named concepts, a renamed class and each kind of answer. Gives its labels."""
    with tempfile.TemporaryDirectory() as scratch:
        photos = shutil.copytree(folder / "photos", pathlib.Path(scratch, "photos"))
        flags = [f"--data={photos}", f"--backbone={BACKBONE}", f"--encoder={ENCODER}", "--port=0"]
        command = [*COMMAND, "label", *flags, f"--workdir={folder / 'label'}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            try:
                return _answer_questions(process.stdout.readline().strip())
            finally:
                process.terminate()


def _answer_questions(address: str) -> str:
    def post(action: str, /, **body: Any) -> Any:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(
            f"{address}api/{action}", json.dumps(body).encode(), headers
        )
        return json.load(urllib.request.urlopen(request))

    post("name_concepts", count=3, names=["one", "two", "three"])
    state = post("rename_class", id=2, name="zwei, größer")
    for answer in (1, 2, 3, 0, -1, 1, 2):
        state = post("answer", photo=state["queue"][0]["id"], answer=answer)
    post("undo", action=state["undo"])
    return urllib.request.urlopen(f"{address}export/labels.csv").read().decode()


def main(output: pathlib.Path) -> None:
    """Fills the new folder `output`."""
    output.mkdir(parents=True)
    draw_photos(output / "photos")
    active_run(output / "active")
    answers = {
        "tag_lists": TAG_LISTS,
        "models": finished_run(output / "kd"),
        "resumed": stopped_run(output / "kd_stopped"),
        "learner": learner(output),
        "labels.csv": label_store(output),
    }
    (output / "answers.json").write_text(json.dumps(answers) + "\n")
    for spare in [*output.glob("*/report.html"), *output.glob("*/.lock")]:
        spare.unlink()
    for marker in output.rglob("commit_success.txt"):  # Orbax notes its absolute path in these.
        marker.write_text("")


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
