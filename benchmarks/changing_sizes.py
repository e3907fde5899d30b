"""The changing-sizes suite: models whose every run has a size that no run before it had.

This fetches the models, and is ONNX Runtime's side. program/changing_sizes.cc is ours, and feeds
the same inputs. Each prints the median time of its runs and the process's peak memory.
"""

import argparse
import resource
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from serving import argument_parser, reply_channel

Arrays = dict[str, NDArray[Any]]
Run = Callable[[Arrays], Arrays]

_TOKENS = 40
_SENTENCES = range(30, 100)


def _decode(run: Run, cache: Arrays) -> None:
    for _ in range(_TOKENS):
        cached = next(iter(cache.values())).shape[2]
        token = {
            "input_ids": np.array([[cached + 1]]),
            "attention_mask": np.ones((1, cached + 1), np.int64),
            "position_ids": np.array([[cached]]),
        }
        results = run(cache | token)
        cache = {name: results[name.replace("past_key_values", "present")] for name in cache}


def _speak(run: Run) -> None:
    for length in _SENTENCES:
        phonemes = np.arange(length)[None] * 7 % 100 + 3
        # Without noise, both engines make sound of the same length.
        scales = np.array([0, 1, 0], np.float32)
        run({"input": phonemes, "input_lengths": np.array([length]), "scales": scales})


def time_onnxruntime(args: argparse.Namespace) -> dict[str, float]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(args.path, options)
    names = [port.name for port in session.get_outputs()]
    times = []

    def run(feeds: Arrays) -> Arrays:
        start = time.perf_counter()
        results = session.run(None, feeds)
        times.append(time.perf_counter() - start)
        return dict(zip(names, results, strict=True))

    if args.cached is None:
        _speak(run)
    else:
        ports = [port for port in session.get_inputs() if port.name.startswith("past_key_values")]
        shape = 1, ports[0].shape[1], args.cached, ports[0].shape[3]
        _decode(run, {port.name: np.full(shape, 0.01, np.float32) for port in ports})
    return {
        "median_us": round(statistics.median(times) * 1e6),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def fetch(path: Path) -> None:
    """The name of `path` says which model. It appears only when it is whole."""
    partial = path.with_suffix(".partial")
    if path.stem == "piper":
        from huggingface_hub import hf_hub_download

        voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), partial)
    else:
        import torch_decoder

        torch_decoder.export("HuggingFaceTB/SmolLM2-135M-Instruct", partial)
    partial.replace(path)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("action", choices=["fetch", "onnxruntime"])
    parser.add_argument("path", type=Path, help="the ONNX file")
    parser.add_argument("--cached", type=int, help="for a language model, the tokens to start with")
    args = parser.parse_args()
    if args.action == "fetch":
        fetch(args.path)
    else:
        reply_channel()(time_onnxruntime(args))


if __name__ == "__main__":
    main()
