"""The files and functions that the manual names are there."""

import ast
import re

import pytest

from tests.helpers import ROOT

# `training/losses.py`, `training/losses.py:hard_loss` or `active/pool.py:Pool.create`.
REFERENCE = re.compile(r"`((?:\w+/)+\w+\.py)(?::([\w.]+))?`")


def definitions(node):
    """The functions, classes and constants of a module or a class, by name."""
    found = {}
    for child in node.body:
        if isinstance(child, ast.FunctionDef | ast.ClassDef):
            found[child.name] = child
        elif isinstance(child, ast.AnnAssign):
            found[ast.unparse(child.target)] = child
        elif isinstance(child, ast.Assign):
            found[ast.unparse(child.targets[0])] = child
    return found


def exists(file, name):
    path = next((x / file for x in (ROOT / "tagkd", ROOT) if (x / file).is_file()), None)
    if path is None:
        return False
    node = ast.parse(path.read_text())
    for word in filter(None, name.split(".")):
        node = definitions(node).get(word)
        if node is None:
            return False
    return True


def dead_references(text):
    return [reference for reference in REFERENCE.findall(text) if not exists(*reference)]


@pytest.mark.parametrize(("page", "least"), [("methods.md", 40), ("architecture.md", 25)])
def test_the_code_that_a_page_names_is_there(page, least):
    text = (ROOT / "docs" / page).read_text()
    assert len(REFERENCE.findall(text)) >= least
    assert dead_references(text) == []


def test_a_wrong_file_function_or_method_is_found():
    text = "`core/runs.py:Run.stage` `core/run.py` `core/runs.py:stage` `core/runs.py:Run.absent`"
    assert dead_references(text) == [
        ("core/run.py", ""),
        ("core/runs.py", "stage"),
        ("core/runs.py", "Run.absent"),
    ]
