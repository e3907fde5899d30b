// `NDArray`, and the capsules of Python's DLPack protocol.

#include <dlpack/dlpack.h>

#include "bindings.h"
#include "cotangent/core/dlpack.h"
#include "cotangent/core/message.h"

namespace cotangent::python {
namespace {

constexpr const char* kFresh = "dltensor_versioned";
constexpr const char* kUsed = "used_dltensor_versioned";
// The capsules from before DLPack 1, which JAX still gives.
constexpr const char* kFreshUnversioned = "dltensor";
constexpr const char* kUsedUnversioned = "used_dltensor";

DLManagedTensorVersioned* TensorIn(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, kFresh)) return nullptr;
  return static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule, kFresh));
}

// A consumer renames the capsule to say that it has taken the tensor over.
nb::object ToCapsule(const NDArray& array) {
  const auto drop_if_unused = [](PyObject* capsule) {
    if (DLManagedTensorVersioned* tensor = TensorIn(capsule)) tensor->deleter(tensor);
  };
  return nb::steal(PyCapsule_New(ToDlpack(array), kFresh, drop_if_unused));
}

// It owns the older tensor.
DLManagedTensorVersioned* Versioned(DLManagedTensor* older) {
  const auto deleter = [](DLManagedTensorVersioned* self) {
    auto* inner = static_cast<DLManagedTensor*>(self->manager_ctx);
    if (inner->deleter) inner->deleter(inner);
    delete self;
  };
  return new DLManagedTensorVersioned{.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                      .manager_ctx = older,
                                      .deleter = deleter,
                                      .flags = 0,
                                      .dl_tensor = older->dl_tensor};
}

NDArray FromCapsule(const nb::capsule& capsule, bool read_only) {
  if (PyCapsule_IsValid(capsule.ptr(), kFreshUnversioned)) {
    DLManagedTensorVersioned* tensor = Versioned(
        static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kFreshUnversioned)));
    PyCapsule_SetName(capsule.ptr(), kUsedUnversioned);
    return FromDlpack(tensor, {.read_only = read_only});
  }
  DLManagedTensorVersioned* tensor = TensorIn(capsule.ptr());
  if (!tensor) throw nb::type_error("this is not an unused capsule of DLPack.");
  PyCapsule_SetName(capsule.ptr(), kUsed);
  return FromDlpack(tensor, {.read_only = read_only});
}

}  // namespace

void BindArrays(nb::module_& module) {
  nb::class_<NDArray>(module, "Array")
      .def_static("from_capsule", FromCapsule)
      .def_prop_ro("dtype", [](const NDArray& x) { return NameOf(x.dtype()); })
      .def_prop_ro("shape", &NDArray::shape)
      .def_prop_ro("address",
                   [](const NDArray& x) { return reinterpret_cast<uintptr_t>(x.raw_data()); })
      .def_prop_ro("device",
                   [](const NDArray& x) {
                     const bool on_gpu = x.device() == Device::kCuda;
                     return std::pair<int, int>(on_gpu ? kDLCUDA : kDLCPU,
                                                on_gpu ? GetCudaSettings().device : 0);
                   })
      .def("capsule", ToCapsule)
      .def("cast",
           [](const NDArray& x, std::string_view dtype) { return x.Cast(ParseDataType(dtype)); })
      .def("copy", [](const NDArray& x) { return x.Dup(); })
      .def("on_host", [](const NDArray& x) { return x.To(Device::kCpu); })
      .def("__str__", [](const NDArray& x) { return Text(x); });
}

}  // namespace cotangent::python
