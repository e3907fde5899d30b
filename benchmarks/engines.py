"""Runs each engine in a process of its own, and has them take turns."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Results = dict[str, Record]  # By engine.
Turn = Callable[[], Record]  # Times one engine once.

OURS = "cotangent"
# Idle OpenMP threads spin for up to 0.2 s, and would slow the next engine.
_SECONDS_OF_SPINNING = 0.25


def run(command: list[str]) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed with status {done.returncode}")
    return done.stdout


def our_command(args: argparse.Namespace, *words: str) -> list[str]:
    return [args.binary, *words, f"--threads={args.threads}"]


def run_ours(args: argparse.Namespace, *words: str) -> Record:
    return dict(json.loads(run(our_command(args, *words))))


def peers_command(python: str, *words: str, script: str = "peers.py") -> list[str]:
    return [python, "-B", str(Path(__file__).with_name(script)), *words]


def peer_at_its_best(args: argparse.Namespace, script: str, *words: str) -> list[str]:
    settings = {
        # See program/mkl_fast_paths.cc.
        "LD_PRELOAD": args.peer_preload,
        # Otherwise glibc hands large arrays back to the system, and each call pays for page faults.
        "MALLOC_TRIM_THRESHOLD_": 1 << 30,
        "MALLOC_MMAP_THRESHOLD_": 1 << 25,
        "OMP_NUM_THREADS": args.threads,
    }
    command = peers_command(args.peer_python, *words, script=script)
    return ["env", *(f"{name}={value}" for name, value in settings.items()), *command]


class Servers(ExitStack):
    """Processes that stay between their turns, so that each loads and compiles only once.

    A server prints one JSON object when it is ready, and then one for each line of its input.
    """

    def __init__(self) -> None:
        super().__init__()
        self._processes: dict[tuple[str, ...], subprocess.Popen[str]] = {}
        self._greetings: dict[tuple[str, ...], Record] = {}

    def start(self, command: list[str]) -> Record:
        """Starts the server unless it is running, and gives its first object."""
        key = tuple(command)
        if key not in self._processes:
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            self._processes[key] = self.enter_context(process)
            self.callback(process.communicate)
            self._greetings[key] = self._reply(key)
        return self._greetings[key]

    def ask(self, command: list[str], request: str = "") -> Record:
        self.start(command)
        print(request, file=self._processes[tuple(command)].stdin, flush=True)
        return self._reply(tuple(command))

    def turn(self, command: list[str], request: str = "") -> Turn:
        self.start(command)
        return lambda: self.ask(command, request)

    def _reply(self, key: tuple[str, ...]) -> Record:
        process = self._processes[key]
        line = process.stdout.readline() if process.stdout else ""
        if not line:
            raise SystemExit(f"{' '.join(key)} failed with status {process.wait()}")
        time.sleep(_SECONDS_OF_SPINNING)
        return dict(json.loads(line))


def one_shot(command: list[str]) -> Turn:
    """A turn that is a whole run of the command."""
    return lambda: dict(json.loads(run(command)))


def time_in_turn(turns: Mapping[str, Turn], rounds: int) -> Results:
    """Each turn gives one JSON object. Its numbers become their medians over the rounds."""
    taken = [{engine: turn() for engine, turn in turns.items()} for _ in range(rounds)]
    return {
        engine: {
            key: value
            if isinstance(value, str)
            else statistics.median(r[engine][key] for r in taken)
            for key, value in taken[0][engine].items()
        }
        for engine in turns
    }


def speedup(results: Results) -> float:
    """Against the fastest of the others."""
    fastest = min(record["median_us"] for engine, record in results.items() if engine != OURS)
    return float(fastest / results[OURS]["median_us"])
