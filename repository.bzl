"""Cotangent as a dependency of another Bazel workspace. docs/installation.md shows its use.

The repository is the package that `./dev package` makes. So the workspace keeps its own compiler,
its own protobuf and its own Abseil.
"""

# Bazel writes into the folder that it builds, so it gets a copy. Its outputs stay in the disk cache.
_MAKE_PACKAGE = """
set -eu
mkdir source
tar --create --directory="$1" --exclude=./.git --exclude=./dist --exclude='./bazel-*' . |
  tar --extract --directory=source
trap 'source/dev bazel clean --expunge; rm -rf source' EXIT
source/dev package
mv source/dist/cotangent/* .
"""

# The library finds the rest from its own folder, so it is linked where it lies.
_BUILD = """
cc_library(
    name = "cotangent",
    hdrs = glob(["include/**"]),
    additional_linker_inputs = ["lib/libcotangent.so"],
    includes = ["include"],
    linkopts = [
        "-L{lib}",
        "-Wl,-rpath,{lib}",
        "-lcotangent",
        "-l:libstdc++.so.6",
        "-l:libgcc_s.so.1",
    ],
    visibility = ["//visibility:public"],
)

exports_files(["bin/cotangent"])
"""

def _cotangent_package_impl(ctx):
    source = ctx.path(Label("//:dev")).dirname
    ctx.watch_tree(source)
    ctx.report_progress("Building Cotangent, which takes some minutes the first time")
    result = ctx.execute(["bash", "-c", _MAKE_PACKAGE, "bash", source], timeout = 4 * 3600)
    if result.return_code != 0:
        fail("cannot build Cotangent:\n" + result.stdout + result.stderr)
    ctx.file("BUILD.bazel", _BUILD.format(lib = ctx.path("lib")))

cotangent_package = repository_rule(
    implementation = _cotangent_package_impl,
    doc = "Builds the package, whose library is the target `:cotangent`.",
)
