"""Runs the `cotangent` command on arrays."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .runtime import Array


class Command:
    def __init__(self, program: Path, scratch: Path) -> None:
        self._program, self.scratch = program, scratch

    def __call__(self, *words: str | Path) -> str:
        return subprocess.check_output([self._program, *words], text=True)

    def arrays(
        self, verb: str, path: Path, feeds: Mapping[str, Array], *words: str | Path
    ) -> dict[str, Array]:
        given, results = self.scratch / "feeds.npz", self.scratch / "results.npz"
        np.savez(given, allow_pickle=False, **feeds)
        self(verb, path, "-i", given, "--out", results, *words)
        return dict(np.load(results))
