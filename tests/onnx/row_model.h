// The rows of the op case table, as models to export.

#ifndef COTANGENT_TESTS_ONNX_ROW_MODEL_H_
#define COTANGENT_TESTS_ONNX_ROW_MODEL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {

struct RowModel {
  std::string name;
  // Its outputs are the row's, and then their gradients.
  Graph graph;
  Feeds feeds;
  // From the reference executor.
  std::vector<NDArray> expected;
  // Whether it draws random numbers, for which an exported model uses its runtime's generator.
  bool draws;
};

// In the plain form every input is a placeholder with fixed sizes, axes and pads too.
enum class RowForm : uint8_t { kPlain, kSymbolicSizes, kConstantSettings };

RowModel ModelOf(const OpCase& row, DataType dtype, RowForm form);
// float32, or else the row's last type.
DataType UsualTypeOf(const OpCase& row);

// The row in its first type, in float32 and in float64; and once with symbolic sizes. Refusals and
// large rows give none.
std::vector<RowModel> ModelsOf(const OpCase& row);

}  // namespace cotangent

#endif  // COTANGENT_TESTS_ONNX_ROW_MODEL_H_
