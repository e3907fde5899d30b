// Writes the source of an elementwise kernel.

#ifndef COTANGENT_KERNELS_CUDA_MAP_H_
#define COTANGENT_KERNELS_CUDA_MAP_H_

#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/storage/layout.h"
#include "cotangent/kernels/cuda/runtime/launch.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent::cuda {

// Expressions are device code, over the functions of device/scalar.cuh and the names that this
// hands out. The launch's operands are those read and then those written, and all have one shape.
// An element is read from every operand before it is written to any.
class MapProgram {
 public:
  // Both return the name of an element of that type, as it is stored.
  std::string Read(DataType dtype, Layout layout);
  std::string Let(DataType dtype, std::string_view expression);
  // Computes a scalar program from the elements of those names, and returns its outputs' names.
  // Each instruction rounds to its own type.
  std::vector<std::string> Run(const ScalarProgram& program, std::vector<std::string> inputs);

  void Write(DataType dtype, Layout layout, std::string_view element);
  // Sets the stream's fault word where this is false.
  void Require(std::string_view condition);

  Launch Build(const GridPlanner& grids) const;

 private:
  struct Operand {
    DataType dtype;
    Layout layout;
  };

  std::string Source(int rank) const;

  std::vector<Operand> reads_;
  std::vector<Operand> writes_;
  std::string statements_;
  int values_ = 0;
};

// A strided copy, which converts as `NDArray::Cast` does.
Launch MakeCopy(const GridPlanner& grids, DataType from_type, const Layout& from, DataType to_type,
                const Layout& to);

// The unsigned type of the same width, so that one kernel moves the elements of several types.
DataType BitsOf(DataType dtype);

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_MAP_H_
