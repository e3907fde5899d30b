// The discrete Fourier transform.

#include "cotangent/kernels/cpu/fft.h"

#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

NDArray TransformRows(const NodeView& op, Arrays inputs) {
  using Complex = cpu::FourierTransform::Complex;
  if (inputs[0].size() == 0) return inputs[0];
  const NDArray result = inputs[0].Cast(DataType::kFloat64).Dup();
  const std::span values(static_cast<Complex*>(result.raw_data()), result.size() / 2);
  const int64_t length = result.dim(-2);
  const cpu::FourierTransform transform(length);
  for (int64_t start = 0; start < std::ssize(values); start += length) {
    const std::span row = values.subspan(start, length);
    op.Get<bool>("inverse") ? transform.Inverse(row) : transform.Forward(row);
  }
  return result.Cast(op.output().dtype());
}

const KernelFamily kKernels({{"dft", TransformRows}});

}  // namespace
}  // namespace cotangent
