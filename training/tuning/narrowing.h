// Storing a model's weights in fewer bits. docs/narrow-types.md is the guide.
//
//   const Narrowed small = Narrow(Load("model.onnx"), {.type = NarrowType::kInt8, .feeds = rows});
//   std::cout << small.report << '\n';
//   Save(small.graph, "small.ctg");

#ifndef COTANGENT_TRAINING_TUNING_NARROWING_H_
#define COTANGENT_TRAINING_TUNING_NARROWING_H_

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/executors/runtime/session_options.h"
#include "cotangent/graph/graph.h"

namespace cotangent {

enum class NarrowType : uint8_t { kFloat16, kBFloat16, kInt8, kInt4 };

// "float16", "bfloat16", "int8" or "int4".
std::string_view NameOf(NarrowType type);
// Throws for any other name.
NarrowType ParseNarrowType(std::string_view name);

struct NarrowOptions {
  // With `kInt4`, whatever is not a matrix gets int8.
  NarrowType type = NarrowType::kInt8;
  // How many weights along the summed axis share a scale. By default that is 32 for int4, and all
  // of an output channel for int8. A convolution always has one scale for each filter.
  std::optional<int64_t> block_size;
  // Patterns, as in `LoraOptions`, for weights that stay as they are.
  std::vector<std::string> except;

  // Typical inputs, on which the outputs of both models are compared. With `kInt8` they also give
  // the ranges of the activations, which are then quantised too, unless `weights_only` is set.
  Feeds feeds;
  bool weights_only = false;
  // How many rows of the feeds run at once, unless the model fixes that number.
  int64_t batch_size = 8;
  SessionOptions session;

  // For quantisation-aware training: the weights stay floats behind `FakeQuantize`, and train.
  // Narrowing that graph again, to either integer type, stores the codes that they then have.
  bool trainable = false;
};

struct NarrowReport {
  // A large array that stays as it was.
  struct Kept {
    std::string name;
    std::string reason;
  };
  // How far an output has moved. Both are infinite if it has changed its shape, or where it is
  // finite in one model alone.
  struct Change {
    std::string name;
    double absolute = 0;  // The largest difference of an element.
    double relative = 0;  // The same, as a share of the original's largest magnitude.
  };

  // Of all variables and constants.
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
  std::vector<std::string> narrowed;
  std::vector<Kept> kept;
  int64_t activations_quantized = 0;
  // One for each numeric output whose inputs were fed. The others are `not_compared`.
  std::vector<Change> changes;
  std::vector<std::string> not_compared;
  // Whether the original had the settings and the state of a training run, which are left out.
  bool dropped_training = false;
};

std::ostream& operator<<(std::ostream& out, const NarrowReport& report);

struct Narrowed {
  Graph graph;
  NarrowReport report;
};

// A copy in which the weights of products, convolutions and embeddings are stored in a narrow type,
// and are widened where they are read. Inputs and outputs keep their names and types. A quantised
// weight's name and paths go to its dequantised value. Throws if there is nothing to narrow.
Narrowed Narrow(const Graph& graph, const NarrowOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_NARROWING_H_
