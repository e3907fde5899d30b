#ifndef COTANGENT_GRAPH_VARIABLE_H_
#define COTANGENT_GRAPH_VARIABLE_H_

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/dim.h"

namespace cotangent {

class Ir;

// What is known of an array before it is computed. Prints as `float32[batch, 784]`.
struct TensorType {
  DataType dtype;
  Dims shape;

  int rank() const { return static_cast<int>(shape.size()); }
  friend bool operator==(const TensorType&, const TensorType&) = default;
};

std::ostream& operator<<(std::ostream& out, const TensorType& type);

// Where a variable gets its value.
enum class VariableKind : uint8_t {
  kVariable,     // Holds an array that training or `SetValue` may change.
  kConstant,     // Holds an array that never changes.
  kPlaceholder,  // Is fed on each run.
  kComputed,     // Is the result of an op.
};

// "variable", "constant", "placeholder" or "computed".
std::string_view NameOf(VariableKind kind);

// A handle to one array-valued node of a `Graph`: cheap to copy, and not an owner. Using it after
// its graph is gone throws.
class SDVariable {
 public:
  // Refers to nothing.
  SDVariable() = default;
  // Whether it was made by a graph, even one that is gone.
  bool valid() const { return id_ >= 0; }

  // Unique in its graph, and with the scopes before it.
  const std::string& name() const;
  // The dotted path that PyTorch gave an imported weight or value, such as "layer1.0.conv1.weight",
  // and otherwise its name. It goes by both.
  std::string path() const;
  VariableKind kind() const;
  const TensorType& type() const;
  DataType dtype() const { return type().dtype; }
  const Dims& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  const Dim& dim(int64_t axis) const { return shape()[NormalizeAxis(axis, rank())]; }
  // Whether a `Trainer` updates it from its gradient.
  bool trainable() const;

  // Whether training leaves a float variable as it is. `Trainer`s follow from their next step on.
  // A batch norm with no trainable scale or bias is frozen whole if any of its arrays is frozen.
  void Freeze() const;
  void Unfreeze() const;

  // Changes the kind of a variable or of a float constant. A constant may be folded into plans, and
  // loses what the updater remembered of it; a new variable is trainable.
  void ConvertToConstant() const;
  void ConvertToVariable() const;

  // The name of the op that computes it, and that op's inputs. Both are empty for other kinds.
  std::string_view op() const;
  std::vector<SDVariable> inputs() const;

  // Gives it a new name within the graph's current name scope, and returns it.
  SDVariable Rename(std::string_view name) const;

  // A copy of the array that a variable or a constant holds.
  NDArray value() const;
  // Copies an array of the same type and shape into a variable, between runs.
  void SetValue(const NDArray& value) const;

  // Whether both refer to one node.
  bool Is(const SDVariable& other) const;

  // For the library's own use.
  Ir& ir() const;
  int32_t id() const { return id_; }

 private:
  friend class Ir;
  SDVariable(std::weak_ptr<Ir> ir, int32_t id) : ir_(std::move(ir)), id_(id) {}

  std::weak_ptr<Ir> ir_;
  int32_t id_ = -1;
};

// Prints `x is float32[batch, 784]`.
std::ostream& operator<<(std::ostream& out, const SDVariable& variable);

// An `SDVariable` as the argument of an op. The conversion notes the caller's source line, which
// errors then quote. Never spelt out by callers.
class Input : public SDVariable {
 public:
  Input(SDVariable variable, std::source_location location = std::source_location::current())
      : SDVariable(std::move(variable)), location_(location) {}

  std::source_location location() const { return location_; }

 private:
  std::source_location location_;
};

// Like `Input`, where a number or a `Dim` will do as well. These take the type of the variable
// beside them.
class Operand {
 public:
  using Value = std::variant<SDVariable, double, uint64_t, Dim>;

  Operand(const Input& input) : value_(SDVariable(input)), location_(input.location()) {}
  Operand(const SDVariable& variable,
          std::source_location location = std::source_location::current())
      : value_(variable), location_(location) {}
  Operand(const Dim& dim, std::source_location location = std::source_location::current())
      : value_(dim), location_(location) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T number, std::source_location location = std::source_location::current())
      : value_(Exact<T>(number)), location_(location) {}

  const Value& value() const { return value_; }
  std::source_location location() const { return location_; }

 private:
  template <typename T>
  using Exact = std::conditional_t<std::is_floating_point_v<T>, double,
                                   std::conditional_t<std::is_signed_v<T>, Dim, uint64_t>>;

  Value value_;
  std::source_location location_;
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_VARIABLE_H_
