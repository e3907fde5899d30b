// A graph as plain C: one C99 file and its header, which need only libm, and use no heap and no
// mutable globals. docs/c-output.md is the manual.
//
//   SaveC(graph, "controller.c", {.outputs = {force, Gradient(cost, state)}, .sizes = {{"batch",
//   1}}});
//
// controller.h then declares, with one pointer for each input and each output:
//
//   int controller(const float* state, float* force, float* gradient, void* work);

#ifndef COTANGENT_CODEGEN_C_EXPORT_H_
#define COTANGENT_CODEGEN_C_EXPORT_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent {

struct CExportOptions {
  // By default the graph's outputs. For a training step, the values to give after the loss.
  std::vector<SDVariable> outputs;
  // By default all the placeholders, in the order of their creation. A weight that is listed here
  // becomes an argument, and the others are written into the file.
  std::optional<std::vector<SDVariable>> inputs;
  // A number for each named size that the outputs depend on.
  std::map<std::string, int64_t> sizes;
  // The gradient of a `While` keeps values of each iteration, and there is room for this many. A
  // call that needs more fails. Other loops have no bound.
  int64_t max_iterations = 1000;
  // Writes one step of the training that the graph records, as that of its latest `Trainer`. The
  // first output is then the loss, and a struct holds the weights and the updater's state.
  bool training_step = false;
  // Whether ops on few elements become straight-line code, which is faster and larger than loops.
  bool unroll = true;
};

// One of a function's arrays, which is dense in C order.
struct CArray {
  std::string name;  // As in the graph.
  std::string identifier;
  DataType dtype;
  // Nothing for an input that the function does not read, and for which null will do.
  std::optional<Shape> shape;
};

struct CFunction {
  std::string name;
  std::string header;  // The text of NAME.h.
  std::string source;  // The text of NAME.c.

  std::vector<CArray> inputs;
  std::vector<CArray> outputs;
  std::vector<CArray> state;  // The members of a training step's struct.
  // What the caller has to provide, and what the file holds as weights and other tables.
  int64_t work_bytes = 0;
  int64_t table_bytes = 0;
  // Whether `max_iterations` bounds any loop.
  bool bounds_loops = false;
};

// `name` is that of the C function. Throws `kUnsupported` with a list of all that cannot be
// written.
CFunction ToC(const Graph& graph, std::string_view name, const CExportOptions& options = {});

// Writes `path`, which ends in ".c", and the header beside it. The function is named after the
// file, with '_' for each character that C does not allow.
CFunction SaveC(const Graph& graph, const std::filesystem::path& path,
                const CExportOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_CODEGEN_C_EXPORT_H_
