#!/usr/bin/env bash
# ./dev bench: builds the benchmark's programs and hands them to the script that times them.
set -euo pipefail
shopt -s inherit_errexit
source "$COTANGENT_ROOT/tools/environments/environments.sh"

"$COTANGENT_ROOT/tools/dev/bazel.sh" build //benchmarks:train_step //benchmarks:libmkl_fast_paths.so \
  //benchmarks:changing_sizes //benchmarks:loop_scaling //cli:cotangent
programs=$COTANGENT_ROOT/bazel-bin
options=(--binary "$programs/benchmarks/train_step" --command "$programs/cli/cotangent")
if [[ " $* " =~ \ --suite[=\ ]ranks\  ]]; then
  "$COTANGENT_ROOT/tools/dev/bazel.sh" build //:libcotangent_mpi.so
  options+=(--mpirun "$(conda_environment mpi)/bin/mpirun")
fi
if [[ " $* " =~ \ --suite[=\ ](solvers|c)\  ]]; then
  "$COTANGENT_ROOT/tools/dev/bazel.sh" build //benchmarks:time_solvers
  options+=(--solvers "$programs/benchmarks/time_solvers")
fi
# Even without --peers, these suites need the peers' packages, as for PyTorch to export their graphs.
if [[ " $* " =~ \ (--peers|--suite[=\ ](c|ops|models|changing-sizes|narrow-models|narrow-decoding))\  ]]; then
  peers=$(peers_environment)
  options+=(--peer-python "$peers/bin/python")
  options+=(--peer-preload "$programs/benchmarks/libmkl_fast_paths.so")
fi
exec "$COTANGENT_TOOLS/bin/python" "$COTANGENT_ROOT/benchmarks/compare.py" "${options[@]}" "$@"
