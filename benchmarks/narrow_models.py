"""Makes the files of the narrow suite from float32 ones, with ONNX Runtime's own tools."""

import argparse
import functools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization
from serving import argument_parser

Arrays = dict[str, NDArray[Any]]


class _OneBatch(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Arrays) -> None:
        self._batches = iter([feeds])

    def get_next(self) -> Arrays | None:
        return next(self._batches, None)


def _hub(_original: Path, feeds: Arrays, path: Path) -> Arrays:
    """The hub's own dynamic quantisation of MiniLM, which has other inputs than our export."""
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), path)
    ids = feeds["x0"]
    masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return {"input_ids": ids} | masks


def _dynamic(original: Path, feeds: Arrays, path: Path) -> Arrays:
    quantization.quantize_dynamic(original, path, op_types_to_quantize=["MatMul"], per_channel=True)
    return feeds


def _qdq(original: Path, feeds: Arrays, path: Path, *, keeps_floats: bool = False) -> Arrays:
    """Unsigned activations and signed weights are the pair that ONNX Runtime is fastest with."""
    # A transformer's masked scores have no finite range, so only its products are quantised.
    is_transformer = feeds["x0"].dtype == np.int64
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder, "prepared.onnx")
        quantization.quant_pre_process(original, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            path,
            _OneBatch(feeds),
            op_types_to_quantize=["MatMul", "Gemm"] if is_transformer else None,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"AddQDQPairToWeight": keeps_floats},
        )
    return feeds


def _float16(original: Path, feeds: Arrays, path: Path) -> Arrays:
    from onnxruntime.transformers import float16

    onnx.save(float16.convert_float_to_float16(onnx.load(original)), path)
    return {name: x.astype(np.float16) if x.dtype == np.float32 else x for name, x in feeds.items()}


FORMS: dict[str, Callable[[Path, Arrays, Path], Arrays]] = {
    "hub": _hub,
    "dynamic": _dynamic,
    "qdq": _qdq,
    # Float weights behind a pair of ops, as quantisation-aware training leaves them.
    "aware": functools.partial(_qdq, keeps_floats=True),
    "float16": _float16,
}


def make(args: argparse.Namespace) -> None:
    """The feeds lie beside each model, and are written last."""
    feeds = dict(np.load(args.original.with_suffix(".npz")))
    arrays: dict[str, Any] = FORMS[args.form](args.original, feeds, args.path)
    np.savez(args.path.with_suffix(".npz"), **arrays)


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("form", choices=FORMS)
    parser.add_argument("original", type=Path, help="the float32 ONNX file")
    parser.add_argument("path", type=Path, help="the file to write")
    make(parser.parse_args())
