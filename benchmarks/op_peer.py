"""PyTorch's side of the ops suite.

The request `WORKLOAD` times eager PyTorch, and `WORKLOAD PATH` exports the same work for us. A
gradient is that of a weighted sum of the result, with respect to the first input.
"""

import functools
import sys
from pathlib import Path

import torch
from engines import Record
from serving import argument_parser, measure, reply_channel
from torch import Tensor
from torch_export import Function, export
from torch_ops import CASES


def workloads() -> list[str]:
    return [
        f"{name}:{part}"
        for name, case in CASES.items()
        for part in (["value", "gradient"] if case.differentiable else ["value"])
    ]


@functools.lru_cache(maxsize=1)
def build(workload: str) -> tuple[Function, list[Tensor]]:
    name, _, part = workload.partition(":")
    function = CASES[name].function
    torch.manual_seed(0)
    inputs = CASES[name].make_inputs()
    if part == "value":
        return Function(function), inputs
    weights = torch.randn_like(function(*inputs))
    return Function(lambda *x: (function(*x[:-1]) * x[-1]).sum()), [*inputs, weights]


def time_workload(workload: str, seconds: float) -> Record:
    module, inputs = build(workload)
    if workload.endswith(":value"):
        return measure(lambda: module.function(*inputs), seconds)
    x = inputs[0].detach().requires_grad_()
    return measure(lambda: torch.autograd.grad(module.function(x, *inputs[1:]), x), seconds)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    torch.set_num_threads(args.threads)
    reply = reply_channel()
    reply({"workloads": workloads()})
    for line in sys.stdin:
        workload, _, path = line.rstrip("\n").partition(" ")
        if path:
            export(*build(workload), Path(path))
            reply({})
        else:
            reply(time_workload(workload, args.seconds))


if __name__ == "__main__":
    main()
