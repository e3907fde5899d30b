#!/usr/bin/env bash
# ./dev docs: writes the reference of the public API to dist/docs.
set -euo pipefail
shopt -s inherit_errexit
source "$COTANGENT_ROOT/tools/environments/environments.sh"

docs=$(conda_environment docs)
PYTHONPATH=$COTANGENT_ROOT exec "$COTANGENT_TOOLS/bin/python" -s -P -u -m tools.reference.build \
  --doxygen "$docs/bin/doxygen" "$@"
