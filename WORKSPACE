workspace(name = "cotangent")

load("//third_party/cuda:repository.bzl", "cuda_toolkit")
load("//third_party/libs:repository.bzl", "libraries_environment")

libraries_environment(name = "libs")

cuda_toolkit(name = "cuda")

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
