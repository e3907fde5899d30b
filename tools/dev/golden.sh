#!/usr/bin/env bash
# ./dev golden: runs validation/golden in the environment of the benchmarks' peers.
set -euo pipefail
shopt -s inherit_errexit
source "$COTANGENT_ROOT/tools/environments/environments.sh"

peers=$(pip_environment peers "$COTANGENT_ROOT/benchmarks/requirements.txt")
PYTHONPATH=$COTANGENT_ROOT exec "$peers/bin/python" -B -P -m validation.golden "$@"
