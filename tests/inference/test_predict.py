import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import scipy.special
import transformers

from tagkd.__main__ import main
from tagkd.core import calibration, metrics
from tagkd.core.errors import UserError
from tagkd.data import catalogue
from tagkd.data.cleaning import clean_tags
from tagkd.data.datasets.dataset import make_split
from tagkd.data.inputs import Inputs
from tagkd.data.reader import read_records
from tagkd.inference import export, predictor
from tagkd.inference.predictor import BUNDLED, Predictor
from tagkd.models.encoders import load_encoder
from tagkd.privacy.model import PrivacyModel
from tests.helpers import ROOT, assert_trees_close, photo_with, snapshot
from tests.inference.conftest import MODELS

PRIVATE, PUBLIC = ["family", "kids", "birthday"], ["bridge", "architecture", "skyline"]


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(["predict", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def json_rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_bundled_model_answers_with_numpy_alone_and_offline():
    program = (
        "import sys\n"
        "def forbid(event, _):\n"
        "    assert not event.startswith('socket.'), event\n"
        "sys.addaudithook(forbid)\n"
        "from tagkd.__main__ import main\n"
        "assert main(['predict', '--tags=family, kids, birthday']) == 0\n"
        "heavy = {'jax', 'scipy', 'sklearn', 'transformers', 'matplotlib'} & set(sys.modules)\n"
        "assert not heavy, heavy"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[1].split()[2] == "private"
    assert done.stdout in (ROOT / "docs/reference/predict.md").read_text()
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 10_000_000


def test_decisions_reasons_and_photos_without_usable_tags():
    lists = [[*PRIVATE, "Canon"], PUBLIC, ["birthdayparty"], [], ["!!", "🙂"], ["ภาษาไทย"]]
    found = Predictor().predict(lists)
    assert [x.decision for x in found[:2]] == ["private", "public"]
    assert set(found[0].because) <= set(PRIVATE) and found[1].because
    assert found[2].decision in ("private", "review") and found[2].because == ["birthdayparty"]
    assert [(x.decision, x.because) for x in found[3:]] == [("unknown", [])] * 3
    assert found[3].p_private is found[4].p_private is None
    foreign = Predictor().predict_one(["οικογένεια", "παιδιά", "sky"])
    assert (foreign.decision, foreign.because) == ("review", ["sky"])
    with pytest.raises(UserError, match="must be a list"):
        Predictor().predict_one("family, kids")


def test_the_bundled_model_on_the_test_photos_of_its_split(real_data):
    real_data("picalert")
    settings = catalogue.DataSettings(name="picalert")
    dataset = catalogue.load_dataset(settings)
    test = dataset.photos.take(make_split(dataset, 1, settings, 0).test)
    found = Predictor(recall=0.9).predict(test.tags)
    flagged = np.array([x.decision in ("private", "review") for x in found])
    assert 0.87 <= flagged[test.labels == 1].mean() <= 0.93
    p = np.array([x.p_private for x in found])
    assert calibration.Reliability.of(test.labels, p).expected_calibration_error < 0.02
    rows = json.loads((ROOT / "results/kd_compact.json").read_text())["rows"]
    recorded = {row["model"]: row["f1_private_tuned"] for row in rows}
    ours = metrics.f1_scores(test.labels, p >= Predictor().thresholds["private"])["f1_private"]
    assert ours == pytest.approx(recorded["compact_kd"], abs=1e-3) and ours > recorded["ngram"]


@pytest.mark.parametrize("model", MODELS)
def test_the_command_the_api_and_the_run_agree(trained, run, model):
    table, split = trained
    status, output, _ = run(f"--model={split / model}", "--format=jsonl", "--recall=0.9", table)
    printed = {row["id"]: row for row in json_rows(output)}
    own = Predictor(split / model, recall=0.9)
    called = {x.id: x for x in own.stream((r.id, r.tags) for r in read_records(str(table)))}
    with (split / "predictions.csv").open() as file:
        stored = list(csv.DictReader(file))
    assert status == 0 and len(printed) == 400
    for row in stored:
        raw, name = scipy.special.logit(float(row[f"p_{model}"])), row["id"]
        expected = scipy.special.expit(raw / own.model.calibration.temperature)
        assert [printed[name]["p_private"], called[name].p_private] == pytest.approx(
            [expected] * 2, abs=1e-4
        )
        assert printed[name]["decision"] == called[name].decision
        assert printed[name]["because"] == called[name].because
    private = [x["id"] for x in stored if (x["part"], x["label"]) == ("validation", "private")]
    assert np.mean([called[name].decision != "public" for name in private]) >= 0.9
    assert own.predict_one(["ภาษาไทย"]).decision == "unknown"


@pytest.mark.parametrize(("shortfall", "decision"), [(1e-5, "review"), (1e-3, "public")])
def test_rounding_does_not_clear_a_photo_at_the_recall_threshold(tmp_path, shortfall, decision):
    shutil.copytree(BUNDLED, tmp_path / "model")
    (score,) = PrivacyModel.load(BUNDLED).log_odds(Inputs([tuple(PUBLIC)])).tolist()
    description = tmp_path / "model/model.json"
    stored = json.loads(description.read_text())
    stored["settings"]["calibration"]["recall_thresholds"] = [score + shortfall] * 101
    description.write_text(json.dumps(stored))
    assert Predictor(tmp_path / "model").predict_one(PUBLIC).decision == decision


@pytest.mark.parametrize("model", MODELS)
def test_no_kind_of_model_judges_nonsense(trained, model):
    assert Predictor(trained[1] / model).predict_one(["xqzv", "wkjh"]).decision == "unknown"


def test_the_first_reason_is_the_tag_whose_absence_matters_most(trained):
    own = Predictor(trained[1] / "ngram")
    for record in list(read_records(str(trained[0])))[:20]:
        found, tags = own.predict_one(record.tags), record.tags
        if len(tags) > 1 and not found.unfamiliar:
            rest = own.model.probabilities([tags[:i] + tags[i + 1 :] for i in range(len(tags))])
            weightiest = tags[rest.argmax() if found.decision == "public" else rest.argmin()]
            assert found.because[0] == own.predict_one([weightiest]).because[0]


def test_an_ensemble_is_the_mean_of_its_calibrated_members(trained):
    bert, bot, both = (PrivacyModel.load(trained[1] / x) for x in ("bert", "bot", "ensemble"))
    expected = np.mean([scipy.special.logit(x.probabilities([PRIVATE])) for x in (bert, bot)])
    assert both.log_odds(Inputs([tuple(PRIVATE)])) == pytest.approx([expected], abs=1e-5)


def test_results_do_not_depend_on_where_a_stream_is_cut(monkeypatch):
    lists = [record.tags for record in read_records(str(catalogue.SAMPLE))][:200]
    whole = Predictor().predict(lists)
    monkeypatch.setattr(predictor, "_TAGS_AT_ONCE", 37)
    for ours, theirs in zip(Predictor().predict(lists), whole, strict=True):
        assert (ours.id, ours.decision) == (theirs.id, theirs.decision)
        assert ours.p_private == pytest.approx(theirs.p_private, abs=1e-5)


def test_a_library_before_an_upload(tmp_path, run):
    photos, report = tmp_path / "photos", tmp_path / "out/report.html"
    photo_with(photos / "a.jpg", PUBLIC)
    assert run("--fail_on_private", "--fail_on_doubt", photos)[0] == 0
    (photos / "corrupt.jpg").write_bytes(b"?")
    assert (run("--fail_on_private", photos)[0], run("--fail_on_doubt", photos)[0]) == (0, 1)
    photo_with(photos / "<b>.jpg", PRIVATE)
    photo_with(photos / "untagged.jpg")
    before = snapshot(photos)
    status, output, notes = run("--fail_on_private", f"--report={report}", "--format=jsonl", photos)
    assert status == 1 and snapshot(photos) == before
    assert [(row["id"], row["decision"]) for row in json_rows(output)] == [
        (f"{photos}/<b>.jpg", "private"),
        (f"{photos}/a.jpg", "public"),
        (f"{photos}/untagged.jpg", "unknown"),
    ]
    assert "corrupt.jpg" in notes and "1 private, 0 review, 1 public, 1 unknown, 1 skipped" in notes
    page = report.read_text()
    assert page.count("data:image/jpeg") == 3 and "<b>.jpg" not in page
    assert page.index("untagged.jpg") < page.index("&lt;b&gt;.jpg") < page.index("/a.jpg")
    assert "corrupt.jpg: it is not an image" in page and "`tagkd scan`" in notes
    (photos / "film.mp4").write_bytes(bytes(range(256)))
    status, output, notes = run(*photos.iterdir())
    assert (status, len(output.splitlines())) == (0, 4) and "2 skipped" in notes


def test_text_stays_text_and_rows_of_one_photo_are_joined(monkeypatch, run):
    content = b"id,tag,label\n=1+1,family,?\n=1+1,kids,?\n\x1b[2Jx,bridge,\n=1+1,birthday,\n"
    for kind in ("table", "jsonl", "csv"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        _, output, notes = run(f"--format={kind}", "-")
        assert "\x1b" not in output and "1 rows repeat an id" in notes
    first, *others = csv.DictReader(io.StringIO(output))
    assert first["id"] == "'=1+1" and len(others) == 2
    assert float(first["p_private"]) == pytest.approx(
        Predictor().predict_one(["family", "kids"]).p_private, abs=1e-6
    )


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "t.csv").write_text("id,tags\n" + "".join(f"{i},a;b\n" for i in range(20_000)))
    command = [sys.executable, "-m", "tagkd.launch.predict", tmp_path / "t.csv"]
    with subprocess.Popen(command, cwd=ROOT, stdout=-1, stderr=-1) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give --tags"),
        (["--tags=a", "b"], "not both"),
        (["~absent.csv"], "no such file"),
        (["--encoding=idna", "captions.csv"], "unknown encoding"),
        (["--tags=a", "--recall=90"], "at most 1"),
        (["--tags=a", "--recall=nan"], "at most 1"),
        (["--tags=a", "--format=xml"], "unknown format"),
        (["--tags=a", "--model="], "--model has no value"),
        (["--tags=a", "--model=."], "not a model folder"),
        (["--tags=a", "--report=photo.jpg"], "must end in .html"),
        (["--tgas=a"], "tgas"),
        (["--format=csv", "captions.csv"], "name it with --tags_column"),
        (["."], "has no photos"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, monkeypatch, run, arguments, cause):
    monkeypatch.chdir(tmp_path)
    if "captions.csv" in arguments:
        (tmp_path / "captions.csv").write_text("id,caption\n1,a\n")
    status, output, notes = run(*arguments)
    assert (status, output, len(notes.splitlines())) == (2, "", 1) and cause in notes


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("weights.safetensors", lambda x: x[:-1], "fails its checksum"),
        ("model.json", lambda x: x[:99], "is damaged"),
        ("model.json", lambda x: x.replace(b'"format": 1', b'"format": 2'), "upgrade tagkd"),
        ("model.json", lambda x: x.replace(b'"cleaning": 1', b'"cleaning": 3'), "upgrade tagkd"),
        ("model.json", lambda x: x.replace(b'"compact"', b'"bert"'), "is damaged"),
        ("model.json", lambda x: x.replace(b"f1_threshold", b"f"), "is damaged"),
        ("model.json", lambda x: x.replace(b'"temperature": ', b'"temperature": -'), "is damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, run, file, damage, cause):
    shutil.copytree(BUNDLED, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_bytes(damage((tmp_path / file).read_bytes()))
    status, _, notes = run(f"--model={tmp_path}", "--tags=a")
    assert status == 2 and len(notes.splitlines()) == 1 and cause in notes


LISTS = [["Kids", "family", "never-seen"], ["São Paulo", "bridge", "東京"], ["beach"]]


@pytest.fixture
def exported(trained, tmp_path):
    assert main(["export", f"--model={trained[1] / 'bert'}", f"--output={tmp_path}"]) == 0
    config = transformers.AutoConfig.from_pretrained(tmp_path)
    texts = [export.join_tags(tags, config.tagkd) for tags in LISTS]
    return PrivacyModel.load(trained[1] / "bert"), config, texts


def test_an_export_has_our_weights_and_our_tokens(trained, exported, tmp_path):
    model, config, texts = exported
    network, encoder = model.classifier, load_encoder(str(tmp_path))
    assert config.id2label == {0: "public", 1: "private"}
    assert_trees_close(encoder.params, network.params["encoder"])
    head = safetensors.numpy.load_file(tmp_path / "model.safetensors")["classifier.weight"]
    np.testing.assert_array_equal(head.T, network.params["classifier"]["kernel"])
    cleaned = network.arranged([clean_tags(tags) for tags in LISTS])
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)(texts)["input_ids"]
    assert theirs == network.tokens(cleaned)
    with pytest.raises(UserError, match="is in use"):
        export.export_bert(trained[1] / "bert", tmp_path)
    with pytest.raises(UserError, match="only a BERT"):
        export.export_bert(BUNDLED, tmp_path / "new")


@pytest.mark.slow
def test_an_export_matches_in_pytorch(exported, tmp_path):
    model, config, texts = exported
    theirs, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
        tmp_path, output_loading_info=True
    )
    assert not any(loading.values())
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    logits = theirs(**tokenizer(texts, padding=True, return_tensors="pt")).logits.detach().numpy()
    ours = scipy.special.logit(model.probabilities(LISTS)) * config.tagkd["temperature"]
    np.testing.assert_allclose(logits[:, 1] - logits[:, 0], ours, atol=1e-4)
