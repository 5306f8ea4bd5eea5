"""BERT's kin, from the manual's command to an export, and files that are no models."""

import json
import pickle
import re
import shlex
import shutil
import zipfile

import numpy as np
import pytest
import scipy.special
import transformers

from tagkd.__main__ import main
from tagkd.core.errors import UserError
from tagkd.data.cleaning import clean_tags
from tagkd.inference.export import join_tags
from tagkd.models.encoders import load_encoder
from tagkd.models.tokens import WordPieces
from tagkd.privacy.model import PrivacyModel
from tests.helpers import FIXTURES, ROOT, TINY_BERT, assert_trees_close, sample_head

LISTS = [["never-seen", "Family", "unheard of", "sunset"], ["São Paulo", "sky", "東京"], ["beach"]]


def follow_the_manual(encoder, tmp_path, monkeypatch):
    """Runs the manual's commands on few photos. Returns the trained model and its export."""
    manual = (ROOT / "docs/researchers/experiments.md").read_text()
    commands = re.search(r"## Encoders\n+```sh\n(.*?)```", manual, re.DOTALL)[1]
    commands = re.sub(r"(?<=encoder=)\S+", encoder, commands.replace("\\\n", ""))
    train, *others = (shlex.split(line)[1:] for line in commands.splitlines())
    monkeypatch.chdir(tmp_path)
    photos = sample_head(tmp_path / "photos.csv", 150)
    small = [f"data.path={photos}", "bert.epochs=1", "bert.min_steps=0", "bert.min_count=2"]
    assert main(train + [f"--config.{setting}" for setting in small]) == 0
    assert [main(command) for command in others] == [0, 0]
    return PrivacyModel.load("runs/multilingual/split1/bert"), str(tmp_path / "exported")


def assert_export_is_whole(model, folder):
    network = model.classifier
    exported = load_encoder(folder)
    assert exported.shape == network.module.shape
    assert_trees_close(exported.params, network.params["encoder"])
    assert_trees_close(exported.pooler, network.params["pooler"])
    rules = transformers.AutoConfig.from_pretrained(folder).tagkd
    texts = [join_tags(tags, rules) for tags in LISTS]
    assert rules["unknown_token"] in texts[0]
    theirs = transformers.AutoTokenizer.from_pretrained(folder)(texts)["input_ids"]
    assert theirs == network.tokens(network.arranged([clean_tags(tags) for tags in LISTS]))
    return texts


def test_the_manuals_example_trains_predicts_and_exports(tmp_path, monkeypatch):
    assert_export_is_whole(*follow_the_manual(str(FIXTURES / "roberta"), tmp_path, monkeypatch))


@pytest.mark.slow
@pytest.mark.parametrize(
    "encoder",
    [
        *(str(FIXTURES / name) for name in ("distilbert", "roberta", "xlm-roberta")),
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_an_export_gives_our_scores_in_pytorch(encoder, tmp_path, monkeypatch):
    model, folder = follow_the_manual(encoder, tmp_path, monkeypatch)
    texts = assert_export_is_whole(model, folder)
    theirs, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(loading.values())
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    logits = theirs(**tokenizer(texts, padding=True, return_tensors="pt")).logits.detach().numpy()
    ours = scipy.special.logit(model.probabilities(LISTS)) * model.calibration.temperature
    np.testing.assert_allclose(logits[:, 1] - logits[:, 0], ours, atol=1e-4)


@pytest.mark.parametrize("name", ["bert", "xlm-roberta"])
def test_unknown_letters_and_scraps_are_not_read(name):
    tokens = WordPieces(load_encoder(str(FIXTURES / name)).tokenizer)
    tags = ["sunset", "東京 sunset", "東京", "xqzvkw", "[UNK]"]
    assert [tokens.reads(tag) for tag in tags] == [True, True, False, False, False]


def test_an_unsupported_tokenizer_is_refused_before_the_weights_are_needed(tmp_path):
    shutil.copytree(FIXTURES / "xlm-roberta", tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").unlink()
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_text()) | {"post_processor": None}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "TokenizersBackend"}')
    with pytest.raises(UserError, match="one token at each end"):
        load_encoder(str(tmp_path))


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
WEIGHTS = (FIXTURES / "bert" / "model.safetensors").read_bytes()


def weights_of(name):
    return (FIXTURES / name / "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", POINTER, "not safetensors but a Git LFS pointer; run `git lfs pull`"),
        ("model.safetensors", b"\n<!DOCTYPE html>\n<html></html>", "but an HTML page"),
        ("model.safetensors", pickle.dumps({}, protocol=2), "but a PyTorch pickle"),
        ("model.safetensors", b"", "but an empty file"),
        ("model.safetensors", WEIGHTS[:-9], f"cut short, at .* of at least {len(WEIGHTS):,} bytes"),
        ("model.safetensors", WEIGHTS[:100], "cut short, at 100 of"),
        ("model.safetensors", WEIGHTS[:20] + bytes(9) + WEIGHTS[29:], "is damaged"),
        ("model.safetensors", weights_of("roberta"), "another architecture's .* as 'roberta"),
        ("model.safetensors", weights_of("resnet"), "another architecture's .* as 'resnet"),
        ("config.json", b"<html><body>Sign in</body></html>", "not JSON but an HTML page"),
        ("vocab.txt", POINTER, "not a tokenizer but a Git LFS pointer"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value[:20],
)
def test_a_file_that_is_not_what_it_seems_is_named(tmp_path, file, content, message):
    shutil.copytree(TINY_BERT, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_bytes(content)
    with pytest.raises(UserError, match=message) as refusal:
        load_encoder(str(tmp_path))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("member", "kind"), [("model/data.pkl", "a PyTorch pickle"), ("a.txt", "a compressed archive")]
)
def test_a_zip_file_is_told_from_pytorchs(tmp_path, member, kind):
    shutil.copytree(TINY_BERT, tmp_path, dirs_exist_ok=True)
    with zipfile.ZipFile(tmp_path / "model.safetensors", "w") as archive:
        archive.writestr(member, pickle.dumps({}))
    with pytest.raises(UserError, match=f"but {kind}"):
        load_encoder(str(tmp_path))
