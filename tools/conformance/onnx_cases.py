"""Runs the backend cases of the onnx package."""

import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import onnx

from .misses import Outcome
from .runtime import HELD_AS, NoKernelError, check_export

_DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = {
    "ONNX's node cases": ["node"],
    "ONNX's PyTorch cases": ["pytorch-converted", "pytorch-operator"],
}
_NUMERIC_TYPES = {*range(1, 14), onnx.TensorProto.BFLOAT16, *HELD_AS} - {onnx.TensorProto.STRING}


def _is_plain(case: Path) -> bool:
    """Whether it is in the default domain with numeric tensors in and out, or in ai.onnx.ml.

    Decision trees are left out, since the import refuses them.
    """
    graph = onnx.load(case / "model.onnx").graph
    if any(node.domain == "ai.onnx.ml" for node in graph.node):
        return not any(node.op_type.startswith("TreeEnsemble") for node in graph.node)
    ports = [*graph.input, *graph.output]
    return all(node.domain in ("", "ai.onnx") for node in graph.node) and all(
        port.type.tensor_type.elem_type in _NUMERIC_TYPES for port in ports
    )


def _rounds_to_storage_type(case: Path) -> bool:
    """Such a case passes its gradient straight through, which finite differences cannot confirm."""
    outputs = onnx.load(case / "model.onnx").graph.output
    return any(port.type.tensor_type.elem_type in HELD_AS for port in outputs)


def _run(program: Path, cases: list[Path], exports: Path) -> dict[str, Outcome]:
    def share(part: list[Path]) -> str:
        alone = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.check_output([program, exports, *part], text=True, env=alone)

    workers = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(workers) as pool:
        lines = "".join(pool.map(share, [cases[i::workers] for i in range(workers)])).splitlines()
    outcomes = {outcome.pop("name"): outcome for outcome in map(json.loads, lines)}
    for case in cases:
        if _rounds_to_storage_type(case):
            outcomes[case.name].pop("gradient", None)
        if outcomes[case.name].get("export") == "":
            with suppress(NoKernelError):
                outcomes[case.name]["runtime"] = check_export(exports / f"{case.name}.onnx", case)
    return outcomes


def outcomes(program: Path, suite: str, pattern: str) -> dict[str, Outcome]:
    """Of those cases of one of the `SUITES` whose names fit the pattern."""
    cases = [case for folder in SUITES[suite] for case in sorted((_DATA / folder).iterdir())]
    cases = [case for case in cases if fnmatchcase(case.name, pattern) and _is_plain(case)]
    with tempfile.TemporaryDirectory() as exports:
        return _run(program, cases, Path(exports))
