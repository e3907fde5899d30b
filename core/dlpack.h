// Sharing arrays with NumPy, PyTorch and others through DLPack 1, without a copy. Callers take the
// definition of the struct from their own dlpack.h.

#ifndef COTANGENT_CORE_DLPACK_H_
#define COTANGENT_CORE_DLPACK_H_

#include "cotangent/core/ndarray.h"

struct DLManagedTensorVersioned;

namespace cotangent {

// A tensor on the array's own memory, of any layout and on either device. The memory lasts until
// the receiver calls the tensor's deleter, which on the GPU first waits for all queued work. Throws
// for strings.
DLManagedTensorVersioned* ToDlpack(const NDArray& array);

struct FromDlpackOptions {
  // A promise not to write to the array. Without it, a tensor that is marked read-only is copied.
  bool read_only = false;
};

// An array on the tensor's memory; or a copy, if the elements are not aligned to their size. It
// takes the tensor over even if it throws, and calls its deleter once no view is left. For a GPU
// tensor it waits for the legacy default stream, so other work on it must be ordered before that.
NDArray FromDlpack(DLManagedTensorVersioned* tensor, FromDlpackOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_CORE_DLPACK_H_
