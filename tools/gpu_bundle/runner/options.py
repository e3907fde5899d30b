"""The command line of `run`."""

import argparse
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import batch_sizes

# The parts in their order, with the seconds that each may take in a whole run.
PART_SECONDS = {"cases": 200, "training": 35, "match": 60, "speed": 170}

_DESCRIPTION = """Tests Cotangent on an NVIDIA GPU, and times it beside PyTorch.
The parts are the op cases against the CPU, the training of LeNet, the match of losses and gradients
with PyTorch's, and the speed of a training step. The exit status is 1 if a check fails or one of
our programs does, and 2 if the device is unusable. A missed speed target is only reported."""


@dataclass(frozen=True)
class Options:
    parts: list[str]
    workloads: list[str]
    device: str
    python: str
    no_compile: bool
    tf32: bool
    default_batches: bool
    keep_cache: bool
    rounds: int
    seconds: float
    time_limit: float
    out: Path | None

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def batch_size(self, workload: str) -> int:
        filling = self.on_gpu and not self.default_batches
        return (batch_sizes.GPU_FILLING if filling else batch_sizes.DEFAULT)[workload]


def parse_options() -> Options:
    parts, workloads = list(PART_SECONDS), list(batch_sizes.DEFAULT)
    parser = argparse.ArgumentParser(prog="run", description=_DESCRIPTION)
    add = parser.add_argument
    add("--only", dest="parts", nargs="+", choices=parts, metavar="PART", help=", ".join(parts))
    add("--workloads", nargs="+", choices=workloads, metavar="NAME", help=", ".join(workloads))
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu tries the bundle itself out")
    add("--python", default=sys.executable, metavar="PATH", help="the interpreter with PyTorch")
    add("--no-compile", action="store_true", help="leave torch.compile out")
    add("--tf32", action="store_true", help="time both sides with TF32; the checks stay in float32")
    add("--default-batches", action="store_true", help="time at the CPU benchmark's batch sizes")
    add("--keep-cache", action="store_true", help="use the user's kernel cache, not a fresh one")
    add("--rounds", type=int, default=3, metavar="N")
    add("--seconds", type=float, default=0.5, metavar="S", help="for each engine in each round")
    add(
        "--time-limit",
        type=float,
        default=sum(PART_SECONDS.values()),
        metavar="S",
        help="shared out among the parts that run; by default %(default)s",
    )
    add("--out", type=Path, metavar="DIR", help="write log.txt and results.json there")
    args = parser.parse_args()
    if args.tf32 and args.device != "cuda":
        parser.error("--tf32 needs --device cuda")
    if min(args.rounds, args.seconds, args.time_limit) <= 0:
        parser.error("--rounds, --seconds and --time-limit must be positive")
    if not shutil.which(args.python):
        parser.error(f"--python: {args.python} is not a program")
    args.parts = [part for part in parts if part in (args.parts or parts)]
    args.workloads = [name for name in workloads if name in (args.workloads or workloads)]
    return Options(**vars(args))
