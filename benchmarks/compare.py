"""Times each workload of a suite on Cotangent, and with --peers on its peers too.

With --peers it first checks that a model's loss and gradients match PyTorch's. The engines take
turns, each in a process of its own, and a figure is the median over the rounds.
"""

import argparse
import json
import os
import statistics
import sys
from pathlib import Path

import chart
from agreement import match_pytorch
from engines import OURS, Results, run, run_ours, speedup, time_in_turn
from suites import GFLOP, SUITES


def table_row(name: str, results: Results, peak: float) -> dict[str, str]:
    ours = results[OURS]
    row = {"workload": name}
    row |= {engine: f"{record['median_us'] / 1000:.4g}" for engine, record in results.items()}
    if len(results) > 1:
        row["vs fastest"] = f"{speedup(results):.2f}x"
    if name in GFLOP:
        row["share of peak"] = f"{GFLOP[name] / (ours['median_us'] * 1e-6) / peak:.0%}"
    if "first_step_s" in ours:
        row["first step, s"] = f"{ours['first_step_s']:.3f}"
        row["peak MB"] = f"{ours['peak_mb']:.0f}"
        if "torch" in results:
            row["torch's"] = f"{results['torch']['peak_mb']:.0f}"
    return row


def print_row(cells: list[str]) -> None:
    print(f"{cells[0]:<12}" + "".join(f"{cell:>14}" for cell in cells[1:]), flush=True)


def print_profiles(args: argparse.Namespace) -> None:
    for name in args.workloads:
        if SUITES[args.suite].trains:
            print(f"{name}:", run_ours(args, "profile", name, f"--seconds={args.seconds}")["table"])
        else:
            print(f"{name}:", run(SUITES[args.suite].command(args, OURS, name)))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="by default, all")
    parser.add_argument("--suite", choices=SUITES, default="steps")
    parser.add_argument("--peers", action="store_true", help="time the suite's peers too")
    parser.add_argument("--json", action="store_true", help="print one object for each result")
    parser.add_argument("--profile", action="store_true", help="only show where our time goes")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the times")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.4, help="for each engine in each round")
    parser.add_argument("--threads", type=int, default=2)
    for hidden in ("--binary", "--command", "--peer-python", "--mpirun"):
        parser.add_argument(hidden, help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    names = SUITES[args.suite].names
    if unknown := [name for name in args.workloads if name not in names]:
        parser.error(f"{args.suite} has no workload {unknown[0]}; choose from {', '.join(names)}")
    if min(args.rounds, args.threads) < 1:
        parser.error("--rounds and --threads must be 1 or more")
    if args.profile and args.suite not in ("steps", "others", "inference"):
        parser.error(f"--profile is for models, and not for {args.suite}")
    args.workloads = args.workloads or names
    return args


def main() -> int:
    args = parse_arguments()
    suite = SUITES[args.suite]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    if args.profile:
        print_profiles(args)
        return 0
    if args.peers and suite.trains and not match_pytorch(args, args.workloads):
        return 1

    engines = [OURS, *suite.baselines, *(suite.peers if args.peers else [])]
    peak = run_ours(args, "peak")["gflops"]
    if not args.json:
        print(f"Milliseconds on {args.threads} threads. FMA peak: {peak:.0f} GFLOP/s.")
    table: dict[str, Results] = {}
    for name in args.workloads:
        commands = {engine: suite.command(args, engine, name) for engine in engines}
        results = table[name] = time_in_turn(commands, args.rounds)
        if args.json:
            for engine, record in results.items():
                print(json.dumps({"workload": name, "engine": engine} | record), flush=True)
            continue
        row = table_row(name, results, peak)
        if len(table) == 1:
            print_row(list(row))
        print_row(list(row.values()))
    if len(engines) > 1 and not args.json:
        print(f"Geometric mean: {statistics.geometric_mean(map(speedup, table.values())):.2f}x")
    if args.chart:
        args.chart.write_text(chart.draw(table))
    return 0


if __name__ == "__main__":
    sys.exit(main())
