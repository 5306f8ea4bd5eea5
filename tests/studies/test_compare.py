import csv
import html
import json
import pathlib
import re
import shlex
import shutil

import markdown_it
import pytest

import tagkd
from tagkd.__main__ import main
from tagkd.reports import markup
from tagkd.reports.tables import Table
from tests.helpers import FIXTURES, ROOT, TINY_BERT, sample_head

AWKWARD = r"=a|b_c *d* _e_ <i>&amp; [f](g) `h` 50% $x^2$ \input{y} ~#--"
SMALL_COMPACT = {"epochs": 1, "buckets": 256, "encoder_words": False}


def test_the_differences_are_those_that_kd_reports():
    run = FIXTURES / "release1/kd"
    for theirs in json.loads((run / "results.json").read_text())["differences"][:1]:
        rows = tagkd.compare_runs(run, against=theirs["minus"]).rows()
        (ours,) = (row for row in rows if row["model"] == theirs["model"])
        assert ours["difference"] == pytest.approx(theirs["mean"])
        assert (ours["low_over_photos"], ours["high_over_photos"]) == pytest.approx(
            (theirs["low"], theirs["high"]), abs=0.02
        )


def test_a_model_equals_its_own_evaluation_in_any_order_of_rows(table, linear_run, tmp_path):
    header, *rows = pathlib.Path(table).read_text().splitlines()
    (tmp_path / "reversed.csv").write_text("\n".join([header, *reversed(rows)]))
    model = linear_run / "split1/bot"
    tagkd.evaluate(tmp_path / "reversed.csv", model, tmp_path / "again", part="test")
    row = tagkd.compare_runs([linear_run, tmp_path / "again"]).rows()[-1]
    assert [row[key] for key in ("minus", "difference", "low", "high")] == ["bot", 0, 0, 0]


def test_other_test_photos_get_a_reason_and_no_interval(table, linear_run, tmp_path, capsys):
    config = {"models": ("ngram",), "data": {"path": table}, "seed": 1}
    tagkd.run_kd(config, tmp_path / "=other")
    assert main(["compare", "--format=csv", str(linear_run), str(tmp_path / "=other")]) == 0
    output, errors = capsys.readouterr()
    rows = list(csv.DictReader(output.splitlines()))
    assert list(rows[0])[:5] == ["run", "model", "seed", "models", "validation"]
    assert [(x["run"], x["seed"], x["low"]) for x in rows[1:]] == [
        ("linear", "0", ""),
        ("'=other", "1", ""),
    ]
    assert "=other has other test photos or labels than linear" in errors


def test_predictions_that_lost_their_last_rows_are_refused(linear_run, tmp_path):
    path = shutil.copytree(linear_run, tmp_path / "cut") / "split1/predictions.csv"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-8]))
    with pytest.raises(tagkd.UserError, match=r"split1/predictions\.csv is damaged; the run's own"):
        tagkd.compare_runs(tmp_path / "cut")


def test_an_altered_score_is_refused_and_other_spacing_is_not(linear_run, tmp_path):
    path = shutil.copytree(linear_run, tmp_path / "run") / "results.json"
    results = json.loads(path.read_text())
    path.write_text(json.dumps(results))
    assert tagkd.compare_runs(path.parent).rows()
    results["rows"][0]["f1_private"] += 0.01
    path.write_text(json.dumps(results))
    with pytest.raises(tagkd.UserError, match=r"results\.json has been altered"):
        tagkd.compare_runs(path.parent)


@pytest.mark.parametrize("score", ["average_precision", "f1_macro", "f1_public"])
def test_differences_are_in_the_first_score_that_is_asked_for(linear_run, score):
    comparison = tagkd.compare_runs(linear_run, against="ngram", scores=[score, "f1_private"])
    ngram, bot = comparison.rows()
    assert bot["difference"] == pytest.approx(bot[score] - ngram[score])
    assert bot["low"] <= bot["difference"] <= bot["high"]


def test_latex_has_a_short_caption_and_the_best_in_bold(linear_run):
    comparison = tagkd.compare_runs(linear_run, against="ngram", scores=["average_precision"])
    best = max(row["average_precision"] for row in comparison.rows())
    text = comparison.latex()
    assert text.count(r"\mathbf") == 1 and rf"$\mathbf{{{best:.3f}}}$" in text
    assert r"Differences are in avg. precision, from ngram.}" in text
    assert r"Model & Avg. precision & Difference & 95\% over photos \\" in text


def test_a_key_that_an_older_run_lacks_is_no_difference(linear_run, tmp_path):
    older = shutil.copytree(linear_run, tmp_path / "linear")
    description = json.loads((older / "config.json").read_text())
    del description["config"]["distill"]["loss"]
    description["digests"]["data"] = "another"
    (older / "config.json").write_text(json.dumps(description))
    (older / "stages/.config.json").unlink()
    comparison = tagkd.compare_runs([linear_run, older])
    assert comparison.keys == [] and len({row["run"] for row in comparison.rows()}) == 2
    assert comparison.notes[-1].endswith("in the data.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the runs"),
        (["absent"], "no such run folder"),
        (["kd", "active"], "measure different things"),
        (["kd", "--against=bret"], "did you mean 'bert'"),
        (["kd", "--scores=accuracy"], "unknown score"),
        (["kd", "--format=tex"], "unknown format"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, monkeypatch, capsys):
    monkeypatch.chdir(FIXTURES / "release1")
    assert main(["compare", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_text_stays_text_in_markdown():
    text = markup.markdown(Table(AWKWARD, ["a", "b"], [[AWKWARD, "x\ny"]]), [AWKWARD])
    page = markdown_it.MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    shown = [html.unescape(x) for x in re.findall(r"<(?:td|p)\b[^>]*>([^<]*)</(?:td|p)>", page)]
    assert shown == [AWKWARD, AWKWARD, "x y", AWKWARD]


def test_text_stays_text_in_latex():
    text = markup.latex(Table("5%", ["a", "b"], [[r"[x]_& \y{$}--", "-0.5 ± 0.1"]]), ["a#b\nc"])
    assert r"{[}x{]}\_\& \textbackslash{}y\{\$\}-{}- & $-0.5 \pm 0.1$ \\" in text
    assert text.startswith("% a#b c\n\\begin{table}") and r"\caption{5\%.}" in text


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sample_head(tmp_path / "photos.csv", 200)
    small = f"config.encoder = {TINY_BERT!r}; config.compact.update({SMALL_COMPACT})"
    defined = {}
    manual = (ROOT / "docs/researchers/studies.md").read_text()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL):
        if language == "python":
            exec(code.replace("\nresults =", f"\n{small}\nresults ="), defined)
        else:
            for command in code.replace("\\\n", "").splitlines():
                assert main(shlex.split(command)[1:]) == 0
    shown = capsys.readouterr().out
    assert "private photos called public" in shown and "| model | ngram.costs |" in shown
    assert r"compact\_kd & $0.9$ &" in shown
