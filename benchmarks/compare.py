"""Times a training step of each workload, on Cotangent and with --peers on PyTorch and JAX too.

With --peers it first checks that the loss and the gradients match PyTorch's. The engines take
turns, each in a process of its own, and a figure is the median over the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Record = dict[str, Any]

# The matrix and convolution arithmetic of one step.
GFLOP = {
    "tiny_mlp": 0.0009,
    "mlp": 0.31,
    "lenet": 0.84,
    "resnet20": 7.8,
    "lstm": 3.8,
    "transformer": 21.7,
    "pinn": 0.20,
}
OURS = "cotangent"
PEERS = ["torch", "torch-compile", "jax"]
PEERS_SCRIPT = str(Path(__file__).with_name("peers.py"))

# Relative errors against PyTorch in float64. The graph's constants stay rounded to float32.
FLOAT64_TOLERANCE = 1e-6
FLOAT32_TOLERANCE = 1e-5
# In a deep ReLU net, float32 rounding flips some units and so moves whole gradients, PyTorch's
# too. Ours may be this many times as far off as its own.
TIMES_PYTORCHS_ERROR = 3


def run(command: list[str]) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed with status {done.returncode}")
    return done.stdout


def run_ours(args: argparse.Namespace, *words: str) -> Record:
    return dict(json.loads(run([args.binary, *words, f"--threads={args.threads}"])))


def peers_command(python: str, *words: str) -> list[str]:
    return [python, "-B", PEERS_SCRIPT, *words]


def is_close(errors: Record) -> bool:
    rounding = max(FLOAT32_TOLERANCE, TIMES_PYTORCHS_ERROR * errors["pytorch_float32_gradient"])
    bounds = [
        (errors["float64"]["loss"], FLOAT64_TOLERANCE),
        (errors["float64"]["gradient"], FLOAT64_TOLERANCE),
        (errors["float32"]["loss"], FLOAT32_TOLERANCE),
        (errors["float32"]["gradient"], rounding),
    ]
    # JSON has no NaN, so one arrives as null.
    return all(error is not None and error <= bound for error, bound in bounds)


def match_pytorch(args: argparse.Namespace) -> bool:
    matches = True
    with tempfile.TemporaryDirectory() as folder:
        run(peers_command(args.peer_python, "torch", *args.workloads, "--dump", folder))
        for name in args.workloads:
            errors = run_ours(args, "match", name, f"{folder}/{name}.npz")
            matches &= is_close(errors)
            verdict = "matches" if is_close(errors) else "DOES NOT MATCH"
            print(f"{name} {verdict} PyTorch: {json.dumps(errors)}", file=sys.stderr)
    return matches


def time_once(args: argparse.Namespace, engine: str, name: str) -> Record:
    seconds = f"--seconds={args.seconds}"
    if engine == OURS:
        return run_ours(args, "time", name, seconds)
    command = peers_command(args.peer_python, engine, name, seconds)
    return dict(json.loads(run([*command, f"--threads={args.threads}"])))


def time_in_turn(args: argparse.Namespace, engines: list[str], name: str) -> dict[str, Record]:
    rounds = [{e: time_once(args, e, name) for e in engines} for _ in range(args.rounds)]
    return {
        engine: {
            key: value
            if isinstance(value, str)
            else statistics.median(r[engine][key] for r in rounds)
            for key, value in rounds[0][engine].items()
        }
        for engine in engines
    }


def table_row(name: str, results: dict[str, Record], peak: float) -> list[str]:
    times = {engine: record["median_us"] for engine, record in results.items()}
    row = [name, *(f"{time / 1000:.4g}" for time in times.values())]
    if len(times) > 1:
        row.append(f"{min(times[peer] for peer in PEERS) / times[OURS]:.2f}x")
    share = GFLOP[name] / (times[OURS] * 1e-6) / peak
    return [*row, f"{share:.0%}", f"{results[OURS]['first_step_s']:.3f}"]


def print_row(cells: list[str]) -> None:
    print(f"{cells[0]:<12}" + "".join(f"{cell:>15}" for cell in cells[1:]), flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(GFLOP))
    parser.add_argument("--peers", action="store_true", help="time PyTorch and JAX too")
    parser.add_argument("--json", action="store_true", help="print one object for each result")
    parser.add_argument("--profile", action="store_true", help="only show where our time goes")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2.0, help="for each engine in each round")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--binary", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peer-python", help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.workloads if name not in GFLOP]:
        parser.error(f"no workload is named {unknown[0]}; choose from {', '.join(GFLOP)}")
    if min(args.rounds, args.threads) < 1:
        parser.error("--rounds and --threads must be 1 or more")
    args.workloads = args.workloads or list(GFLOP)
    return args


def main() -> int:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    if args.profile:
        for name in args.workloads:
            print(f"{name}:", run_ours(args, "profile", name, f"--seconds={args.seconds}")["table"])
        return 0
    if args.peers and not match_pytorch(args):
        return 1

    engines = [OURS, *PEERS] if args.peers else [OURS]
    peak = run_ours(args, "peak")["gflops"]
    if not args.json:
        print(f"Milliseconds a step on {args.threads} threads. FMA peak: {peak:.0f} GFLOP/s.")
        ratio = ["vs fastest"] if args.peers else []
        print_row(["workload", *engines, *ratio, "share of peak", "first step, s"])
    for name in args.workloads:
        results = time_in_turn(args, engines, name)
        if args.json:
            print("\n".join(json.dumps(record) for record in results.values()), flush=True)
        else:
            print_row(table_row(name, results, peak))
    return 0


if __name__ == "__main__":
    sys.exit(main())
