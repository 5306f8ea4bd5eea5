import re

import nbclient
import nbformat
import pytest

import tagkd
from tests.helpers import FIXTURES, ROOT, TINY_BERT
from tests.pixel_helpers import tiny_pixel_model

SMALL = {
    "distillation": {
        "CHANGES": {
            "encoder": TINY_BERT,
            "models": ("ngram", "bert_kd"),
            "distill.temperatures": (1.0,),
            "bert.epochs": 1,
        },
        "ATTACK": {"draws": 2, "photos": 10, "large_photos": 10},
    },
    "active_learning": {
        "CHANGES": {"encoder": TINY_BERT, "methods": ("default",), "seeds": (0,), "budget": 25},
        "ROUNDS": 2,
    },
    "follow_up": {
        "CHANGES": {
            "encoder": TINY_BERT,
            "compact.epochs": 1,
            "compact.buckets": 256,
            "compact.encoder_words": False,
        },
        "ALPHAS": [0.7],
    },
    "your_own": {
        "BACKBONE": str(FIXTURES / "dinov2"),
        "ENCODER": TINY_BERT,
        "SETTINGS": {"semantic": {"epochs": 1}},
        "ROUNDS": 2,
    },
}


def execute(path, changes, folder):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    used = {name for cell in code for name in re.findall(r"\btagkd\.(\w+)", cell.source)}
    assert used <= set(tagkd.__all__)
    (parameters,) = (cell for cell in code if "parameters" in cell.metadata.get("tags", ()))
    for name, value in changes.items():
        assert f"{name} = " in parameters.source
        parameters.source += f"\n{name} = {value!r}"
    nbclient.NotebookClient(notebook, timeout=900, kernel_name="python3").execute(cwd=str(folder))
    return [output.get("data", {}) for cell in code for output in cell.outputs]


@pytest.mark.slow
@pytest.mark.parametrize("is_small", [True, False])
@pytest.mark.parametrize("path", sorted(ROOT.glob("colabs/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_on_the_public_api_and_plots(path, is_small, tmp_path):
    changes = dict(SMALL[path.stem]) if is_small else {}
    if is_small and "PIXEL_MODEL" in path.read_text():
        changes["PIXEL_MODEL"] = str(tiny_pixel_model(tmp_path / "pixel_model"))
    shown = execute(path, changes, tmp_path)
    assert any("image/png" in output for output in shown)
    reports = [x["text/html"] for x in shown if "srcdoc" in x.get("text/html", "")]
    assert len(reports) == path.read_text().count("show_report(")
    assert all("data:image/png" in report for report in reports)
    if path.stem == "follow_up":
        (table,) = tmp_path.glob("runs/*/*.tex")
        assert r"compact\_kd & confident & $0.7$ &" in table.read_text()
