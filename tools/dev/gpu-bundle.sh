#!/usr/bin/env bash
# ./dev gpu-bundle: builds the archive that tests and times the CUDA back end on another machine.
set -euo pipefail

PYTHONPATH=$COTANGENT_ROOT exec "$COTANGENT_TOOLS/bin/python" -s -P -u -m tools.gpu_bundle.build "$@"
