// Arrays whose elements are values of scalar code. Internal.

#ifndef COTANGENT_COMPILER_UNROLLING_ARRAY_CODE_H_
#define COTANGENT_COMPILER_UNROLLING_ARRAY_CODE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cotangent/compiler/target.h"
#include "cotangent/kernels/scalar_code/builder.h"

namespace cotangent {

using Scalar = ScalarCode::Value;
using Scalars = std::vector<Scalar>;

// A strided view of scalars, of a constant or of a buffer, so that moving elements costs nothing.
struct ScalarArray {
  static constexpr int kNoBuffer = -1;

  // The elements are in C order.
  static ScalarArray Of(DataType dtype, Shape shape, Scalars elements);
  static ScalarArray Of(const NDArray& constant);

  const Shape& shape() const { return layout.shape; }
  int rank() const { return layout.rank(); }
  // `view` was derived from `layout`.
  ScalarArray View(Layout view) const;
  ScalarArray BroadcastTo(const Shape& shape) const { return View(layout.BroadcastTo(shape)); }

  DataType dtype;
  Layout layout;
  std::shared_ptr<const Scalars> scalars;
  std::shared_ptr<const NDArray> constant;
  int buffer = kNoBuffer;
};

using ScalarArrays = std::vector<ScalarArray>;

// A builder of scalar code whose buffers are tensors of a plan.
class ArrayCode : public ScalarCodeBuilder {
 public:
  explicit ArrayCode(PlanBuilder& plan) : plan_(plan) {}

  // For a batch, `row` is the part of a tensor that the first row has, and the next row's part lies
  // `row_stride` elements on.
  ScalarArray Input(const Tensor& row, int64_t row_stride = 0);
  ScalarArray Output(const Tensor& row, int64_t row_stride = 0);
  // New memory in C order, for the current block to write.
  ScalarArray Temporary(DataType dtype, const Shape& shape);
  // The tensor that the array is all of, if that is such a temporary.
  std::optional<Tensor> WholeTemporary(const ScalarArray& array) const;
  // The array as a view of a buffer, which can be indexed at run time.
  ScalarArray InMemory(const ScalarArray& array);

  Scalar Read(const ScalarArray& array, int64_t offset);
  // The elements in C order. With an index, the array is in memory, and lies `index * stride`
  // elements further on.
  Scalars ReadAll(const ScalarArray& array, Scalar index = kNone, int64_t stride = 0);
  void WriteAll(const ScalarArray& array, const Scalars& elements, Scalar index = kNone,
                int64_t stride = 0);

  // The step reads only those tensors that the code needs.
  ScalarCodeStep FinishStep(int64_t rows) &&;

 private:
  enum class Role : uint8_t { kInput, kOutput, kTemporary };
  struct Buffer {
    Tensor tensor;
    Role role;
  };

  ScalarArray Add(const Tensor& tensor, int64_t row_stride, Role role);

  PlanBuilder& plan_;
  std::vector<Buffer> buffers_;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_UNROLLING_ARRAY_CODE_H_
