"""The shape of the package. `make lint` checks the order of its imports."""

import collections
import re
import subprocess
import sys

from tagkd.__main__ import COMMANDS
from tests.helpers import ROOT

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text()
    for path in sorted((ROOT / "tagkd").rglob("*.py"))
}


def test_one_module_calls_pmap():
    assert [x for x, text in SOURCES.items() if "jax.pmap(" in text] == ["tagkd.training.parallel"]


def test_no_two_public_classes_have_one_name():
    names = collections.Counter(re.findall(r"(?m)^class ([A-Z]\w+)", "\n".join(SOURCES.values())))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_help_and_the_lower_packages_import_no_jax():
    lower = ("core", "media", "runs", "reports", "data", "owner", "scan", "share")
    modules = [name for name in SOURCES if name.split(".")[1] in lower]
    program = (
        f"import sys, {', '.join(modules)}; from tagkd.__main__ import main\n"
        f"assert not any(main([command, '--help']) for command in {list(COMMANDS)})\n"
        "assert 'jax' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--config.bert.learning_rate=" in done.stdout
