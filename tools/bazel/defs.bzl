"""The rules that Cotangent's BUILD files use."""

load("@cuda//:toolkit.bzl", "HAS_CUDA")

_WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Werror",
    # Options are structs with designated initialisers, which leave fields out on purpose.
    "-Wno-missing-field-initializers",
    # GCC suspects any function that takes a temporary and returns a reference, like `RegisterOp`.
    "-Wno-dangling-reference",
]

_SANITIZER_DEPS = select({
    "//tools/bazel:asan": ["//tools/bazel:sanitizer_defaults"],
    "//tools/bazel:partial_asan": ["//tools/bazel:sanitizer_defaults"],
    "//conditions:default": [],
})

def _include_prefix():
    return ("cotangent/" + native.package_name()).rstrip("/")

def _precompiled_for(copts):
    """The precompiled standard headers, in a list that is empty if none suit `copts`."""
    levels = [flag for flag in copts if flag.startswith("-O")]
    if not levels:
        return ["//tools/bazel:standard_headers"]
    return ["//tools/bazel:unoptimized_headers"] if levels == ["-O0"] else []

def _including(precompiled):
    return ["-include$(execpath %s)" % headers for headers in precompiled]

def if_cuda(items):
    """`items` where the build has found the CUDA toolkit, and otherwise none."""
    return items if HAS_CUDA else []

def cotangent_library(
        name,
        hdrs = [],
        textual_hdrs = [],
        copts = [],
        implementation_deps = [],
        precompiled = None,
        **kwargs):
    """A library whose headers are included as `cotangent/<package>/<file>.h`.

    It is always linked whole, because ops register themselves in static initialisers.

    Args:
      name: The target's name.
      hdrs: Its headers, private ones too: a header in `srcs` does not get the prefix.
      textual_hdrs: Files that are included but cannot be compiled alone.
      copts: Compiler flags, after the project's own.
      implementation_deps: The dependencies that its headers do not expose.
      precompiled: The `precompiled_headers` to use in place of the standard library's.
      **kwargs: Passed to `cc_library`.
    """
    precompiled = [precompiled] if precompiled else _precompiled_for(copts)
    native.cc_library(
        name = name,
        # Bazel applies `include_prefix` to `hdrs` only.
        hdrs = hdrs + textual_hdrs,
        include_prefix = _include_prefix(),
        copts = _WARNINGS + _including(precompiled) + copts,
        implementation_deps = implementation_deps + precompiled,
        alwayslink = True,
        linkstatic = True,
        **kwargs
    )

def cotangent_binary(name, deps = [], copts = [], **kwargs):
    """A program.

    Args:
      name: The target's name.
      deps: Its dependencies.
      copts: Compiler flags, after the project's own.
      **kwargs: Passed to `cc_binary`.
    """
    precompiled = _precompiled_for(copts)
    native.cc_binary(
        name = name,
        copts = _WARNINGS + _including(precompiled) + copts,
        deps = deps + precompiled + _SANITIZER_DEPS,
        **kwargs
    )

def cotangent_test(name, deps = [], copts = [], **kwargs):
    """A GoogleTest program. Its own sources are not optimised, which saves compile time.

    Args:
      name: The target's name.
      deps: Its dependencies, apart from GoogleTest.
      copts: Compiler flags, after the project's own.
      **kwargs: Passed to `cc_test`.
    """
    main = "@libs//:gtest_main"
    precompiled = ["//tools/bazel:test_headers"]
    native.cc_test(
        name = name,
        copts = _WARNINGS + _including(precompiled) + ["-O0"] + copts,
        deps = [dep for dep in deps if dep != main] + [main] + precompiled + _SANITIZER_DEPS,
        **kwargs
    )

def cotangent_proto_library(name, srcs, deps = [], **kwargs):
    """The C++ code for .proto files, included as `cotangent/<package>/<file>.pb.h`.

    Args:
      name: The target's name.
      srcs: The .proto files, which may import each other by their paths in this package.
      deps: Further libraries to link.
      **kwargs: Passed to `cc_library`.
    """
    sources = [src.removesuffix(".proto") + ".pb.cc" for src in srcs]
    headers = [src.removesuffix(".proto") + ".pb.h" for src in srcs]
    native.genrule(
        name = name + "_protoc",
        srcs = srcs,
        outs = sources + headers,
        cmd = "$(execpath @libs//:protoc) --proto_path=./%s --cpp_out=$(RULEDIR) $(SRCS)" %
              native.package_name(),
        tools = ["@libs//:protoc"],
    )
    native.cc_library(
        name = name,
        srcs = sources,
        hdrs = headers,
        include_prefix = _include_prefix(),
        # Generated sources include their headers by the path within the package.
        copts = ["-iquote$(GENDIR)/" + native.package_name()],
        linkstatic = True,
        deps = deps + ["@libs//:protobuf"],
        **kwargs
    )
