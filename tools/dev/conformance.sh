#!/usr/bin/env bash
# ./dev conformance: runs tools/conformance in an environment that has ONNX's own packages.
set -euo pipefail
shopt -s inherit_errexit
source "$COTANGENT_ROOT/tools/environments/environments.sh"

if [[ " $* " =~ \ --(models|c)\  ]]; then
  prefix=$(pip_environment models "$COTANGENT_ROOT/tools/conformance/requirements-models.txt")
else
  prefix=$(pip_environment conformance "$COTANGENT_ROOT/tools/conformance/requirements.txt")
fi
PYTHONPATH=$COTANGENT_ROOT exec "$prefix/bin/python" -B -P -u -m tools.conformance "$@"
