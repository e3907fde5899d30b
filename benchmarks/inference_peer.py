"""ONNX Runtime's side of the inference benchmark, and the models that both sides run."""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import onnxruntime


def prepare(folder: Path) -> None:
    """Leaves NAME.onnx and NAME.npz there, for each model."""
    import timm
    import torch
    from huggingface_hub import hf_hub_download

    image = torch.randn(1, 3, 224, 224)
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    torch.onnx.export(resnet, (image,), folder / "resnet18.onnx", input_names=["x"], verbose=False)
    np.savez(folder / "resnet18.npz", x=image.numpy())

    (folder / "minilm.onnx").write_bytes(
        Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes()
    )
    tokens = np.random.default_rng(0).integers(1000, 20000, (1, 128))
    ones, zeros = np.ones_like(tokens), np.zeros_like(tokens)
    np.savez(folder / "minilm.npz", input_ids=tokens, attention_mask=ones, token_type_ids=zeros)


def measure(model: Path, threads: int, seconds: float) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    feeds = dict(np.load(model.with_suffix(".npz")))
    for _ in range(4):
        session.run(None, feeds)
    times: list[float] = []
    while len(times) < 5 or sum(times) < seconds:
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["prepare", "time"])
    parser.add_argument("path", type=Path, help="a folder to prepare, or a model to time")
    parser.add_argument("--seconds", type=float, default=2.0)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    if args.action == "prepare":
        prepare(args.path)
    else:
        print(json.dumps({"median_us": 1e6 * measure(args.path, args.threads, args.seconds)}))


if __name__ == "__main__":
    main()
