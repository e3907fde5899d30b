"""The peers' side of the models suite. It exports a model, or times it for each line of input."""

import argparse
import sys
from pathlib import Path

import numpy as np
from serving import Work, argument_parser, measure, reply_channel

# Each framework is imported only where it is used, since importing one takes seconds.


def onnxruntime_inference(args: argparse.Namespace) -> Work:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(args.path, options)
    feeds = dict(np.load(args.path.with_suffix(".npz")))
    return lambda: session.run(None, feeds)


def openvino_inference(args: argparse.Namespace) -> Work:
    import openvino

    # It would otherwise round to bfloat16 where the processor has such products.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": args.threads}
    request = openvino.Core().compile_model(args.path, "CPU", settings).create_infer_request()
    feeds = dict(np.load(args.path.with_suffix(".npz")))
    return lambda: request.infer(feeds, share_inputs=True, share_outputs=True)


def torch_step(args: argparse.Namespace) -> Work:
    import torch_real_models

    return torch_real_models.make_step(args.workload.partition(":")[0])


def export_model(args: argparse.Namespace) -> None:
    import torch_export
    import torch_real_models

    name, _, part = args.workload.partition(":")
    torch_export.export(*torch_real_models.build(name, with_loss=part == "step"), args.path)


ENGINES = {
    "onnxruntime": onnxruntime_inference,
    "openvino": openvino_inference,
    "torch": torch_step,
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("action", choices=["export", *ENGINES])
    parser.add_argument("workload", metavar="MODEL:PART")
    parser.add_argument("path", type=Path, help="the ONNX file")
    args = parser.parse_args()
    if args.action == "export":
        export_model(args)
        return
    reply = reply_channel()
    work = ENGINES[args.action](args)
    work()
    reply({})
    for _ in sys.stdin:
        reply(measure(work, args.seconds))


if __name__ == "__main__":
    main()
