import json
import logging
import os
import pathlib
import signal

import jax
import pytest

from tagkd.scan import detectors
from tagkd.training import parallel
from tests.magenta_faces import MagentaFaces
from tests.pixel_helpers import tiny_pixel_model

# Most of the tests' time goes on compiling. `make test-slow` keeps XLA's optimisations.
is_quick = os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1") == "1"
jax.config.update("jax_disable_most_optimizations", is_quick)
if is_quick and jax.__version_info__ < (0, 11):  # The earlier code generator takes half the time.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_default_matmul_precision", "highest")  # Accelerators round by default.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's cache.

    All of them share their compiled programs, for the length of this run.
    """
    base = tmp_path_factory.getbasetemp()
    programs = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "programs"
    settings = {
        "jax_compilation_cache_dir": str(programs),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAGKD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        for name, value in settings.items():
            jax.config.update(name, value)
            patch.setenv(name.upper(), str(value))
        yield


@pytest.fixture(autouse=True)
def private_user_folder(tmp_path_factory, monkeypatch):
    """Keeps each test away from the user's default workdir, and from their browser."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user")))
    monkeypatch.setenv("BROWSER", "true")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The folder of a scene model that judges a photo by its colour."""
    return tiny_pixel_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def magenta_faces(monkeypatch):
    """Boxes are found without a network."""
    monkeypatch.setitem(detectors.BOX_DETECTORS, "objects", MagentaFaces)


@pytest.fixture(scope="session", autouse=True)
def one_device():
    with parallel.use_devices(1):
        yield


@pytest.fixture(autouse=True)
def capturable_log():
    """Undoes a launcher's set-up of the log, which would hide it from `caplog`."""
    log = logging.getLogger("tagkd")
    log.handlers, log.propagate = [], True


@pytest.fixture
def four_devices():
    if jax.local_device_count() < 4:
        pytest.skip("needs four devices; JAX_PLATFORMS=cpu simulates them")
    return lambda: parallel.use_devices(4)


@pytest.fixture(scope="session")
def references():
    return json.loads((pathlib.Path(__file__).parent / "fixtures/references.json").read_text())


@pytest.fixture
def real_data():
    def folder(name):
        root = os.environ.get("TAGKD_DATA_DIR")
        if not root or not pathlib.Path(root, name).exists():
            pytest.skip(f"$TAGKD_DATA_DIR has no {name}")
        return pathlib.Path(root, name)

    return folder
