// Turns a kernel into a `Kernel`. These templates depend on the parameter types alone, so kernels
// with the same signature share their code.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_SHIM_ENTRY_CUH_
#define COTANGENT_TESTS_CUDA_STAND_INS_SHIM_ENTRY_CUH_

#include "interface.h"

namespace cotangent::stand_in {

template <typename T>
T* NextParameter(char* buffer, unsigned long& offset) {
  const unsigned long start = (offset + alignof(T) - 1) / alignof(T) * alignof(T);
  offset = start + sizeof(T);
  return reinterpret_cast<T*>(buffer + start);
}

template <typename... Parameters>
struct Signature {
  // A constructor, because only braces evaluate arguments from left to right.
  Signature(void (*function)(), Parameters*... arguments) {
    reinterpret_cast<void (*)(Parameters...)>(function)(*arguments...);
  }

  static void Invoke(void (*function)(), char* buffer) {
    unsigned long offset = 0;
    Signature{function, NextParameter<Parameters>(buffer, offset)...};
  }

  static unsigned long Mark(char* buffer) {
    static_assert((0 + ... + sizeof(Parameters)) <= 32764, "The parameters are too large.");
    unsigned long offset = 0;
    (__builtin_clear_padding(static_cast<Parameters*>(
         __builtin_memset(NextParameter<Parameters>(buffer, offset), 0xFF, sizeof(Parameters)))),
     ...);
    return offset;
  }
};

template <typename... Parameters>
void DescribeKernel(Kernel* kernel, void (*function)(Parameters...)) {
  *kernel = {&view, reinterpret_cast<void (*)()>(function), Signature<Parameters...>::Invoke,
             Signature<Parameters...>::Mark};
}

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_SHIM_ENTRY_CUH_
