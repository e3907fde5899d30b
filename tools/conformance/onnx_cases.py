"""Runs the backend cases of the onnx package, and holds the results to the list of known misses."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import onnx

from .runtime import NoKernelError, check_export

# For each stage that a case reached, what went wrong, or "".
Outcome = dict[str, str]

_DATA = Path(onnx.__file__).parent / "backend/test/data"
_SUITES = {"node": ["node"], "PyTorch": ["pytorch-converted", "pytorch-operator"]}
_STAGES = {
    "values": "give ONNX's values",
    "gradient": "pass a gradient check",
    "export": "give the values when exported and loaded again",
    "runtime": "give the values when exported to ONNX Runtime",
}
_MISSES = Path(__file__).with_name("onnx_misses.txt")
_PLAIN_TYPES = {*range(1, 14), onnx.TensorProto.BFLOAT16} - {onnx.TensorProto.STRING}


def _is_plain(case: Path) -> bool:
    """Whether it is in the default domain, with plain numeric tensors in and out."""
    graph = onnx.load(case / "model.onnx").graph
    ports = [*graph.input, *graph.output]
    return all(node.domain in ("", "ai.onnx") for node in graph.node) and all(
        port.type.tensor_type.elem_type in _PLAIN_TYPES for port in ports
    )


def _run(program: Path, cases: list[Path], exports: Path) -> dict[str, Outcome]:
    def share(part: list[Path]) -> str:
        alone = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.check_output([program, exports, *part], text=True, env=alone)

    workers = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(workers) as pool:
        lines = "".join(pool.map(share, [cases[i::workers] for i in range(workers)])).splitlines()
    outcomes = {outcome.pop("name"): outcome for outcome in map(json.loads, lines)}
    for case in cases:
        if outcomes[case.name].get("export") == "":
            with suppress(NoKernelError):
                outcomes[case.name]["runtime"] = check_export(exports / f"{case.name}.onnx", case)
    return outcomes


def _known_misses() -> Iterator[tuple[str, str]]:
    for line in _MISSES.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            stage, name = line.split()
            yield stage, name


def _surprises(outcomes: dict[str, Outcome]) -> Iterator[str]:
    known = set(_known_misses())
    for name, outcome in sorted(outcomes.items()):
        for stage in _STAGES:
            failure = outcome.get(stage)
            if failure and (stage, name) not in known:
                yield f"FAILED {stage} {name}: {' '.join(failure.split())[:600]}"
            elif not failure and (stage, name) in known:
                yield f"NO LONGER MISSED {stage} {name}: take it out of {_MISSES.name}"


def run(program: Path, pattern: str) -> bool:
    """Whether the misses among the cases that fit the pattern are exactly the known ones."""
    surprises: list[str] = []
    for suite, folders in _SUITES.items():
        cases = [case for folder in folders for case in sorted((_DATA / folder).iterdir())]
        cases = [case for case in cases if fnmatchcase(case.name, pattern) and _is_plain(case)]
        with tempfile.TemporaryDirectory() as exports:
            outcomes = _run(program, cases, Path(exports))
        surprises += _surprises(outcomes)
        for stage, claim in _STAGES.items():
            failures = [outcome[stage] for outcome in outcomes.values() if stage in outcome]
            print(f"ONNX's {suite} cases: {failures.count('')} of {len(failures)} {claim}")
    for surprise in surprises:
        print(surprise)
    return not surprises
