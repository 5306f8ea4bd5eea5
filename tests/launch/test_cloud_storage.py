"""`kd` on `gs://`, through gcsfs, Orbax and TensorStore, against a stand-in on loopback."""

import itertools
import os
import subprocess
import sys

import pytest

from tests.cloud_storage import serve_bucket
from tests.helpers import ROOT, sample_head

pytestmark = pytest.mark.faults


@pytest.fixture
def flags(tmp_path):
    (tmp_path / "vectors").write_text("baby 1 0\nsunset 0 1\ncat 1 1\n")
    return [
        f"--config.tagcnn.vectors={tmp_path}/vectors",
        f"--config.data.path={sample_head(tmp_path / 'data.csv', 200)}",
        "--config.models=('ngram','tagcnn')",
        "--config.tagcnn.epochs=4",
        "--config.tagcnn.filters=8",
    ]


@pytest.fixture
def cloud(flags, tmp_path):
    """The bucket, and a function that starts the job in it."""
    started = []
    with serve_bucket(tmp_path) as (bucket, environment):
        environment |= {
            x: os.environ[x] for x in ("TAGKD_CACHE_DIR", "JAX_DISABLE_MOST_OPTIMIZATIONS")
        }

        def start(workdir="gs://bucket/run"):
            command = [sys.executable, "-m", "tagkd", "kd", *flags, f"--workdir={workdir}"]
            pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
            started.append(subprocess.Popen(command, cwd=ROOT, env=environment, **pipes))
            return started[-1]

        yield bucket, start
        for process in started:
            process.kill()
    assert not bucket.strays


def finish(process, status):
    errors = process.communicate(timeout=600)[1]
    assert process.returncode == status and "Traceback" not in errors, errors
    return errors


def test_a_run_that_is_killed_in_its_first_save_starts_again(cloud):
    bucket, start = cloud

    def kill_before_the_save_is_complete(method, name):
        if any(x.endswith("/_CHECKPOINT_METADATA") for x in bucket.objects):
            process.kill()
            return 503
        return None

    bucket.fault = kill_before_the_save_is_complete
    process = start()
    finish(process, -9)
    bucket.fault = lambda method, name: None
    errors = finish(start(), 0)
    assert "damaged" not in errors and "resuming after step" not in errors


def test_a_run_is_killed_and_resumes_through_passing_errors(cloud, tmp_path):
    bucket, start = cloud
    bucket.put("run/", b"")  # As the console makes a folder.
    requests = itertools.count(1)
    codes = itertools.cycle([503, 429, 500])

    def now_and_then(method, name):
        return next(codes) if next(requests) % 60 == 0 else None

    def kill_in_the_second_save(method, name):
        saves = {x.split("/")[4] for x in bucket.objects if "/checkpoints/" in x}
        if len(saves) == 2:
            process.kill()
            return 503
        return now_and_then(method, name)

    bucket.fault = kill_in_the_second_save
    process = start()
    finish(process, -9)

    # While storage refuses a checkpoint's files, nothing is called damaged or is given up.
    for refused in ("3/commit_success.txt", "manifest.ocdbt"):
        bucket.fault = lambda method, name, end=refused: 401 if name.endswith(end) else None
        errors = finish(start(), 2)
        assert errors.splitlines()[-1].startswith("error: a remote request failed (The stand-in")
        assert "damaged" not in errors and "remove" not in errors

    bucket.fault = now_and_then
    errors = finish(start(), 0)
    assert "tagcnn: resuming after step" in errors and "again" not in errors
    assert next(requests) > 3 * 60
    assert not [name for name in bucket.objects if "/checkpoints/" in name]
    # Orbax rewrites some files of its own, and tries again when it is told to wait.
    assert not [name for name in bucket.throttled if "/checkpoints/" not in name]

    finish(start(tmp_path / "local"), 0)  # In the same environment, which can choose BLAS kernels.
    for name in ("metrics.jsonl", "split1/predictions.csv", "split1/tagcnn/model.json"):
        assert bucket.objects[f"run/{name}"].content == (tmp_path / "local" / name).read_bytes()
