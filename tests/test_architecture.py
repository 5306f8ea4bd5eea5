"""The shape of the package, read from its imports. Each check is also shown to fail."""

import ast
import graphlib
import itertools
import subprocess
import sys

import pytest

from tagkd.__main__ import COMMANDS
from tests.helpers import ROOT

# A package may import those of later groups, and no other of its own.
LAYERS = [
    ["__main__"], ["launch"], ["studies"], ["labeling"], ["sharing"], ["inference"],
    ["privacy", "active"], ["features"], ["training"], ["models"], ["data"], ["reports"], ["core"],
]  # fmt: skip
DEPTH = {package: depth for depth, group in enumerate(LAYERS) for package in group}


def modules_under(root):
    """Each module's file, by its dotted name. A package's is its `__init__.py`."""
    return {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in sorted((root / "tagkd").rglob("*.py"))
    }


def names_imported(path, package):
    """The full name of all that a file imports, also within functions."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            source = ".".join(filter(None, [*above, node.module]))
            yield from (f"{source}.{alias.name}" for alias in node.names)


def imports_under(root):
    """The pairs (importer, imported) among the package's modules.

    `tagkd` itself is left out: it loads each public name only when that is first used.
    """
    modules = modules_under(root)
    pairs = set()
    for importer, path in modules.items():
        package = importer if path.name == "__init__.py" else importer.rpartition(".")[0]
        for name in names_imported(path, package):
            imported = name if name in modules else name.rpartition(".")[0]
            if imported in modules and "tagkd" not in (importer, imported):
                pairs.add((importer, imported))
    return pairs


def upward(imports):
    """The imports between packages that do not point down."""
    found = []
    for importer, imported in sorted(imports):
        ours, theirs = importer.split(".")[1], imported.split(".")[1]
        if ours != theirs and DEPTH[ours] >= DEPTH[theirs]:
            found.append((importer, imported))
    return found


def circle(imports):
    """The members of one circle, or an empty set."""
    graph = graphlib.TopologicalSorter()
    for importer, imported in imports:
        graph.add(importer, imported)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return set()


def between_siblings(imports):
    """Each import, as one between two files or subfolders of the folder that holds both ends."""
    pairs = set()
    for importer, imported in imports:
        paths = [itertools.accumulate(x.split("."), "{}.{}".format) for x in (importer, imported)]
        for ours, theirs in zip(*paths, strict=False):
            if ours != theirs:
                pairs.add((ours, theirs))
                break
    return pairs


def strangers_to_hosts(imports):
    """The modules that know of several hosts, and should not."""
    users = {importer for importer, imported in imports if imported == "tagkd.runs.hosts"}
    return {x for x in users if x != "tagkd.runs.folder" and x.split(".")[1] != "training"}


@pytest.fixture(scope="module")
def imports():
    found = imports_under(ROOT)
    assert ("tagkd.launch.active", "tagkd.active.simulation.experiment") in found
    return found


def test_imports_point_down(imports):
    assert upward(imports) == []


def test_no_modules_import_each_other_in_a_circle(imports):
    assert circle(imports) == set()


def test_no_files_and_subfolders_of_a_package_import_each_other_in_a_circle(imports):
    assert circle(between_siblings(imports)) == set()


def test_only_the_run_folder_and_training_know_of_several_hosts(imports):
    assert ("tagkd.runs.folder", "tagkd.runs.hosts") in imports
    assert strangers_to_hosts(imports) == set()


@pytest.fixture
def made_up(tmp_path):
    def imports_of(sources):
        for name, source in sources.items():
            path = tmp_path / "tagkd" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source)
        return imports_under(tmp_path)

    return imports_of


@pytest.mark.parametrize(
    "source",
    [
        "import tagkd.privacy.deep.top",
        "import os, tagkd.privacy.deep.top as top",
        "from tagkd.privacy.deep import top",
        "from tagkd.privacy.deep.top import name",
        "from ...privacy.deep import top",
        "def late():\n    from tagkd.privacy.deep import top",
    ],
)
def test_an_import_that_points_up_is_seen_in_any_form(made_up, source):
    imports = made_up({"data/deep/low.py": source, "privacy/deep/top.py": ""})
    assert upward(imports) == [("tagkd.data.deep.low", "tagkd.privacy.deep.top")]


def test_an_import_between_the_two_papers_is_seen(made_up):
    imports = made_up({"active/a.py": "import tagkd.privacy.b", "privacy/b.py": ""})
    assert upward(imports) == [("tagkd.active.a", "tagkd.privacy.b")]


def test_a_circle_of_modules_is_seen(made_up):
    imports = made_up({
        "data/a.py": "from . import b",
        "data/b.py": "from tagkd.data.room import name",
        "data/room/__init__.py": "def late():\n    import tagkd.data.a",
        "data/beside.py": "import tagkd.data.a",
    })  # fmt: skip
    assert circle(imports) == {"tagkd.data.a", "tagkd.data.b", "tagkd.data.room"}


def test_a_circle_through_a_subfolder_is_seen_where_its_modules_have_none(made_up):
    imports = made_up({
        "data/reader.py": "import tagkd.data.room.low",
        "data/room/low.py": "",
        "data/room/high.py": "import tagkd.data.reader",
    })  # fmt: skip
    assert circle(imports) == set()
    assert circle(between_siblings(imports)) == {"tagkd.data.reader", "tagkd.data.room"}


def test_a_stranger_to_the_hosts_is_seen(made_up):
    users = ("runs/folder.py", "training/deep/loop.py", "core/files.py")
    imports = made_up({"runs/hosts.py": ""} | dict.fromkeys(users, "from tagkd.core import hosts"))
    assert strangers_to_hosts(imports) == {"tagkd.core.files"}


def test_one_module_calls_pmap():
    users = [name for name, path in modules_under(ROOT).items() if "jax.pmap(" in path.read_text()]
    assert users == ["tagkd.training.parallel"]


def test_help_and_the_lower_packages_import_no_jax():
    lower = ("tagkd.core.", "tagkd.data.", "tagkd.reports.")
    modules = [name for name in modules_under(ROOT) if name.startswith(lower)]
    program = (
        f"import sys, {', '.join(modules)}; from tagkd.__main__ import main\n"
        f"assert not any(main([command, '--help']) for command in {list(COMMANDS)})\n"
        "assert 'jax' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--config.bert.learning_rate=" in done.stdout
