"""Rules for the stand-ins. They declare nothing where there is no CUDA toolkit."""

load("@cuda//:toolkit.bzl", "HAS_CUDA")
load("//tools/bazel:defs.bzl", "cotangent_library", "cotangent_test")

def stand_in_library(name, linked_to = [], copts = [], **kwargs):
    """A shared library whose file name and soname are both `name`.

    Args:
      name: The name of the library that it stands in for.
      linked_to: The other stand-ins that it needs.
      copts: Compiler flags, after the project's own.
      **kwargs: Passed to `cotangent_library`.
    """
    if not HAS_CUDA:
        return
    objects = name.split(".")[0] + "_objects"

    # The sanitizers cannot follow a switch of stacks.
    cotangent_library(name = objects, copts = ["-O2", "-fno-sanitize=all"] + copts, **kwargs)
    native.cc_binary(
        name = name,
        srcs = linked_to,
        linkopts = [
            "-fno-sanitize=all",
            "-Wl,-soname," + name,
            "-Wl,-z,defs",
            # So that a program's instrumented copy of a template does not replace this one.
            "-Wl,-Bsymbolic",
        ],
        linkshared = True,
        deps = [objects],
    )

def stand_in_test(name, **kwargs):
    """A test of the stand-ins.

    Args:
      name: The target's name.
      **kwargs: Passed to `cotangent_test`.
    """
    if HAS_CUDA:
        cotangent_test(name = name, **kwargs)
