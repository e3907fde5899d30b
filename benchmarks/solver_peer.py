"""The peers' side of the solvers suite, on one thread.

It checks a peer's results against those that Cotangent has saved, and then times the peer once for
each line of input.
"""

import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from serving import Work, argument_parser, reply_channel

# Of the largest element of a result.
TOLERANCE = 1e-9


def median_microseconds(work: Work, seconds: float) -> float:
    """The median CPU time over groups of calls, in the same way as solvers/main.cc."""

    def timed(calls: int) -> float:
        start = time.process_time()
        for _ in range(calls):
            work()
        return time.process_time() - start

    calls = 1
    while timed(calls) < 2e-3:
        calls *= 2
    times: list[float] = []
    deadline = time.process_time() + seconds
    while len(times) < 3 or time.process_time() < deadline:
        times.append(timed(calls) / calls)
    return statistics.median(times) * 1e6


def check(label: str, results: list[Any], saved: dict[str, Any]) -> None:
    if f"result{len(results)}" in saved:
        raise SystemExit(f"{label} gives too few results")
    for i, theirs in enumerate(results):
        difference = np.abs(saved[f"result{i}"].ravel() - np.ravel(theirs)).max()
        if not difference <= TOLERANCE * np.abs(theirs).max():
            raise SystemExit(f"result {i} of {label} differs from ours by {difference:.1e}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("engine", choices=["jax", "jax-lu", "casadi"])
    parser.add_argument("problem")
    parser.add_argument("path", type=Path, help="Cotangent's inputs and results")
    args = parser.parse_args()
    reply = reply_channel()
    # XLA starts a thread for each core that it may use.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    if args.engine == "casadi":
        from solvers.casadi_problems import prepare
    else:
        from solvers.jax_problems import prepare

    saved = dict(np.load(args.path))
    work, results = prepare(args.problem, saved)
    check(f"{args.problem} in {args.engine}", results, saved)
    reply({})
    for _ in sys.stdin:
        reply({"median_us": median_microseconds(work, args.seconds)})


if __name__ == "__main__":
    main()
