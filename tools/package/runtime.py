"""Builds and installs programs with all that they need to run: the libraries and their licences."""

import subprocess
from pathlib import Path

from tools.package.binaries import install_binary, install_dependencies
from tools.package.licenses import install_licenses
from tools.workspace import BAZEL, BAZEL_BIN

# libcotangent.so opens the CUDA plug-in from its own folder, so no link reveals it.
_LIBRARIES = ["//:libcotangent.so", "//:libcotangent_cuda.so"]


def install_target(target: str, folder: Path) -> Path:
    package, name = target.removeprefix("//").split(":")
    install_binary(BAZEL_BIN / package / name, folder / name)
    return folder / name


def build_runtime(programs: list[str]) -> int:
    """Builds the programs, which are Bazel labels, and the libraries. Returns Bazel's status."""
    return subprocess.call([BAZEL, "build", *_LIBRARIES, *programs])


def install_runtime(programs: list[str], prefix: Path) -> None:
    """Fills the prefix's bin/ and lib/ from what `build_runtime` built."""
    lib = prefix / "lib"
    binaries = [install_target(program, prefix / "bin") for program in programs]
    binaries += [install_target(library, lib) for library in _LIBRARIES]
    install_licenses(install_dependencies(binaries, lib), lib / "licenses")
