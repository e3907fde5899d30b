workspace(name = "cotangent")

load("//third_party/cuda:repository.bzl", "cuda_toolkit")
load("//third_party/libs:repository.bzl", "libraries_environment")
load("//third_party/optional:repository.bzl", "conda_environment", "python_headers")

libraries_environment(name = "libs")

cuda_toolkit(name = "cuda")

conda_environment(
    name = "ipopt",
    build_file = "//third_party/optional:ipopt.BUILD",
    links = {"include": "include/coin-or"},
)

conda_environment(
    name = "mpi",
    build_file = "//third_party/optional:mpi.BUILD",
    links = {
        "include": "include",
        "mpirun": "bin/mpirun",
    },
)

conda_environment(
    name = "nanobind",
    build_file = "//third_party/optional:nanobind.BUILD",
    links = {
        "include": "lib/python3.11/site-packages/nanobind/include",
        "robin_map": "lib/python3.11/site-packages/nanobind/ext/robin_map/include",
        "src": "lib/python3.11/site-packages/nanobind/src",
    },
)

python_headers(name = "python")

register_toolchains("@libs//:toolchain")

# Bazel's built-in packages load these three, and would otherwise download them.
local_repository(
    name = "bazel_skylib",
    path = "third_party/bazel_skylib",
)

local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)

local_repository(
    name = "rules_python",
    path = "third_party/rules_python",
)
