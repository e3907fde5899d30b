"""Runs clang-tidy on all cores, skipping each translation unit that has passed unchanged."""

import hashlib
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.includes import reachable_files
from tools.lint.compile_flags import has_cuda_toolkit, prepare_sources
from tools.lint.precompiled import precompile
from tools.workspace import BAZEL_BIN, CACHE, LIBRARIES, ROOT, TOOLS, TRIPLE

_PROGRAM = TOOLS / "bin/clang-tidy"
_CONFIG = ROOT / ".clang-tidy"
_PASSED = CACHE / "clang-tidy"

_CLANG_FLAGS = [
    f"--target={TRIPLE}",
    f"--gcc-toolchain={LIBRARIES}",
    f"--sysroot={LIBRARIES / TRIPLE / 'sysroot'}",
    f"-isystem{LIBRARIES / 'include'}",
    "-iquote.",
    # A Highway source is the same text for every instruction set, so one pass is enough.
    "-DHWY_COMPILE_ONLY_STATIC",
]

# The stand-ins define NVIDIA's functions, with parameters named in this project's style. The
# diagnostic is in NVIDIA's header, where no NOLINT can go.
_STAND_INS = ROOT / "tests/cuda/stand_ins"
_STAND_IN_OPTIONS = ["--checks=-readability-inconsistent-declaration-parameter-name"]

_DIAGNOSTIC_START = re.compile(r"^(?=\S+:\d+:\d+: (?:error|warning):)", re.MULTILINE)


def _stamp(unit: Path, flags: list[str]) -> Path:
    """The file whose presence says that `unit` has passed. It is the same in every checkout."""
    # The environments' paths stand for the versions of clang-tidy and of the vendors' headers.
    digest = hashlib.sha256(repr((_PROGRAM, _CLANG_FLAGS, flags)).encode())
    for file in [_CONFIG, unit, *sorted(reachable_files(unit))]:
        digest.update(bytes(file.relative_to(ROOT)))
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return _PASSED / digest.hexdigest()


def _check(unit: Path, flags: list[str], clang_flags: list[str]) -> list[str]:
    """The diagnostics for one translation unit; none if it passes."""
    stamp = _stamp(unit, flags)
    options = _STAND_IN_OPTIONS if unit.is_relative_to(_STAND_INS) else []
    with tempfile.TemporaryDirectory() as folder:
        # Two links give every header its `cotangent/` prefix. Generated ones are not checked.
        written, generated = Path(folder, "written"), Path(folder, "generated")
        for include_root, target in ((written, ROOT), (generated, BAZEL_BIN)):
            include_root.mkdir()
            (include_root / "cotangent").symlink_to(target)
        compiler = [*clang_flags, f"-I{written}", f"-isystem{generated}"]
        result = subprocess.run(
            [_PROGRAM, "--quiet", f"--config-file={_CONFIG}", *options, unit, "--", *compiler],
            cwd=ROOT,
            capture_output=True,
            text=True,
            check=False,
        )
    if result.returncode == 0:
        # A file that was saved meanwhile may not be the one that clang-tidy read.
        if stamp == _stamp(unit, flags):
            stamp.touch()
        return []
    output = result.stdout or f"{unit}: clang-tidy exited with {result.returncode}\n{result.stderr}"
    output = output.replace(f"{written}/cotangent/", "").replace(f"{ROOT}/", "")
    return [diagnostic for diagnostic in _DIAGNOSTIC_START.split(output) if diagnostic]


def _covering_units(files: list[Path], compiled: list[Path]) -> list[Path]:
    """The sources among `files`, and a source for each header that those do not include."""
    units = [file for file in files if file in compiled]
    covered = {file for unit in units for file in reachable_files(unit)}
    for file in files:
        if file not in covered:
            includers = (unit for unit in compiled if file in reachable_files(unit))
            if unit := next(includers, None):
                units.append(unit)
                covered |= reachable_files(unit)
    return units


def run_clang_tidy(files: list[Path]) -> bool:
    """Checks the C++ files, prints each diagnostic once, and tells whether they pass."""
    if not files:
        return True
    flags = prepare_sources()
    unbuilt = [file for file in files if file.suffix == ".cc" and file not in flags]
    if not has_cuda_toolkit():
        skipped = [file for file in unbuilt if "cuda" in file.relative_to(ROOT).parts]
        unbuilt = [file for file in unbuilt if file not in skipped]
        if skipped:
            print(f"clang-tidy: skipping {len(skipped)} sources, which need the CUDA toolkit")
    for file in unbuilt:
        print(f"{file.relative_to(ROOT)}: error: no working Bazel target compiles this file")

    units = _covering_units(files, sorted(unit for unit in flags if unit.is_file()))
    stale = [unit for unit in units if not _stamp(unit, flags[unit]).exists()]
    print(f"clang-tidy: {len(stale)} to check, {len(units) - len(stale)} cached")

    _PASSED.mkdir(exist_ok=True)
    reported = set()
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        clang_flags = precompile({unit: _CLANG_FLAGS + flags[unit] for unit in stale}, Path(folder))
        for diagnostics in pool.map(lambda u: _check(u, flags[u], clang_flags[u]), stale):
            for diagnostic in diagnostics:
                if diagnostic not in reported:
                    reported.add(diagnostic)
                    print(diagnostic, end="")
    return not reported and not unbuilt
