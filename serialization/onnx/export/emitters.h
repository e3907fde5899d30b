// The table of emitters, which write our ops as ONNX's. Internal.
//
// A composite needs none, since its decomposition is exported. It has one where ONNX has the op
// itself. An emitter may decline a node, by returning no names.

#ifndef COTANGENT_SERIALIZATION_ONNX_EXPORT_EMITTERS_H_
#define COTANGENT_SERIALIZATION_ONNX_EXPORT_EMITTERS_H_

#include <functional>
#include <string_view>
#include <vector>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/serialization/onnx/export/builder.h"

namespace cotangent::onnx {

// A node that is being exported.
class Site : public NodeView {
 public:
  Site(const NodeView& op, Builder& builder, Names inputs)
      : NodeView(op), out(builder), in(std::move(inputs)) {}
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  virtual ~Site() = default;

  DataType dtype() const { return input().dtype(); }

  // Whether anything reads that output.
  virtual bool IsUsed(int output) const = 0;
  // Of a value that its inputs were computed from.
  virtual Name NameOf(const SDVariable& x) const = 0;
  // Exports one of its regions in place.
  virtual std::vector<Port> Inline(int region, const Names& arguments) const = 0;
  // Exports, in its place, what a function of its inputs builds from our own ops.
  using Rewriting = std::function<SDVariable(const Variables& inputs)>;
  virtual Name Rewrite(const Rewriting& rewriting) const = 0;

  Builder& out;
  const Names in;
};

struct Emitter {
  enum class Takes : uint8_t {
    kAnyType,
    // ONNX's op lacks some of the narrow types, so those are widened around it.
    kWideTypes,
  };

  // `function` takes the `Site`, and returns one name, or one for each output. "" declines too.
  template <typename Function>
  Emitter(OpHandle handle, Function function, Takes types = Takes::kWideTypes)
      : op(handle.name()), takes(types), emit([function](const Site& site) {
          if constexpr (std::same_as<decltype(function(site)), Names>) {
            return function(site);
          } else {
            const Name result = function(site);
            return result.empty() ? Names() : Names{result};
          }
        }) {}

  std::string_view op;
  Takes takes;
  std::function<Names(const Site&)> emit;
};

using Emitters = std::vector<Emitter>;

inline constexpr Emitter::Takes kAnyType = Emitter::Takes::kAnyType;

// One for each file of emitters.
Emitters ArrayEmitters();
Emitters ControlFlowEmitters();
Emitters ElementwiseEmitters();
Emitters LayerEmitters();
Emitters RecurrentEmitters();
Emitters ReductionEmitters();

// For an op that ONNX has under that name, with the same inputs.
inline auto Same(const char* op) {
  return [op](const Site& site) { return site.out.Add(op, site.in); };
}

// The same, with ONNX's name for each of our attributes.
std::function<Name(const Site&)> Same(const char* op,
                                      std::map<std::string, std::string> attributes);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXPORT_EMITTERS_H_
