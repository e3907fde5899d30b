"""Loads the compiled module apart from the other libraries of the process.

It brings its own libstdc++, OpenMP, protobuf and Abseil, and so do PyTorch and others.
"""

import ctypes
import os
import sys
from pathlib import Path

# This one reads `environ`, which deep binding would look up in the wrong place.
ctypes.CDLL(str(Path(__file__).with_name("lib") / "libcotangent-omp.so"))
_flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_LOCAL | os.RTLD_DEEPBIND)
try:
    from cotangent import _core as core
finally:
    sys.setdlopenflags(_flags)

Error = core.Error
Error.__module__ = "cotangent"
Error.__doc__ = "What the library raises. The message names the cause."

__all__ = ["Error", "core"]
