"""What can be timed, and how each engine takes a turn at it."""

import argparse
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from engines import (
    OURS,
    Record,
    Servers,
    Turn,
    one_shot,
    our_command,
    peer_at_its_best,
    run,
    run_ours,
)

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
MODELS = ["minilm", "distilgpt2", "dinov2", "resnet18", "mobilenetv3", "whisper-encoder"]
# The model's file and, for a language model, the tokens in its cache at the start.
CHANGING_SIZES = {
    "smollm2:short": ("smollm2-cached.onnx", 16),
    "smollm2:long": ("smollm2-cached.onnx", 2000),
    "smollm2-stateful:short": ("smollm2-cached.onnx", 16),
    "smollm2-stateful:long": ("smollm2-cached.onnx", 2000),
    "piper": ("piper.onnx", None),
}
# Each model, with one of the forms of narrow_models.py.
NARROW_MODELS = [
    *("minilm:hub", "minilm:float16", "resnet18:qdq"),
    *("distilgpt2:dynamic", "dinov2:dynamic", "minilm:qdq", "mobilenetv3:qdq", "resnet18:float16"),
    *("resnet18:aware", "minilm:aware"),
]
# The engine that is ours without the narrow type.
FLOAT32 = "our float32"
# The usual size of each: the rows of a table, or the length or depth of the graph.
LOOPS = {"put": 10_000, "list": 10_000, "filters": 100, "loops": 100, "branches": 8}
SOLVERS = {
    "large": [
        *("gmm_2_5", "gmm_10_25", "gmm_64_50", "ba", "ba_columns"),
        *("ode_1000_100", "ode_100000_10", "llsq", "lse", "kmeans"),
    ],
    "loops": ["particle_fr", "particle_rr", "saddle_fr", "saddle_rr"],
    "minors": ["det_7"],
    "control": [
        *("cartpole_dense", "cartpole_blocks", "rollout_gradient", "rollout_hessian"),
        *("one_step", "arm_1", "arm_1000", "mlp", "floor"),
    ],
    "sparse": ["cartpole_sparse"],
    "prepared": ["one_step", "arm_1", "mlp", "floor"],
}
C_PROBLEMS = ["cartpole_sparse", "cartpole_blocks", "rollout_gradient", "one_step", "arm_1", "mlp"]


@dataclass(frozen=True)
class Context:
    args: argparse.Namespace
    scratch: Path
    suite_servers: Servers
    # These stop after each workload, and so give its memory back.
    workload_servers: Servers = field(default_factory=Servers)


@dataclass(frozen=True)
class Suite:
    # A name such as "sin:gradient" has a case and a part, and either chooses it.
    names: list[str] | Callable[[Context], list[str]]
    # For all workloads, or by part or case.
    peers: list[str] | dict[str, list[str]]
    # Prepares an engine for one of the names.
    turn: Callable[[Context, str, str], Turn]
    # Where our time goes, as a table.
    profile: Callable[[Context, str], str] | None = None
    trains: bool = False
    # Engines of our own, which are timed beside ours even without --peers.
    baselines: tuple[str, ...] = ()
    # Unless --threads is given.
    threads: int = 2
    # The peer against which the whole suite is summed up, if its parts have different ones.
    yardstick: str | None = None

    def peers_for(self, name: str) -> list[str]:
        if isinstance(self.peers, list):
            return self.peers
        case, _, part = name.partition(":")
        return self.peers[part if part in self.peers else case]


def _peer(args: argparse.Namespace, script: str, *words: str) -> list[str]:
    limits = f"--seconds={args.seconds}", f"--threads={args.threads}"
    return peer_at_its_best(args, script, *words, *limits)


def _step(context: Context, engine: str, name: str) -> Turn:
    args = context.args
    if engine == OURS:
        command = our_command(args, "time", name, f"--seconds={args.seconds}")
    else:
        command = _peer(args, "peers.py", engine, name)
    return context.workload_servers.turn([*command, "--serve"])


def _step_profile(context: Context, name: str, *flags: str) -> str:
    args = context.args
    return str(run_ours(args, "profile", name, f"--seconds={args.seconds}", *flags)["table"])


def _kernel(context: Context, engine: str, name: str) -> Turn:
    args = context.args
    if engine == OURS:
        return one_shot(our_command(args, "kernel", name, f"--seconds={args.seconds}"))
    return one_shot(_peer(args, "peers.py", engine, "--kernel", name))


def _bench(args: argparse.Namespace, model: Path, *flags: str) -> list[str]:
    """`cotangent bench`, with the feeds that lie beside the model."""
    feeds = str(model.with_suffix(".npz"))
    return [args.command, "bench", str(model), "-i", feeds, *flags, f"--threads={args.threads}"]


def _bench_turn(args: argparse.Namespace, command: list[str]) -> Turn:
    """The command counts runs and not seconds, so each turn takes its count from the last."""
    least_runs = 3
    runs = 0

    def measure(count: int) -> float:
        return float(json.loads(run([*command, "--json", f"--runs={count}"]))["median_us"])

    def turn() -> Record:
        nonlocal runs
        median = measure(runs or least_runs)
        wanted = max(least_runs, round(args.seconds * 1e6 / median))
        if not runs and wanted > 2 * least_runs:
            median = measure(wanted)
        runs = wanted
        return {"median_us": median}

    return turn


def _op_server(context: Context) -> list[str]:
    return _peer(context.args, "op_peer.py")


def _op_names(context: Context) -> list[str]:
    return list(context.suite_servers.start(_op_server(context))["workloads"])


def _op_command(context: Context, name: str) -> list[str]:
    model = context.scratch / "op.onnx"
    context.suite_servers.ask(_op_server(context), f"{name} {model}")
    if name.endswith(":gradient"):
        forward, model = model, model.with_suffix(".ctg")
        run([context.args.command, "convert", str(forward), str(model), "--loss=y", "--wrt=x0"])
    return _bench(context.args, model)


def _op(context: Context, engine: str, name: str) -> Turn:
    if engine == OURS:
        return _bench_turn(context.args, _op_command(context, name))
    return context.suite_servers.turn(_op_server(context), name)


def _exported_model(args: argparse.Namespace, name: str) -> Path:
    case, _, part = name.partition(":")
    stem = f"{case}-loss" if part == "step" else case
    model = Path(os.environ["COTANGENT_CACHE"], "models", "bench", f"{stem}.onnx")
    # The feeds are written last, so an export that was cut short is done again.
    if not model.with_suffix(".npz").exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        run(_peer(args, "model_peer.py", "export", name, str(model)))
    return model


def _model_command(context: Context, name: str) -> list[str]:
    flags = ["--loss=y"] if name.endswith(":step") else []
    return _bench(context.args, _exported_model(context.args, name), *flags)


def _model(context: Context, engine: str, name: str) -> Turn:
    args = context.args
    if engine == OURS:
        return _bench_turn(args, _model_command(context, name))
    model = str(_exported_model(args, name))
    return context.workload_servers.turn(_peer(args, "model_peer.py", engine, name, model))


def _narrow_file(args: argparse.Namespace, name: str) -> Path:
    original = _exported_model(args, name)
    form = name.partition(":")[2]
    model = original.with_stem(f"{original.stem}-{form}")
    if not model.with_suffix(".npz").exists():
        run(_peer(args, "narrow_models.py", form, str(original), str(model)))
    return model


def _narrow_model(context: Context, engine: str, name: str) -> Turn:
    args = context.args
    model = _narrow_file(args, name)
    if engine == OURS:
        return _bench_turn(args, _bench(args, model))
    return context.workload_servers.turn(_peer(args, "model_peer.py", engine, name, str(model)))


def _narrow_step(context: Context, engine: str, name: str) -> Turn:
    args = context.args
    if engine in {OURS, FLOAT32}:
        command = our_command(args, "time", name, f"--seconds={args.seconds}")
    else:
        command = _peer(args, "peers.py", engine, name)
    flags = [] if engine == FLOAT32 else ["--bfloat16"]
    return context.workload_servers.turn([*command, *flags, "--serve"])


def _fetched_model(args: argparse.Namespace, file: str) -> Path:
    model = Path(os.environ["COTANGENT_CACHE"], "models", "bench", file)
    if not model.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        run(_peer(args, "changing_sizes.py", "fetch", str(model)))
    return model


def _our_changing_sizes(args: argparse.Namespace, model: Path, *more: object) -> Turn:
    words = Path(args.binary).with_name("changing_sizes"), model, args.threads, *more
    return one_shot([str(word) for word in words if word is not None])


def _narrow_decoding(context: Context, engine: str, name: str) -> Turn:
    args = context.args
    file, cached = CHANGING_SIZES["smollm2:short"]
    model = _fetched_model(args, file)
    if engine == OURS:
        original, model = model, context.scratch / "narrowed.ctg"
        run([args.command, "convert", str(original), str(model), "--dtype", name.partition(":")[2]])
    return _our_changing_sizes(args, model, cached)


def _changing_sizes(context: Context, engine: str, name: str) -> Turn:
    """Each turn is a new process, to which every size is new."""
    args = context.args
    file, cached = CHANGING_SIZES[name]
    model = _fetched_model(args, file)
    if engine == OURS:
        return _our_changing_sizes(args, model, cached, "stateful" if "stateful" in name else None)
    flags = [] if cached is None else [f"--cached={cached}"]
    return one_shot(_peer(args, "changing_sizes.py", engine, str(model), *flags))


def _loop(context: Context, _engine: str, name: str) -> Turn:
    return one_shot([str(Path(context.args.binary).with_name("loop_scaling")), name])


def _graph(context: Context, _engine: str, name: str) -> Turn:
    return one_shot(our_command(context.args, "graph", name))


def _serving(context: Context, _engine: str, name: str) -> Turn:
    return one_shot(our_command(context.args, "share", name, f"--seconds={context.args.seconds}"))


def _ranks(context: Context, engine: str, name: str) -> Turn:
    """A rank of one thread on each core, or one rank alone."""
    args = context.args
    ranks = args.threads if engine == OURS else 1
    launch = [args.mpirun, "--allow-run-as-root", "--map-by", ":hwtcpus", "--bind-to", "hwthread"]
    launch += ["--mca", "pml", "ob1", "--mca", "btl", "self,sm"]
    words = "ranks", name, f"--seconds={args.seconds}", "--threads=1"
    return one_shot([*launch, "-n", str(ranks), args.binary, *words])


def _solver(context: Context, engine: str, name: str) -> Turn:
    """Our server starts first, and saves the inputs and the results that the peers check."""
    args = context.args
    problem = name.partition(":")[0]
    saved = str(context.scratch / f"{problem}.npz")
    if engine == OURS:
        action = "prepare" if name.endswith(":prepared") else "serve"
        command = [args.solvers, action, problem, str(args.seconds), saved]
    else:
        command = _peer(args, "solver_peer.py", engine, problem, saved)
    return context.workload_servers.turn(command)


def _generated_c(context: Context, engine: str, name: str) -> Turn:
    problem, _, flags = name.partition(":")
    if engine == "casadi-blocks":
        engine, problem = "casadi", "cartpole_blocks"
    saved = str(context.scratch / f"{problem}.npz")
    run([context.args.solvers, "export", problem, saved])
    command = _peer(context.args, "c_peer.py", engine, problem, flags, saved)
    return context.workload_servers.turn(command)


def _solver_profile(context: Context, name: str) -> str:
    args = context.args
    return run([args.solvers, "profile", name.partition(":")[0], str(args.seconds)])


SUITES = {
    "steps": Suite(
        list(GFLOP), ["torch", "torch-compile", "jax"], _step, _step_profile, trains=True
    ),
    "others": Suite(
        ["odd_mlp", "mobilenet", "wavenet", "unet", "bigru"],
        ["torch"],
        _step,
        _step_profile,
        trains=True,
    ),
    "ops": Suite(
        _op_names,
        ["torch"],
        _op,
        lambda context, name: run([*_op_command(context, name), "--profile"]),
    ),
    "models": Suite(
        [f"{model}:{part}" for part in ("inference", "step") for model in MODELS],
        {"inference": ["onnxruntime", "openvino"], "step": ["torch"]},
        _model,
        lambda context, name: run([*_model_command(context, name), "--profile"]),
    ),
    "changing-sizes": Suite(list(CHANGING_SIZES), ["onnxruntime"], _changing_sizes, threads=1),
    "narrow-models": Suite(
        NARROW_MODELS,
        ["onnxruntime"],
        _narrow_model,
        lambda context, name: run(
            _bench(context.args, _narrow_file(context.args, name), "--profile")
        ),
    ),
    "narrow-decoding": Suite(
        [f"smollm2:{dtype}" for dtype in ("bfloat16", "float16", "int8", "int4")],
        [],
        _narrow_decoding,
        baselines=(FLOAT32,),
        threads=1,
    ),
    "narrow-steps": Suite(
        ["transformer", "mlp", "resnet20", "lstm"],
        ["torch"],
        _narrow_step,
        lambda context, name: _step_profile(context, name, "--bfloat16"),
        baselines=(FLOAT32,),
    ),
    "loops": Suite(
        [f"{name}:{size * times}" for name, size in LOOPS.items() for times in (1, 10)],
        [],
        _loop,
        threads=1,
    ),
    "solvers": Suite(
        [f"{problem}:{part}" for part, problems in SOLVERS.items() for problem in problems],
        {
            "large": ["jax"],
            "loops": ["jax"],
            "minors": ["jax-lu"],
            "control": ["jax", "casadi"],
            "sparse": ["casadi"],
            "prepared": ["casadi"],
        },
        _solver,
        _solver_profile,
        yardstick="jax",
        threads=1,
    ),
    "c": Suite(
        [f"{problem}:{flags}" for flags in ("O2", "native") for problem in C_PROBLEMS],
        # CasADi's C is faster for the cart-pole in blocks by hand, which is then the time to beat.
        {name: ["casadi"] for name in C_PROBLEMS}
        | {"cartpole_sparse": ["casadi", "casadi-blocks"]},
        _generated_c,
        threads=1,
    ),
    "kernels": Suite(["softmax", "max", "exp", "variance", "tanh"], ["torch"], _kernel),
    "serving": Suite(["1", "2"], [], _serving),
    "ranks": Suite(["resnet20", "transformer", "mlp"], [], _ranks, baselines=("one rank",)),
    "graphs": Suite(["10000", "100000"], [], _graph),
}
