"""The shell scripts, against stand-ins for gcloud and for Python's installer."""

import os
import signal
import subprocess
import time

import pytest

from tests.helpers import ROOT

# Each worker is a folder. `scp` copies into each, and `ssh` runs its command in each.
GCLOUD = """
for worker in "$WORKERS"/*; do
  if [[ $4 == scp ]]; then cp "$5" "$worker/${6#*:}"
  else (cd "$worker" && HOME=$worker bash -c "$(sed 's/^--command=//' <<<"${*: -1}")"); fi
done
"""
PYTHON = """
[[ $1 == -m ]] || exit 0
mkdir -p "$3/bin"
printf '#!/bin/bash\\necho "$@" >>"$HOME/installed"\\n' >"$3/bin/pip"
printf '#!/bin/bash\\nprintf "%%s\\\\n" "$JAX_PLATFORMS" "$@"\\n' >"$3/bin/tagkd"
printf '[[ $1 == kd ]] && exec sleep 60; exit "$2"\\n' >>"$3/bin/tagkd"
printf '#!/bin/bash\\n[[ -e $HOME/gpu ]]\\n' >"$3/bin/python"
chmod +x "$3"/bin/*
"""
JOB = [
    "kd",
    "--config=configs/kd.py",
    "--config.models=('bot', 'bert')",
    "--workdir=gs://bucket/a $run",
]
TPU = ["tpu_vm.sh", "--tpu=mine", "--zone=z", "--watch=0"]


@pytest.fixture
def script(tmp_path):
    for name, body in {"gcloud": GCLOUD, "python3": PYTHON, "nvidia-smi": ""}.items():
        path = tmp_path / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/bash\nset -e\n{body}")
        path.chmod(0o755)
    for worker in "01":
        (tmp_path / "workers" / worker).mkdir(parents=True)
    environment = {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "HOME": str(tmp_path / "workers/0"),
        "WORKERS": str(tmp_path / "workers"),
    }
    return lambda name, *flags: subprocess.run(
        [ROOT / "launch" / name, *flags],
        env=environment,
        capture_output=True,
        text=True,
        timeout=30,
    )


def wait_for(path, text):
    deadline = time.monotonic() + 30
    while not (path.exists() and text in path.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return path.read_text()


def stop(job):
    os.kill(int(wait_for(job / "pid", "\n")), signal.SIGTERM)
    assert wait_for(job / "status", "\n") == "143\n"


def test_every_worker_starts_the_job_once_and_again_after_a_stop(script, tmp_path):
    jobs = [worker / "tagkd/jobs/job" for worker in (tmp_path / "workers").iterdir()]
    expected = "\n".join(["tpu,cpu", *JOB, "--distributed", ""])
    expected = expected.replace("=configs/", "=tagkd-source-job/configs/")
    for starts in (1, 2):
        assert script(*TPU, "--", *JOB).returncode == 0
        assert script(*TPU, "--", *JOB).stdout.count("job is running") == 2
        for job in jobs:
            assert wait_for(job / "log", expected * starts) == expected * starts
            stop(job)
    assert "tagkd-source-job[tpu]" in (tmp_path / "workers/1/installed").read_text()
    assert (tmp_path / "workers/1/tagkd-source-job/tagkd/inference/compact/model.json").exists()


def test_a_gpu_job_starts_only_if_jax_finds_a_gpu(script, tmp_path):
    assert "cannot use a GPU" in script("gpu.sh", "--name=one", "--", *JOB).stderr
    (tmp_path / "workers/0/gpu").touch()
    assert script("gpu.sh", "--name=one", "--watch=0", "--", *JOB).returncode == 0
    job = tmp_path / "workers/0/tagkd/jobs/one"
    assert wait_for(job / "log", JOB[-1]).splitlines() == ["", *JOB]
    for other in (["--", "semi"], ["--wait", "--", *JOB]):
        assert "choose another --name" in script("gpu.sh", "--name=one", *other).stderr
    assert f"{ROOT}[cuda]" in (tmp_path / "workers/0/installed").read_text()
    stop(job)


def test_a_job_that_ends_at_once_is_not_said_to_be_running(script):
    failed = script(*TPU, "--watch=20", "--", "exit", "3", "--workdir=gs://b/run")
    assert failed.returncode == 2 and "job failed" in failed.stderr
    assert failed.stderr.endswith("log ends: --distributed\n") and "follow" not in failed.stdout
    finished = script("worker.sh", "--", "exit", "0")
    assert finished.returncode == 0 and "job has finished" in finished.stdout


@pytest.mark.parametrize("start", [TPU, ["gpu.sh"], ["worker.sh", "--wait"]])
def test_a_dry_run_prints_and_changes_nothing(script, tmp_path, start):
    done = script(*start, "--dry-run", "--", "kd", "--config=:paper")
    assert done.returncode == 0 and "--config=:paper" in done.stdout
    assert not list(tmp_path.glob("workers/*/*"))
    assert "usage: launch/" in script(start[0], "--help").stdout


@pytest.mark.parametrize(
    "arguments", [TPU, TPU[:2], ["gpu.sh", "--nmae=x"], ["worker.sh", "--name=../x", "--", "kd"]]
)
def test_a_mistake_is_one_line(script, arguments):
    done = script(*arguments)
    assert (done.returncode, done.stderr.count("\n"), done.stderr[:7]) == (2, 1, "error: ")
