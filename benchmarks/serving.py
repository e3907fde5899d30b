"""What a peer needs in order to take turns. `engines.Servers` is the other side."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable

from engines import Record

Work = Callable[[], object]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seconds", type=float, default=2.0, help="for each measurement")
    parser.add_argument("--threads", type=int, default=2)
    return parser


def measure(work: Work, seconds: float) -> Record:
    """As `cotangent bench` does: a tenth of a second wakes the threads and warms the caches."""

    def sample(least_runs: int, least_seconds: float) -> list[float]:
        times: list[float] = []
        deadline = time.perf_counter() + least_seconds
        while len(times) < least_runs or time.perf_counter() < deadline:
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return times

    sample(1, 0.1)
    return {"median_us": round(statistics.median(sample(3, seconds)) * 1e6, 1)}


def reply_channel() -> Callable[[Record], None]:
    """Takes standard output over for the replies. Whatever a library prints goes to the errors."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return lambda record: print(json.dumps(record), file=replies)
