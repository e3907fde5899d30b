"""The parts that check results. Each returns a record with at least `passed` and `summary`."""

import json
import re
from collections import Counter

from agreement import is_close
from engines import Record

from .machine import Machine, soon
from .processes import ProgramError, parse_record

_MIN_ACCURACY = 0.97
_UNUSABLE_DEVICE = 2
_FAILURES_SHOWN = 10


def _show_failures(machine: Machine, failures: list[Record]) -> None:
    """Shows the first failure of a few ops, and how many each op has."""
    first = {failure["op"]: failure for failure in reversed(failures)}
    counts = Counter(failure["op"] for failure in failures)
    for op in list(counts)[:_FAILURES_SHOWN]:
        machine.log.show(f"  {op} {first[op]['case']}: {first[op]['message'][:300]}")
    machine.log.show(f"  failures by op: {', '.join(f'{op} {n}' for op, n in counts.items())}")


def check_cases(machine: Machine, deadline: float) -> Record:
    process = machine.start_ours("cotangent", "validate", "--json")
    try:
        result = parse_record(process.finish(deadline, allowed=(0, 1)))
    except ProgramError as error:
        if process.status != _UNUSABLE_DEVICE:
            raise
        return {"passed": False, "summary": str(error), "device_unusable": True}
    if result["failures"]:
        _show_failures(machine, result["failures"])
    summary = f"{result['cases'] - result['failed']} passed, {result['failed']} failed"
    if result["uncovered"]:
        summary += f", {len(result['uncovered'])} uncovered"
    return {"passed": process.status == 0, "summary": summary, **result}


def check_training(machine: Machine, deadline: float) -> Record:
    digits, model = machine.bundle / "share/digits.csv.gz", machine.scratch / "lenet.ctg"
    process = machine.start_ours("classify", "--digits", str(digits), "--model", str(model))
    found = re.search(r"^test accuracy: ([\d.]+)$", process.finish(soon(deadline)), re.MULTILINE)
    if not found:
        raise ProgramError("printed no test accuracy")
    accuracy = float(found[1])
    summary = f"test accuracy {accuracy:.4f}, against a minimum of {_MIN_ACCURACY}"
    return {"passed": accuracy >= _MIN_ACCURACY, "summary": summary, "accuracy": accuracy}


class Match:
    """Compares losses and gradients with PyTorch's, which start computing on the CPU at once."""

    def __init__(self, machine: Machine) -> None:
        words = ["torch", *machine.options.workloads, "--dump", str(machine.scratch)]
        self._machine = machine
        self._dump = machine.start_peer(*words, CUDA_VISIBLE_DEVICES="")

    def run(self, deadline: float) -> Record:
        try:
            self._dump.finish(deadline)
        except ProgramError as error:
            raise ProgramError(f"PyTorch's reference {error}") from None
        results = {name: self._compare(name, deadline) for name in self._machine.options.workloads}
        failed = [name for name, result in results.items() if not result["passed"]]
        summary = f"{len(results) - len(failed)} of {len(results)} workloads match PyTorch"
        if failed:
            summary += f"; not {', '.join(failed)}"
        return {"passed": not failed, "summary": summary, "workloads": results}

    def _compare(self, name: str, deadline: float) -> Record:
        machine = self._machine
        try:
            errors = machine.train_step(deadline, "match", name, f"{machine.scratch}/{name}.npz")
        except ProgramError as error:
            machine.log.progress(f"{name} {error}")
            return {"passed": False, "error": str(error)}
        verdict = "matches" if is_close(errors) else "DOES NOT MATCH"
        machine.log.progress(f"{name} {verdict}: {json.dumps(errors)}")
        return {"passed": is_close(errors), **errors}
