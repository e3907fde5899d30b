"""Runs a test program over the stand-ins for NVIDIA's libraries."""

def emulated_test(name, program, args = [], env = {}, size = "large", **kwargs):
    """A run of `program` in which the only GPU is the stand-in.

    Args:
      name: The target's name.
      program: A GoogleTest program.
      args: Its flags.
      env: Further environment variables.
      size: Bazel's size of the test.
      **kwargs: Passed to `sh_test`.
    """
    native.sh_test(
        name = name,
        srcs = ["emulate.sh"],
        args = ["$(rootpath %s)" % program] + args,
        data = [program, "//tests/cuda/stand_ins:libraries"],
        env = env,
        size = size,
        **kwargs
    )
