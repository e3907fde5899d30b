"""Tries the package as a user would: moved elsewhere, and with the system's own tools."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from tools.package.binaries import dynamic_symbols
from tools.workspace import CACHE, ROOT, TOOLS

_SYSTEM_TOOLS = ("g++", "cmake", "make", "pkg-config", "git")
_SYSTEM_PROTOBUF = ("protobuf", "absl_flat_hash_map", "absl_strings")

_QUICKSTART = "examples/quickstart.cc"
_BESIDE = "tests/installation/beside_protobuf.cc"

_CMAKE_PROJECT = """\
cmake_minimum_required(VERSION 3.16)
project(quickstart CXX)
find_package(Cotangent REQUIRED)
add_executable(quickstart quickstart.cc)
target_link_libraries(quickstart PRIVATE Cotangent::cotangent)
"""


def _run(folder: Path, *command: str | Path, **variables: str) -> str:
    """Runs a command with none of the caller's build settings, and returns what it prints."""
    result = subprocess.run(
        command,
        cwd=folder,
        env={"PATH": os.environ["PATH"], **variables},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        raise SystemExit(f"{result.stdout}package check failed: {shlex.join(map(str, command))}")
    return result.stdout


def _run_program(folder: Path, program: Path, *arguments: str) -> None:
    """Runs a program, which must work on a machine that has no development environment."""
    loaded = _run(folder, "ldd", program)
    if str(CACHE / "environments") in loaded:
        raise SystemExit(f"{loaded}package check failed: {program} loads from outside the package")
    _run(folder, program, *arguments)


def _build_with_cmake(project: Path, package: Path) -> Path:
    (project / "CMakeLists.txt").write_text(_CMAKE_PROJECT)
    _run(project, "cmake", "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={package}", CXX="g++")
    _run(project, "cmake", "--build", "build")
    return project / "build/quickstart"


def _build_with_pkg_config(project: Path, package: Path, source: str, *modules: str) -> Path:
    query = ("pkg-config", "--cflags", "--libs", *modules)
    flags = shlex.split(_run(project, *query, PKG_CONFIG_PATH=str(package / "lib/pkgconfig")))
    strict = ("-Wall", "-Wextra", "-Werror", "-Wl,--fatal-warnings")
    _run(project, "g++", *strict, ROOT / source, "-oprogram", *flags)
    return project / "program"


def _check_exports(package: Path) -> None:
    for library in ("libcotangent.so", "libcotangent_cuda.so", "libcotangent_mpi.so"):
        defined = dynamic_symbols(package / "lib" / library, "--defined-only")
        if foreign := sorted(symbol for symbol in defined if "cotangent" not in symbol.lower()):
            raise SystemExit(f"package check failed: {library} exports {', '.join(foreign)}")


def _check_bazel_workspace(project: Path) -> None:
    """Follows the manual's recipe, with this repository's last commit as the git URL."""
    manual = (ROOT / "docs/installation.md").read_text()
    workspace, build = re.findall(r"```starlark\n(.*?)```", manual, re.DOTALL)
    commit = _run(ROOT, "git", "rev-parse", "HEAD").strip()
    workspace = workspace.replace("URL", ROOT.as_uri()).replace("COMMIT", commit)
    (project / "WORKSPACE").write_text(workspace)
    (project / "BUILD.bazel").write_text(build)

    bazel = (TOOLS / "bin/bazel-real", f"--output_user_root={TOOLS / 'share/bazel'}")
    flags = ("--noenable_bzlmod", "--noshow_progress", "--ui_event_filters=-info")
    # A user's Bazel would download these.
    stand_ins = [
        f"--override_repository={name}={ROOT / 'third_party' / name}"
        for name in ("bazel_skylib", "rules_cc", "rules_python")
    ]
    variables = {name: text for name, text in os.environ.items() if "COTANGENT" not in name}
    variables |= {"JAVA_HOME": str(TOOLS / "lib/jvm"), "CC": "gcc"}
    try:
        _run(project, *bazel, "run", *flags, *stand_ins, ":quickstart", **variables)
    finally:
        _run(project, *bazel, "clean", *flags, "--expunge", **variables)


def check_package(tarball: Path) -> None:
    """Unpacks the package in a temporary folder, and builds and runs programs against it."""
    if missing := [tool for tool in _SYSTEM_TOOLS if not shutil.which(tool)]:
        raise SystemExit(f"The package check needs these on PATH: {', '.join(missing)}")

    with tempfile.TemporaryDirectory() as folder:
        package, project = Path(folder, "cotangent"), Path(folder, "project")
        project.mkdir()
        shutil.unpack_archive(tarball, folder)
        shutil.copy(ROOT / _QUICKSTART, project)

        _check_exports(package)
        print("package check: the libraries export only their own symbols")
        _run_program(project, package / "bin/cotangent", "ops")
        print("package check: bin/cotangent runs")
        _run_program(project, _build_with_cmake(project, package))
        print("package check: the quickstart builds with CMake and passes")
        _run_program(project, _build_with_pkg_config(project, package, _QUICKSTART, "cotangent"))
        print("package check: the quickstart builds with pkg-config and passes")
        for modules in (("cotangent", *_SYSTEM_PROTOBUF), (*_SYSTEM_PROTOBUF, "cotangent")):
            _run_program(project, _build_with_pkg_config(project, package, _BESIDE, *modules))
        print("package check: a program with the system's protobuf and Abseil passes")
        _check_bazel_workspace(project)
        print("package check: the quickstart builds in another Bazel workspace and passes")
