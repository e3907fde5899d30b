"""Runs the chosen parts within the time limit, and decides the exit status."""

import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from engines import Record

from .checks import Match, check_cases, check_training
from .log import Log
from .machine import Machine
from .options import PART_SECONDS, Options, parse_options
from .processes import ProgramError
from .speed import Speed
from .table import format_table

# A part takes its deadline, and returns a record with at least `passed` and `summary`.
Part = Callable[[float], Record]

_PASSED, _FAILED, _UNUSABLE_DEVICE = 0, 1, 2


def _deadlines(options: Options) -> dict[str, float]:
    """Each part has its share of the time limit, and whatever the earlier ones left."""
    scale = options.time_limit / sum(PART_SECONDS[part] for part in options.parts)
    deadline, deadlines = time.monotonic(), {}
    for part in options.parts:
        deadline += scale * PART_SECONDS[part]
        deadlines[part] = deadline
    return deadlines


def _identify(machine: Machine, deadline: float) -> Record:
    if not machine.options.on_gpu:
        return {"device": f"CPU, {machine.cores} cores", "driver": "none"}
    libraries = machine.nvidia_libraries()
    for name, path in libraries.items():
        machine.log.progress(f"{name}: {path or 'left to the system to find'}")
    # The name comes from the driver that our programs load, so an emulator shows as one.
    name = machine.train_step(deadline, "device")["name"]
    return {"device": name, "driver": machine.driver_version(deadline), "libraries": libraries}


def _prepare(machine: Machine) -> dict[str, Part]:
    """Starts the work that the chosen parts can do in the background."""
    makers: dict[str, Callable[[], Part]] = {
        "cases": lambda: partial(check_cases, machine),
        "training": lambda: partial(check_training, machine),
        "match": lambda: Match(machine).run,
        "speed": lambda: Speed(machine).run,
    }
    return {name: makers[name]() for name in machine.options.parts}


def _run_part(name: str, part: Part, deadline: float, log: Log) -> Record:
    start = time.monotonic()
    log.progress(f"{name}: starting, with at most {deadline - start:.0f} s")
    try:
        result = part(deadline)
    except ProgramError as error:
        result = {"passed": False, "summary": str(error)}
    log.progress(f"{name}: {'' if result['passed'] else 'FAILED: '}{result['summary']}")
    return result | {"seconds": round(time.monotonic() - start, 1)}


def _run(machine: Machine, deadlines: dict[str, float]) -> int:
    options, log = machine.options, machine.log
    commit = (machine.bundle / "share/commit").read_text().strip()
    results: Record = {"commit": commit, "mode": options.device, "tf32": options.tf32}
    try:
        results |= _identify(machine, min(deadlines.values()))
    except ProgramError as error:
        log.show(f"The device is unusable: train_step {error}")
        log.save(results | {"error": str(error)})
        return _UNUSABLE_DEVICE
    log.progress(f"commit {commit} on {results['device']}")

    for name, part in _prepare(machine).items():
        results[name] = _run_part(name, part, deadlines[name], log)
        log.save(results)
    log.show("\n" + format_table(results, options))
    if any(results[name].get("device_unusable") for name in options.parts):
        return _UNUSABLE_DEVICE
    return _PASSED if all(results[name]["passed"] for name in options.parts) else _FAILED


def main(bundle: Path) -> int:
    options = parse_options()
    deadlines, log = _deadlines(options), Log(options.out)
    # The programs have sessions of their own, so only our cleanup can stop them.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        return _run(Machine(bundle, Path(scratch), options, log, cleanup), deadlines)
