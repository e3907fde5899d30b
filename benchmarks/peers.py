"""Times one training step of each workload on a peer, and prints one JSON object for each."""

import argparse
import json
import math
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable

from engines import Record
from serving import argument_parser, reply_channel


def make_step(args: argparse.Namespace, name: str) -> Callable[[], float]:
    # Imported late, so that each framework starts with its threads already limited.
    if args.engine == "jax":
        import jax_models

        return jax_models.make_step(name)
    if args.kernel:
        import torch_kernels

        return torch_kernels.make_call(name)
    import torch_backends
    import torch_models

    if args.device == "cuda":
        torch_backends.configure_cuda(tf32=args.tf32)
    return torch_models.make_step(
        name,
        compiled=args.engine == "torch-compile",
        device=args.device,
        batch_size=args.batch,
        channels_last=args.layout == "channels-last",
        bfloat16=args.bfloat16,
    )


def timed(step: Callable[[], float]) -> float:
    start = time.perf_counter()
    loss = step()
    seconds = time.perf_counter() - start
    if not math.isfinite(loss):
        raise SystemExit("the loss is not finite")
    return seconds


def measure(engine: str, name: str, step: Callable[[], float], seconds: float) -> Record:
    first, *_ = [timed(step) for _ in range(4)]
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        times.append(timed(step))
    return {
        "workload": name,
        "engine": engine,
        "median_us": round(statistics.median(times) * 1e6, 1),
        "first_step_s": round(first, 3),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def serve(args: argparse.Namespace, name: str) -> None:
    """Prints one line once it has compiled, and then a measurement for each line of input.

    Others may use the GPU until the first line. cuDNN tunes itself in the first measurement.
    """
    reply = reply_channel()
    step = make_step(args, name)
    peer = args.engine
    if args.engine != "jax":
        import torch_backends

        peer = torch_backends.describe(args.device)
        if args.engine == "torch-compile":
            with torch_backends.untuned():
                timed(step)
    reply({"peer": peer})
    for _ in sys.stdin:
        reply(measure(args.engine, name, step, args.seconds))


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__)
    parser.add_argument("engine", choices=["torch", "torch-compile", "jax"])
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--serve", action="store_true", help="time once for each line of input")
    group = parser.add_argument_group("for PyTorch only")
    group.add_argument("--dump", metavar="DIR", help="save the CPU's gradients, and time nothing")
    group.add_argument("--kernel", action="store_true", help="time single kernels, and no models")
    group.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    group.add_argument("--batch", type=int, metavar="N")
    group.add_argument("--layout", choices=["channels-last", "contiguous"], default="channels-last")
    group.add_argument("--tf32", action="store_true", help="let cuBLAS and cuDNN round to TF32")
    group.add_argument("--bfloat16", action="store_true", help="train under autocast")
    args = parser.parse_args()
    if args.engine == "jax" and (args.device != "cpu" or args.batch or args.kernel):
        parser.error("--device, --batch and --kernel are for PyTorch only")
    if args.serve and len(args.workloads) > 1:
        parser.error("--serve takes one workload")
    return args


def main() -> None:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    os.environ["OMP_NUM_THREADS"] = str(args.threads)

    for name in args.workloads:
        if args.dump:
            import torch_models

            torch_models.dump(name, f"{args.dump}/{name}.npz")
        elif args.serve:
            serve(args, name)
        else:
            result = measure(args.engine, name, make_step(args, name), args.seconds)
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
