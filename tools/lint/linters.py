"""The formatters, and the linters that are quick enough to need no cache of ours."""

import subprocess
from pathlib import Path

from tools.lint.sources import Sources
from tools.workspace import CACHE, ROOT, TOOLS

# With Bazel 7 and no downloads, the native rules are the only ones there are.
_NATIVE_RULES = (
    "cc-binary",
    "cc-common",
    "cc-info",
    "cc-library",
    "cc-shared-library",
    "cc-test",
    "cc-toolchain",
    "cc-toolchain-suite",
    "py",
    "sh-test",
)
_BUILDIFIER = "buildifier --warnings=" + ",".join(f"-native-{rule}" for rule in _NATIVE_RULES)


def _run(command: str, files: list[Path], *options: str) -> bool:
    """Runs a program of the tools environment on the files, and tells whether it passed."""
    if not files:
        return True
    program, *flags = command.split()
    names = [file.relative_to(ROOT) for file in files]
    return subprocess.call([TOOLS / "bin" / program, *flags, *options, *names], cwd=ROOT) == 0


def _is_test(file: Path) -> bool:
    return file.is_relative_to(ROOT / "tests") or file.stem.endswith("_test")


def apply_formatters(sources: Sources) -> bool:
    """Rewrites the sources in place, and tells whether every formatter could."""
    results = [
        _run("clang-format -i", sources.cpp),
        _run(f"{_BUILDIFIER} --lint=fix", sources.bazel),
        _run("ruff check --quiet --no-cache --fix-only", sources.python),
        _run("ruff format --quiet --no-cache", sources.python),
    ]
    return all(results)


def run_linters(sources: Sources) -> dict[str, bool]:
    """Whether the sources pass each linter, by the linter's name."""
    typed = [file for file in sources.python if not _is_test(file)]
    return {
        "clang-format": _run("clang-format --dry-run --Werror", sources.cpp),
        "buildifier": _run(f"{_BUILDIFIER} --mode=check --lint=warn", sources.bazel),
        "ruff check": _run("ruff check --quiet --no-cache", sources.python),
        "ruff format": _run("ruff format --quiet --no-cache --diff", sources.python),
        "mypy": _run("mypy --no-error-summary", typed, f"--cache-dir={CACHE / 'mypy'}"),
        "shellcheck": _run("shellcheck --external-sources", sources.shell),
    }
