"""What can be timed, and the commands that time it on each engine."""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from engines import OURS, our_command, peers_command, run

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


@dataclass(frozen=True)
class Suite:
    names: list[str]
    peers: list[str]
    # From the options, an engine and one of the names.
    command: Callable[[argparse.Namespace, str, str], list[str]]
    trains: bool = False
    # Engines of our own, which are timed beside ours even without --peers.
    baselines: tuple[str, ...] = ()


def _peer(args: argparse.Namespace, *words: str, script: str = "peers.py") -> list[str]:
    return peers_command(args.peer_python, *words, f"--threads={args.threads}", script=script)


def _step(args: argparse.Namespace, engine: str, name: str) -> list[str]:
    words = name, f"--seconds={args.seconds}", "--serve"
    return our_command(args, "time", *words) if engine == OURS else _peer(args, engine, *words)


def _kernel(args: argparse.Namespace, engine: str, name: str) -> list[str]:
    words = name, f"--seconds={args.seconds}"
    if engine == OURS:
        return our_command(args, "kernel", *words)
    return _peer(args, engine, "--kernel", *words)


def _inference(args: argparse.Namespace, engine: str, name: str) -> list[str]:
    folder = Path(os.environ["COTANGENT_CACHE"], "models", "inference")
    model, feeds = folder / f"{name}.onnx", folder / f"{name}.npz"
    script = "inference_peer.py"
    if not feeds.exists():
        folder.mkdir(parents=True, exist_ok=True)
        run(_peer(args, "prepare", str(folder), script=script))
    if engine != OURS:
        return _peer(args, "time", str(model), f"--seconds={args.seconds}", script=script)
    how = "--profile" if args.profile else "--json"
    return [args.command, "bench", str(model), "-i", str(feeds), how, f"--threads={args.threads}"]


def _graph(args: argparse.Namespace, _engine: str, name: str) -> list[str]:
    return our_command(args, "graph", name)


def _serving(args: argparse.Namespace, _engine: str, name: str) -> list[str]:
    return our_command(args, "share", name, f"--seconds={args.seconds}")


def _ranks(args: argparse.Namespace, engine: str, name: str) -> list[str]:
    """A rank of one thread on each core, or one rank alone."""
    ranks = args.threads if engine == OURS else 1
    launch = [args.mpirun, "--allow-run-as-root", "--map-by", ":hwtcpus", "--bind-to", "hwthread"]
    launch += ["--mca", "pml", "ob1", "--mca", "btl", "self,sm"]
    words = "ranks", name, f"--seconds={args.seconds}", "--threads=1"
    return [*launch, "-n", str(ranks), args.binary, *words]


SUITES = {
    "steps": Suite(list(GFLOP), ["torch", "torch-compile", "jax"], _step, trains=True),
    "others": Suite(
        ["odd_mlp", "mobilenet", "wavenet", "unet", "bigru"], ["torch"], _step, trains=True
    ),
    "kernels": Suite(["softmax", "max", "exp", "variance", "tanh"], ["torch"], _kernel),
    "inference": Suite(["resnet18", "minilm"], ["onnxruntime"], _inference),
    "serving": Suite(["1", "2"], [], _serving),
    "ranks": Suite(["resnet20", "transformer", "mlp"], [], _ranks, baselines=("one rank",)),
    "graphs": Suite(["10000", "100000"], [], _graph),
}
