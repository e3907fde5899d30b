"""./dev wheel: builds the wheel for one interpreter, and may install and test it."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.package.runtime import build_runtime
from tools.package.wheel import MODULE, build_wheel
from tools.workspace import BAZEL_BIN, ROOT

_MODELS = "//tests/python:write_models"

# Prints the interpreter's own path and its tag, if it can be built for.
_PROBE = """
import os, sys, sysconfig
assert sys.implementation.name == "cpython" and sys.version_info >= (3, 11) and not sys.abiflags
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")
print(sys.executable, "cp%d%d" % sys.version_info[:2], sep="\\n")
"""


def probe(python: str) -> tuple[str, str] | None:
    if not shutil.which(python):
        return None
    answer = subprocess.run([python, "-c", _PROBE], capture_output=True, text=True, check=False)
    if answer.returncode != 0:
        return None
    path, tag = answer.stdout.splitlines()
    return path, tag


def check(wheel: Path, testers: Path) -> int:
    """Installs the wheel with pip, outside the checkout, and runs tests/python on it."""
    python = testers / "bin/python"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install = ["install", "--quiet", "--disable-pip-version-check", "--no-deps", "--target"]
        subprocess.check_call([python, "-m", "pip", *install, folder / "site", wheel])
        subprocess.check_call([BAZEL_BIN / "tests/python/write_models"], cwd=folder)
        tests: list[str | Path] = [
            python,
            "-B",
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            ROOT / "tests/python",
        ]
        variables = {"PATH": os.environ["PATH"], "PYTHONPATH": str(folder / "site")}
        return subprocess.call(tests, cwd=folder, env=variables)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev wheel", allow_abbrev=False)
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--python", help="the interpreter to build for; by default python3")
    group.add_argument("--check", action="store_true", help="build for the tools' Python, and test")
    for hidden in ("--nanobind", "--testers"):
        parser.add_argument(hidden, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()

    wanted = options.python or (sys.executable if options.check else "python3")
    found = probe(wanted) or (None if options.python else probe(sys.executable))
    if not found:
        parser.error(f"{wanted} is not CPython 3.11 or later, with its headers and the GIL")
    python, tag = found
    os.environ["COTANGENT_PYTHON"] = python
    if status := build_runtime([MODULE, _MODELS] if options.check else [MODULE]):
        return status
    wheel = build_wheel(tag, options.nanobind, ROOT / "dist")
    print(f"wrote {wheel}, for {python}")
    return check(wheel, options.testers) if options.check else 0


if __name__ == "__main__":
    sys.exit(main())
