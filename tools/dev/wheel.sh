#!/usr/bin/env bash
# ./dev wheel: builds the Python package's wheel, and with --check tests it.
set -euo pipefail
shopt -s inherit_errexit
source "$COTANGENT_ROOT/tools/environments/environments.sh"

options=(--nanobind "$(conda_environment nanobind)")
if [[ " $* " == *" --check "* ]]; then
  options+=(--testers "$(pip_environment python-tests "$COTANGENT_ROOT/tests/python/requirements.txt")")
fi
PYTHONPATH=$COTANGENT_ROOT exec "$COTANGENT_TOOLS/bin/python" -s -P -u -m tools.package.wheel_command "${options[@]}" "$@"
