#!/usr/bin/env bash
# ./dev golden: runs validation/golden, or tests/training/golden, beside the frameworks that they ask.
set -euo pipefail
shopt -s inherit_errexit
source "$COTANGENT_ROOT/tools/environments/environments.sh"

peers=$(peers_environment)
if [[ ${1-} == --training ]]; then
  testers=$(pip_environment python-tests "$COTANGENT_ROOT/tests/python/requirements.txt")
  export PYTHONPATH=$COTANGENT_ROOT
  "$peers/bin/python" -B -P -m tests.training.golden.optimizers
  exec "$testers/bin/python" -B -P -m tests.training.golden.metrics
fi
PYTHONPATH=$COTANGENT_ROOT exec "$peers/bin/python" -B -P -m validation.golden "$@"
