import ast
import subprocess
import sys

from tagkd.__main__ import COMMANDS
from tests.helpers import ROOT

# A package may import those of later groups, and no other of its own.
LAYERS = [
    ["launch"], ["labeling"], ["inference"], ["privacy", "active"], ["features"], ["training"],
    ["models"], ["data"], ["reports"], ["core"],
]  # fmt: skip
DEPTH = {package: depth for depth, group in enumerate(LAYERS) for package in group}


def test_imports_point_down():
    edges = {
        (path.parent.name, node.module.split(".")[1])
        for path in (ROOT / "tagkd").glob("*/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tagkd.")
    }
    assert ("privacy", "core") in edges
    assert [(a, b) for a, b in edges if a != b and DEPTH[a] >= DEPTH[b]] == []


def test_one_module_calls_pmap():
    users = [
        path.name for path in (ROOT / "tagkd").rglob("*.py") if "jax.pmap(" in path.read_text()
    ]
    assert users == ["parallel.py"]


def test_help_and_the_lower_packages_import_no_jax():
    modules = [
        f"tagkd.{package}.{path.stem}"
        for package in ("core", "data", "reports")
        for path in (ROOT / "tagkd" / package).glob("[a-z]*.py")
    ]
    program = (
        f"import sys, {', '.join(modules)}; from tagkd.__main__ import main\n"
        f"assert not any(main([command, '--help']) for command in {list(COMMANDS)})\n"
        "assert 'jax' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--config.bert.learning_rate=" in done.stdout
