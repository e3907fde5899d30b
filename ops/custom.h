// Ops of your own. Once registered, one is built, differentiated, validated, saved and loaded like
// the library's. A program that loads a graph must first register the ops that it uses.
//
//   const CustomOp kCube({
//       .name = "cube",
//       .kernel = [](const KernelCall& call) {
//         const double* x = call.inputs[0].data<double>();
//         double* y = call.outputs[0].data<double>();
//         for (int64_t i = 0; i < call.outputs[0].size(); ++i) y[i] = x[i] * x[i] * x[i];
//       },
//       .gradient = [](const OpNode& node, const std::vector<SDVariable>& g) {
//         return std::vector{g[0] * 3 * Square(node.inputs[0])};
//       },
//   });
//   SDVariable y = kCube(x);

#ifndef COTANGENT_OPS_CUSTOM_H_
#define COTANGENT_OPS_CUSTOM_H_

#include <concepts>
#include <functional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/error.h"
#include "cotangent/graph/attributes.h"
#include "cotangent/graph/graph.h"

namespace cotangent {

// One use of an op: on variables as its rules see it, and on arrays as its kernel does.
template <typename Value>
struct OpUse {
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  Attributes attributes;

  // `T` is the type of the attribute's default.
  template <typename T>
  const T& Get(const std::string& name) const {
    const auto entry = attributes.find(name);
    if (entry == attributes.end() || !std::holds_alternative<T>(entry->second)) {
      throw Error(ErrorCode::kNotFound, "the op has no attribute \"" + name + "\" of that type.");
    }
    return std::get<T>(entry->second);
  }
};

// There are no outputs yet in `types` and `decompose`.
using OpNode = OpUse<SDVariable>;

// All arrays are dense in C order. The inputs must not be written, and the outputs start as zeros.
using KernelCall = OpUse<NDArray>;

// Inputs, and the outputs that they must give.
using OpExample = OpUse<NDArray>;

// What an op is. It needs a name, and a kernel or a decomposition.
struct CustomOpSpec {
  using Values = std::vector<SDVariable>;

  std::string name;
  std::string summary;
  int inputs = 1;
  // Each with its default, which also fixes its type.
  Attributes attributes;

  // The types of the outputs. It throws an `Error` for inputs that do not fit. It runs when a node
  // is added, where it must let pass a size that is not `is_constant`, and again once all sizes are
  // known. By default a kernel has one output, and it and all inputs must have one type and shape.
  std::function<std::vector<TensorType>(const OpNode& node)> types;

  // One of these two computes the op. A kernel must be a pure function, and safe on several
  // threads.
  std::function<void(const KernelCall& call)> kernel;
  std::function<Values(const OpNode& node)> decompose;

  // The cotangent of each input from that of each output; an empty `SDVariable` stands for zero.
  // It must be linear in the cotangents, unless there is a `tangent` too. A decomposition needs
  // none. Asking for the gradient of a kernel that has none is an error.
  std::function<Values(const OpNode& node, const Values& cotangents)> gradient;

  // The tangent of each output from that of each input. Forward mode needs this only if `gradient`
  // itself uses an op that has no gradient.
  std::function<Values(const OpNode& node, const Values& tangents)> tangent;

  // False declares the gradient to be zero, as for rounding.
  bool differentiable = true;

  // Whether the op treats further leading axes on all its inputs as a batch, as an elementwise one
  // does. If not, `Vectorize` and `Jacobian` call it in a loop.
  bool takes_batches = false;

  // The float types that the kernel can take. Others are converted to the last, and back.
  std::vector<DataType> kernel_types = {DataType::kFloat64};

  // Its rows in `RunOpSuite`, where an op without any counts as uncovered.
  std::vector<OpExample> examples;
};

// Adds a node of any op, the library's too, by the name and attributes that `cotangent ops` lists.
std::vector<SDVariable> ApplyOp(Graph& graph, std::string_view op,
                                const std::vector<SDVariable>& inputs, Attributes attributes = {},
                                std::source_location location = std::source_location::current());

// A registered op, which is called like a function.
class CustomOp {
 public:
  // Registers the op for the life of the process. Throws if its name is taken.
  explicit CustomOp(CustomOpSpec spec);

  const std::string& name() const { return name_; }

  // Adds a node, and returns its first output.
  template <std::convertible_to<SDVariable>... More>
  SDVariable operator()(const Input& first, const More&... more) const {
    return Apply({first, more...}, {}, first.location()).front();
  }

  // The same with attributes, returning every output.
  std::vector<SDVariable> Apply(
      const std::vector<SDVariable>& inputs, Attributes attributes = {},
      std::source_location location = std::source_location::current()) const;

 private:
  std::string name_;
};

}  // namespace cotangent

#endif  // COTANGENT_OPS_CUSTOM_H_
