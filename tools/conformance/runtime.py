"""Holds exported models to ONNX's checker and to ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]

# The types in which a graph, and so its export, holds the values of ONNX's storage types.
HELD_AS: dict[int, type[np.generic]] = {
    onnx.TensorProto.INT2: np.int8,
    onnx.TensorProto.INT4: np.int8,
    onnx.TensorProto.UINT2: np.uint8,
    onnx.TensorProto.UINT4: np.uint8,
    onnx.TensorProto.FLOAT4E2M1: np.float32,
    onnx.TensorProto.FLOAT8E4M3FN: np.float32,
    onnx.TensorProto.FLOAT8E4M3FNUZ: np.float32,
    onnx.TensorProto.FLOAT8E5M2: np.float32,
    onnx.TensorProto.FLOAT8E5M2FNUZ: np.float32,
    onnx.TensorProto.FLOAT8E8M0: np.float32,
}


class NoKernelError(Exception):
    """The model is valid, but ONNX Runtime lacks one of its ops in that type."""


def run_in_runtime(path: Path, feeds: Mapping[str, Array]) -> dict[str, Array]:
    """Feeds that the model does not take are left out."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(path, options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented as error:
        raise NoKernelError(str(error)) from None
    values = session.run(None, {port.name: feeds[port.name] for port in session.get_inputs()})
    return {port.name: value for port, value in zip(session.get_outputs(), values, strict=True)}


def _held(tensor: onnx.TensorProto) -> Array:
    array: Array = onnx.numpy_helper.to_array(tensor)
    return array.astype(HELD_AS.get(tensor.data_type, array.dtype))


def _read(case: Path, kind: str, names: list[str]) -> dict[str, Array]:
    files = [case / f"test_data_set_0/{kind}_{i}.pb" for i in range(len(names))]
    arrays = [_held(onnx.load_tensor(file)) for file in files]
    return dict(zip(names, arrays, strict=True))


def _assert_close(actual: Array, expected: Array, *, scaled: bool) -> None:
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, strict=True)
        return
    relative, absolute = 1e-3, 1e-7
    if scaled:
        relative = 2**-6 if expected.dtype == np.float16 else 1e-5
        absolute = relative * abs(expected[np.isfinite(expected)]).max(initial=0.1)
    np.testing.assert_allclose(actual, expected, relative, absolute, strict=True)


def check_export(exported: Path, case: Path, *, scaled: bool = False) -> str:
    """What is wrong with our export of a case's model, or an empty text.

    The tolerance is ONNX's own or, if `scaled`, a tighter one that is a share of the largest value.
    """
    graph = onnx.load(case / "model.onnx").graph
    stored = {tensor.name for tensor in graph.initializer}
    feeds = _read(case, "input", [port.name for port in graph.input if port.name not in stored])
    expected = _read(case, "output", [port.name for port in graph.output])
    try:
        onnx.checker.check_model(exported, full_check=True)
        if any(array.dtype.name == "bfloat16" for array in [*feeds.values(), *expected.values()]):
            raise NoKernelError("its Python interface has no bfloat16")
        for name, value in run_in_runtime(exported, feeds).items():
            _assert_close(value, expected[name], scaled=scaled)
    except NoKernelError:
        raise
    except Exception as error:  # The two libraries' errors share no other base.
        return str(error)
    return ""
