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


def _start(command: list[str], stack: ExitStack) -> Callable[[], str]:
    """Gives what takes one turn. A command with --serve stays, so that it compiles only once."""
    if "--serve" not in command:
        return lambda: run(command)
    pipe = subprocess.PIPE
    process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

    def reply() -> str:
        line = process.stdout.readline() if process.stdout else ""
        if not line:
            raise SystemExit(f"{' '.join(command)} failed with status {process.wait()}")
        return line

    def turn() -> str:
        time.sleep(_SECONDS_OF_SPINNING)
        print(file=process.stdin, flush=True)
        return reply()

    reply()
    stack.callback(process.communicate)
    return turn


def time_in_turn(commands: Mapping[str, list[str]], rounds: int) -> Results:
    """Each turn gives one JSON object. Its numbers become their medians over the rounds."""
    with ExitStack() as stack:
        turns = {engine: _start(command, stack) for engine, command in commands.items()}
        taken = [{e: json.loads(turn()) for e, turn in turns.items()} for _ in range(rounds)]
    return {
        engine: {
            key: value
            if isinstance(value, str)
            else statistics.median(r[engine][key] for r in taken)
            for key, value in taken[0][engine].items()
        }
        for engine in commands
    }


def speedup(results: Results) -> float:
    """Against the fastest of the others."""
    fastest = min(record["median_us"] for engine, record in results.items() if engine != OURS)
    return float(fastest / results[OURS]["median_us"])
