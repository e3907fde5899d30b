"""Precompiles outside headers for clang-tidy, which otherwise spends a third of its time on them.

A source gets only headers that it includes anyway, so one that lacks an #include still fails.
"""

import collections
import subprocess
from pathlib import Path

from tools.includes import included_names, reachable_files, resolve
from tools.workspace import ROOT, TOOLS

# With fewer sources, precompiling takes longer than it saves.
_FEWEST_SOURCES = 6


def _outside_headers(start: Path) -> frozenset[str]:
    files = reachable_files(start)
    return frozenset(n for file in files for n in included_names(file) if not resolve(n, file))


def _common_sets() -> list[frozenset[str]]:
    """What many sources include, the most costly first."""
    graph, whole = (_outside_headers(ROOT / name) for name in ("graph/graph.h", "cotangent.h"))
    test_headers = [{"gtest/gtest.h", "gmock/gmock.h"}, {"gtest/gtest.h"}, set()]
    return [ours | tests for tests in test_headers for ours in (whole, graph)]


def precompile(flags: dict[Path, list[str]], folder: Path) -> dict[Path, list[str]]:
    """The flags of each source, with those that read a header precompiled in `folder`."""
    common_sets = _common_sets()
    groups = collections.defaultdict(list)
    for unit, own in flags.items():
        included = _outside_headers(unit)
        if names := next((names for names in common_sets if names <= included), None):
            groups[names, tuple(own)].append(unit)

    result = dict(flags)
    for number, ((names, shared), units) in enumerate(groups.items()):
        if len(units) < _FEWEST_SOURCES:
            continue
        header, compiled = folder / f"{number}.h", folder / f"{number}.pch"
        header.write_text("".join(f"#include <{name}>\n" for name in sorted(names)), "utf-8")
        options = ["-xc++-header", "-fpch-instantiate-templates", *shared]
        subprocess.run([TOOLS / "bin/clang-22", *options, header, "-o", compiled], check=True)
        result |= {unit: [*shared, "-include-pch", str(compiled)] for unit in units}
    return result
