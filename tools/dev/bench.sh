#!/usr/bin/env bash
# ./dev bench: builds the benchmark program and hands it to the script that times it.
set -euo pipefail
shopt -s inherit_errexit
source "$COTANGENT_ROOT/tools/environments/environments.sh"

"$COTANGENT_ROOT/tools/dev/bazel.sh" build //benchmarks:train_step //cli:cotangent
programs=$COTANGENT_ROOT/bazel-bin
options=(--binary "$programs/benchmarks/train_step" --command "$programs/cli/cotangent")
if [[ " $* " =~ \ --suite[=\ ]inference\  ]]; then
  peers=$(pip_environment models "$COTANGENT_ROOT/tools/conformance/requirements-models.txt")
  options+=(--peer-python "$peers/bin/python")
elif [[ " $* " =~ \ --suite[=\ ]ranks\  ]]; then
  "$COTANGENT_ROOT/tools/dev/bazel.sh" build //:libcotangent_mpi.so
  options+=(--mpirun "$(conda_environment mpi)/bin/mpirun")
elif [[ " $* " == *" --peers "* ]]; then
  peers=$(pip_environment peers "$COTANGENT_ROOT/benchmarks/requirements.txt")
  options+=(--peer-python "$peers/bin/python")
fi
exec "$COTANGENT_TOOLS/bin/python" "$COTANGENT_ROOT/benchmarks/compare.py" "${options[@]}" "$@"
