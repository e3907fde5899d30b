"""Times each workload of a suite on Cotangent, and with --peers on its peers too.

With --peers it first checks that a model's loss and gradients match PyTorch's. The engines take
turns, each in a process of its own, and a figure is the median over the rounds.
"""

import argparse
import dataclasses
import itertools
import json
import os
import platform
import re
import statistics
import sys
import tempfile
from pathlib import Path

import chart
from agreement import match_pytorch
from engines import OURS, Results, Servers, run_ours, speedup, time_in_turn
from suites import GFLOP, SUITES, Context


def table_row(name: str, results: Results, peak: float) -> dict[str, str]:
    ours = results[OURS]
    row = {"workload": name}
    row |= {engine: f"{record['median_us'] / 1000:.4g}" for engine, record in results.items()}
    if len(results) > 1:
        row["vs fastest"] = f"{speedup(results):.2f}x"
    if "jax" in results and "casadi" in results:
        row["vs jax"] = f"{results['jax']['median_us'] / ours['median_us']:.2f}x"
    if "first_call_s" in ours:
        row["first call, s"] = f"{ours['first_call_s']:.3f}"
    if name in GFLOP:
        row["share of peak"] = f"{GFLOP[name] / (ours['median_us'] * 1e-6) / peak:.0%}"
    if "first_step_s" in ours:
        row["first step, s"] = f"{ours['first_step_s']:.3f}"
    if "peak_mb" in ours:
        row["peak MB"] = f"{ours['peak_mb']:.0f}"
        for peer in {"torch", "onnxruntime"} & set(results):
            row[f"{peer}'s"] = f"{results[peer]['peak_mb']:.0f}"
    return row


def print_row(cells: list[str], first_width: int) -> None:
    print(cells[0].ljust(first_width) + "".join(f"{cell:>14}" for cell in cells[1:]), flush=True)


def processor_name() -> str:
    found = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def summary(table: dict[str, Results]) -> str:
    ratios = {name: speedup(results) for name, results in table.items()}
    worst = min(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    return f"Geometric mean: {mean:.2f}x. The least: {ratios[worst]:.2f}x, for {worst}."


def print_against(peer: str, table: dict[str, Results], *, as_json: bool) -> None:
    """Sums up all the workloads that the peer has."""
    pairs = {
        name: {engine: results[engine] for engine in (OURS, peer)}
        for name, results in table.items()
        if peer in results
    }
    if pairs:
        print(f"All against {peer}. {summary(pairs)}", file=sys.stderr if as_json else sys.stdout)


def chosen_workloads(context: Context) -> list[str]:
    args = context.args
    names = SUITES[args.suite].names
    names = names if isinstance(names, list) else names(context)
    words = {name: {name, *name.split(":")} for name in names}
    for word in args.workloads:
        if not any(word in own for own in words.values()):
            known = ", ".join(names)
            print(f"{args.suite} has no workload {word}; choose from {known}", file=sys.stderr)
            raise SystemExit(2)
    return [name for name in names if not args.workloads or words[name] & set(args.workloads)]


def time_workloads(
    context: Context, names: list[str], engines: list[str], peak: float
) -> dict[str, Results]:
    """Prints one table as it goes, and then a summary."""
    args = context.args
    width = max(len(name) for name in ["workload", *names])
    table: dict[str, Results] = {}
    for name in names:
        with Servers() as servers:
            own = dataclasses.replace(context, workload_servers=servers)
            turns = {engine: SUITES[args.suite].turn(own, engine, name) for engine in engines}
            results = table[name] = time_in_turn(turns, args.rounds)
        if args.json:
            for engine, record in results.items():
                line = {"workload": name, "engine": engine, "processor": processor_name()}
                print(json.dumps(line | record), flush=True)
            continue
        row = table_row(name, results, peak)
        if len(table) == 1:
            print_row(list(row), width)
        print_row(list(row.values()), width)
    if len(engines) > 1:
        print(summary(table), file=sys.stderr if args.json else sys.stdout, flush=True)
    return table


def run_suite(context: Context) -> int:
    args = context.args
    suite = SUITES[args.suite]
    names = chosen_workloads(context)
    if args.profile and suite.profile:
        for name in names:
            print(f"{name}:", suite.profile(context, name))
        return 0
    if args.peers and suite.trains and not match_pytorch(args, names):
        return 1

    peak = run_ours(args, "peak")["gflops"]
    if not args.json:
        machine = f"{args.threads} threads of {processor_name()}"
        print(f"Milliseconds on {machine}. FMA peak: {peak:.0f} GFLOP/s.")
    table: dict[str, Results] = {}
    for peers, group in itertools.groupby(names, suite.peers_for):
        engines = [OURS, *suite.baselines, *(peers if args.peers else [])]
        table |= time_workloads(context, list(group), engines, peak)
    if args.peers and suite.yardstick:
        print_against(suite.yardstick, table, as_json=args.json)
    if args.chart:
        args.chart.write_text(chart.draw(table))
    return 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help="by default, all; CASE or PART chooses each CASE:PART",
    )
    parser.add_argument("--suite", choices=SUITES, default="steps")
    parser.add_argument("--peers", action="store_true", help="time the suite's peers too")
    parser.add_argument("--json", action="store_true", help="print one object for each result")
    parser.add_argument("--profile", action="store_true", help="only show where our time goes")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the times")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.4, help="for each engine in each round")
    parser.add_argument("--threads", type=int, help="by default 2, or 1 where a suite says so")
    for hidden in ("binary", "command", "solvers", "peer-python", "peer-preload", "mpirun"):
        parser.add_argument(f"--{hidden}", help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    if args.threads is None:
        args.threads = SUITES[args.suite].threads
    if min(args.rounds, args.threads) < 1:
        parser.error("--rounds and --threads must be 1 or more")
    if args.profile and not SUITES[args.suite].profile:
        parser.error(f"{args.suite} has no profile")
    return args


def main() -> int:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    # These would hold OpenBLAS, ours or a peer's, to the kernels of some other processor.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as scratch, Servers() as servers:
        return run_suite(Context(args, Path(scratch), servers))


if __name__ == "__main__":
    sys.exit(main())
