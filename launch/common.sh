# shellcheck shell=bash
# What the launch scripts share. They source it.

dry_run=""

fail() {
  echo "error: $1" >&2
  exit 2
}

# Runs a command, or with --dry-run prints it.
run() {
  if [[ -n $dry_run ]]; then
    printf '%q ' "$@"
    echo
  else
    "$@"
  fi
}

common_flag() {
  case "$1" in
    --dry-run) dry_run=yes ;;
    -h | --help) sed -n '2,/^set /s/^# \{0,1\}//p' "$0" && exit ;;
    *) fail "unknown flag $1; see --help" ;;
  esac
}

check_name() {
  [[ $1 =~ ^[A-Za-z0-9][A-Za-z0-9._-]*$ ]] || fail "--name takes letters, digits, '.', '_' and '-'"
}
