"""Checks that a workload's loss and gradients are PyTorch's, from the same weights."""

import argparse
import json
import sys
import tempfile

from engines import Record, peers_command, run, run_ours

# Of the errors that program/agreement.h describes. The graph's constants stay rounded to float32.
FLOAT64_TOLERANCE = 1e-6
FLOAT32_TOLERANCE = 1e-5


def is_close(errors: Record) -> bool:
    bounds = [
        (errors["float64"]["loss"], FLOAT64_TOLERANCE),
        (errors["float64"]["gradient"], FLOAT64_TOLERANCE),
        (errors["float32"]["loss"], FLOAT32_TOLERANCE),
        (errors["float32"]["gradient"], FLOAT32_TOLERANCE),
    ]
    # JSON has no NaN, so one arrives as null.
    return all(error is not None and error <= bound for error, bound in bounds)


def match_pytorch(args: argparse.Namespace, workloads: list[str]) -> bool:
    matches = True
    with tempfile.TemporaryDirectory() as folder:
        run(peers_command(args.peer_python, "torch", *workloads, "--dump", folder))
        for name in workloads:
            errors = run_ours(args, "match", name, f"{folder}/{name}.npz")
            matches &= is_close(errors)
            verdict = "matches" if is_close(errors) else "DOES NOT MATCH"
            print(f"{name} {verdict} PyTorch: {json.dumps(errors)}", file=sys.stderr)
    return matches
