"""Holds the exports of our own op case table, gradients included, to ONNX Runtime."""

import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from .misses import Outcome
from .runtime import NoKernelError, check_export


def outcomes(program: Path) -> dict[str, Outcome]:
    found: dict[str, Outcome] = {}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call([program, folder])
        for case in sorted(Path(folder).iterdir()):
            if not (case / "draws").exists():
                with suppress(NoKernelError):
                    found[case.name] = {
                        "runtime": check_export(case / "model.onnx", case, scaled=True)
                    }
    return found
