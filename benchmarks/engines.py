"""Runs each engine in a process of its own, and has them take turns."""

import argparse
import json
import statistics
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Results = dict[str, Record]  # By engine.

OURS = "cotangent"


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


def time_in_turn(commands: Mapping[str, list[str]], rounds: int) -> Results:
    """Each command prints one JSON object. Its numbers become their medians over the rounds."""
    taken = [{e: json.loads(run(c)) for e, c in commands.items()} for _ in range(rounds)]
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
