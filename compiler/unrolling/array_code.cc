#include "cotangent/compiler/unrolling/array_code.h"

#include <cstddef>
#include <utility>

namespace cotangent {

ScalarArray ScalarArray::Of(DataType dtype, Shape shape, Scalars elements) {
  return {dtype, Layout::Dense(std::move(shape)),
          std::make_shared<const Scalars>(std::move(elements))};
}

ScalarArray ScalarArray::Of(const NDArray& constant) {
  return {.dtype = constant.dtype(),
          .layout = {constant.shape(), constant.strides()},
          .constant = std::make_shared<const NDArray>(constant)};
}

ScalarArray ScalarArray::View(Layout view) const {
  return {dtype, std::move(view), scalars, constant, buffer};
}

ScalarArray ArrayCode::Add(const Tensor& tensor, int64_t row_stride, Role role) {
  buffers_.push_back({tensor, role});
  return {.dtype = tensor.dtype,
          .layout = tensor.layout,
          .buffer = AddBuffer(row_stride, role != Role::kInput)};
}

ScalarArray ArrayCode::Input(const Tensor& row, int64_t row_stride) {
  return Add(row, row_stride, Role::kInput);
}

ScalarArray ArrayCode::Output(const Tensor& row, int64_t row_stride) {
  return Add(row, row_stride, Role::kOutput);
}

ScalarArray ArrayCode::Temporary(DataType dtype, const Shape& shape) {
  return Add(plan_.New(dtype, shape), 0, Role::kTemporary);
}

std::optional<Tensor> ArrayCode::WholeTemporary(const ScalarArray& array) const {
  if (array.buffer == ScalarArray::kNoBuffer) return std::nullopt;
  const auto& [tensor, role] = buffers_[array.buffer];
  if (role != Role::kTemporary || array.layout != tensor.layout) return std::nullopt;
  return tensor;
}

ScalarArray ArrayCode::InMemory(const ScalarArray& array) {
  if (array.buffer != ScalarArray::kNoBuffer) return array;
  if (array.constant && array.constant->IsContiguous())
    return Input(plan_.Constant(*array.constant)).View(array.layout);
  // What a broadcast repeats is stored once.
  Layout distinct = array.layout;
  for (int axis = 0; axis < distinct.rank(); ++axis) {
    if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  if (array.constant) {
    auto* const data = static_cast<std::byte*>(array.constant->raw_data());
    const NDArray view = NDArray::WrapStrided(data + distinct.offset * SizeOf(array.dtype),
                                              distinct.shape, distinct.strides, array.dtype);
    return Input(plan_.Constant(view.Dup())).BroadcastTo(array.shape());
  }
  const ScalarArray copy = Temporary(array.dtype, distinct.shape);
  WriteAll(copy, ReadAll(array.View(distinct)));
  return copy.BroadcastTo(array.shape());
}

Scalar ArrayCode::Read(const ScalarArray& array, int64_t offset) {
  if (array.scalars) return (*array.scalars)[offset];
  if (!array.constant) return Load({array.buffer, offset}, array.dtype);
  const auto* const data = static_cast<const std::byte*>(array.constant->raw_data());
  return Constant(LoadScalar(data + offset * SizeOf(array.dtype), array.dtype), array.dtype);
}

Scalars ArrayCode::ReadAll(const ScalarArray& array, Scalar index, int64_t stride) {
  Scalars elements(array.layout.size());
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const int64_t offset = OffsetAt(array.layout, i, array.rank());
    elements[i] = index == kNone || stride == 0
                      ? Read(array, offset)
                      : Load({array.buffer, offset, index, stride}, array.dtype);
  }
  return elements;
}

void ArrayCode::WriteAll(const ScalarArray& array, const Scalars& elements, Scalar index,
                         int64_t stride) {
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    Store({array.buffer, OffsetAt(array.layout, i, array.rank()), index, stride}, elements[i]);
}

ScalarCodeStep ArrayCode::FinishStep(int64_t rows) && {
  ScalarCodeStep step = {std::move(*this).Finish(rows)};
  const auto is_access = [](const ScalarCode::Instruction& instruction) {
    return instruction.kind == ScalarCode::Kind::kLoad ||
           instruction.kind == ScalarCode::Kind::kStore;
  };
  std::vector<bool> is_used(buffers_.size());
  for (const ScalarCode::Instruction& instruction : step.code.instructions) {
    if (is_access(instruction)) is_used[instruction.buffer] = true;
  }
  const std::vector<ScalarCode::Buffer> all = std::exchange(step.code.buffers, {});
  std::vector<int> numbers(all.size());
  for (Tensors* side : {&step.reads, &step.writes}) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (!is_used[i] || (buffers_[i].role == Role::kInput) != (side == &step.reads)) continue;
      numbers[i] = static_cast<int>(step.code.buffers.size());
      step.code.buffers.push_back(all[i]);
      side->push_back(buffers_[i].tensor);
    }
  }
  for (ScalarCode::Instruction& instruction : step.code.instructions) {
    if (is_access(instruction)) instruction.buffer = numbers[instruction.buffer];
  }
  return step;
}

}  // namespace cotangent
