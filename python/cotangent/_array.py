"""Arrays on their way between Python and the library."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cotangent._native import Error, core

Feeds = Mapping[str, "ArrayLike | Array"]

_VERSION = (1, 0)
_HOST = (1, 0)
_CUDA = 2
_LEGACY_DEFAULT_STREAM = 1


def _capsule_of(source: Any) -> object:
    """A GPU's producer orders its work before the stream that it is given, which we wait for."""
    on_gpu = hasattr(source, "__dlpack_device__") and source.__dlpack_device__()[0] == _CUDA
    order = {"stream": _LEGACY_DEFAULT_STREAM} if on_gpu else {}
    try:
        return source.__dlpack__(**order, max_version=_VERSION)
    except TypeError:  # The protocol's way to find a producer from before DLPack 1.
        return source.__dlpack__(**order)


def to_core(source: Any, *, read_only: bool = True) -> core.Array:
    """On the source's own memory where DLPack can describe that, and otherwise on a copy."""
    if isinstance(source, Array):
        return source._array
    try:
        return core.Array.from_capsule(_capsule_of(source), read_only)
    except (AttributeError, BufferError, TypeError):
        array = np.asarray(source)
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        raise Error(f"an array must hold real numbers or bools, not {array.dtype}.")
    copy = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    return core.Array.from_capsule(copy.__dlpack__(max_version=_VERSION), read_only)


def feeds_to_core(feeds: Feeds | None) -> dict[str, core.Array]:
    return {name: to_core(array) for name, array in (feeds or {}).items()}


def to_numpy(array: core.Array) -> NDArray[Any]:
    return Array(array).numpy()


class Array:
    """One of the library's arrays. It shares memory with what it is made from or turned into."""

    def __init__(self, source: Any) -> None:
        """From anything that speaks DLPack. Read-only memory, and a plain list, is copied."""
        self._array: core.Array = (
            source if isinstance(source, core.Array) else to_core(source, read_only=False)
        )

    @property
    def dtype(self) -> str:
        """NumPy's name for the type, or "bfloat16"."""
        return self._array.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._array.shape)

    @property
    def address(self) -> int:
        """Of the first element."""
        return self._array.address

    def astype(self, dtype: str) -> "Array":
        """This array if it has that type, and otherwise a converted copy."""
        return Array(self._array.cast(dtype))

    def numpy(self) -> NDArray[Any]:
        """A view that writes through. Of bfloat16 a float32 copy, and of a GPU's array a copy."""
        array = self._array.on_host()
        return np.from_dlpack(Array(array.cast("float32") if self.dtype == "bfloat16" else array))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False and (self.dtype == "bfloat16" or self._array.device != _HOST):
            raise ValueError("NumPy cannot see this array without a copy.")
        return np.array(self.numpy(), dtype=dtype, copy=copy)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The library's work on an array is over when Python sees it, so no stream has to wait."""
        array = self._array
        if dl_device is not None and tuple(dl_device) != array.device:
            if tuple(dl_device) != _HOST or copy is False:
                raise BufferError(f"the array cannot be given on the device {dl_device}.")
            array = array.on_host()
        elif copy:
            array = array.copy()
        if max_version is None or max_version < _VERSION:
            view: Any = np.from_dlpack(Array(array))
            return view.__dlpack__()
        return array.capsule()

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.device

    def __repr__(self) -> str:
        return f"cotangent.Array({self._array}, dtype={self.dtype})"
