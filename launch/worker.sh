#!/usr/bin/env bash
# Installs tagkd on this machine and starts a job that outlives the shell. Running it again resumes
# the job, or does nothing if the job is still going.
#
# usage: launch/worker.sh [--dry-run] [--extras=LIST] [--source=WHEEL_OR_FOLDER_OR_URL]
#                         [--name=JOB] [--wait | --watch=SECONDS] -- COMMAND [FLAGS...]
#
# If the job fails within --watch seconds (20 by default), so does this script.
# The environment, each job's log and its exit status go under $TAGKD_HOME, or else ~/tagkd.
# $PYTHON, or else python3, must be 3.11 or later.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
# shellcheck source=launch/common.sh
source "$here/common.sh"

extras="" source="$(dirname "$here")" name=job wait="" watch=20
while (($#)); do
  case "$1" in
    --extras=*) extras="${1#*=}" ;;
    --source=*) source="${1#*=}" ;;
    --name=*) name="${1#*=}" ;;
    --wait) wait=yes ;;
    --watch=*) watch="${1#*=}" ;;
    --) shift && break ;;
    *) common_flag "$1" ;;
  esac
  shift
done
(($#)) || fail "give a tagkd command after --; see --help"
check_name "$name"
[[ $watch =~ ^(0|[1-9][0-9]*)$ ]] || fail "--watch takes a whole number of seconds"
python="${PYTHON:-python3}" home="${TAGKD_HOME:-$HOME/tagkd}"
rank="${SLURM_PROCID:-${OMPI_COMM_WORLD_RANK:-}}" # A scheduler's tasks may share one home.
job="$home/jobs/$name${rank:+.$rank}"
bin="$job/venv/bin"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
  fail "$python is older than 3.11; set PYTHON to a newer one"

run mkdir -p "$job"
if [[ -z $dry_run ]]; then
  exec 9>"$job/lock" # The job inherits the lock, and holds it until it ends.
  if ! flock -n 9; then
    [[ -z $wait && $(<"$job/command") == "$*" ]] || fail "$name is running; choose another --name"
    echo "$name is running; its log is $job/log"
    exit
  fi
  echo "$*" >"$job/command"
fi
[[ -x $bin/pip ]] || run "$python" -m venv "$job/venv"
case "$source" in
  *://*) requirement="tagkd${extras:+[$extras]} @ $source" ;;
  *) requirement="$source${extras:+[$extras]}" ;;
esac
run "$bin/pip" install -q "$requirement"
# pip keeps an installed release of the same number, even if its code has changed.
run "$bin/pip" install -q --force-reinstall --no-deps "$source"
if [[ ,$extras, == *,cuda,* ]]; then # JAX would go on with the CPU, and only warn.
  run "$bin/python" -c 'import jax, sys; sys.exit(jax.default_backend() != "gpu")' ||
    fail "JAX cannot use a GPU on this machine"
fi

run rm -f "$job/status"
if [[ -n $wait ]]; then
  [[ -n $dry_run ]] || exec "$bin/tagkd" "$@" # A scheduler's SIGTERM then reaches the job itself.
  run "$bin/tagkd" "$@"
else
  # shellcheck disable=SC2016 # The inner shell expands these.
  run setsid --fork bash -c '"${@:2}" >>"$1/log" 2>&1 </dev/null & echo $! >"$1/pid"
    exec >/dev/null 2>&1; wait $!; echo $? >"$1/status"' - "$job" "$bin/tagkd" "$@"
  if [[ -z $dry_run ]]; then
    exec 9>&-
    if flock -w "$watch" "$job/lock" true; then # Only a job that has ended gives the lock up.
      [[ $(<"$job/status") == 0 ]] || fail "$name failed; $job/log ends: $(tail -n 1 "$job/log")"
      echo "$name has finished; its log is $job/log"
      exit
    fi
  fi
  echo "follow $name with: tail -f $job/log; save and stop it with: kill \$(cat $job/pid)"
fi
