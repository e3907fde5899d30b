// What a converter sees of one of SameDiff's nodes. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_OP_CALL_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_OP_CALL_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "cotangent/core/message.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/serialization/importing/value_folder.h"
#include "cotangent/serialization/samediff/file_graph.h"

namespace cotangent::samediff {

// Asking for an input or an argument that the node lacks throws, unless a fallback is given.
class OpCall {
 public:
  OpCall(Graph& graph, ValueFolder& folder, const FileGraph& file, const FileNode& node,
         Variables inputs);

  Graph& graph() const { return graph_; }
  const FileNode& node() const { return node_; }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  // The type that the file gives the first output. Results are cast to theirs afterwards.
  DataType dtype() const { return dtype_; }
  // What a function of floats computes in: that type, or else that of the first float input.
  DataType float_type() const;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int i) const { return i < input_count(); }
  const Variables& inputs() const { return inputs_; }
  SDVariable input(int i = 0) const;
  // SameDiff converts between types silently. These give an input as a float, an integer, a bool.
  SDVariable real(int i = 0) const;
  SDVariable whole(int i = 0) const;
  SDVariable truth(int i = 0) const;
  // `real`, or a variable that is not valid.
  SDVariable optional_real(int i) const { return has_input(i) ? real(i) : SDVariable(); }

  // An input's elements as sizes, if they are known already; and in any case.
  std::optional<Dims> Known(int i) const { return folder_.ElementsOf(input(i)); }
  Dims AsDims(int i) const;
  // Likewise, where there must be that many.
  Dims AsDims(int i, size_t count) const;
  Dim AsDim(int i) const { return AsDims(i, 1).front(); }

  // The iArgs, tArgs and bArgs.
  bool has_int(int i) const { return i < std::ssize(node_.integers); }
  int64_t Int(int i, std::optional<int64_t> fallback = {}) const;
  double Float(int i, std::optional<double> fallback = {}) const;
  bool Bool(int i, bool fallback = false) const;
  // The iArgs from `first` on: that many, or all.
  Dims Ints(int first = 0, std::optional<int64_t> count = {}) const;
  // The item of `choices` that an iArg numbers, or else the first.
  template <typename T, size_t kCount>
  T Choice(int i, const std::array<T, kCount>& choices) const {
    const auto number = static_cast<uint64_t>(Int(i, 0));
    if (number >= kCount) Fail(ErrorCode::kUnsupported, "its iArg ", i, " cannot be ", Int(i), ".");
    return choices[number];
  }

  // A field of the Java object, for the few legacy ops whose settings are nowhere else.
  double Property(std::string_view name, std::optional<double> fallback = {}) const;
  Dims PropertyDims(std::string_view name) const;

  // Graphs from TensorFlow have inputs where SameDiff's own have arguments. These give input `i` if
  // there is one, and else the iArgs from `argument` on, that one iArg, or that tArg.
  Dims DimsOrInts(int i, int argument = 0) const;
  Dim DimOrInt(int i, int argument, std::optional<int64_t> fallback = {}) const;
  SDVariable RealOrFloat(int i, int argument, std::optional<double> fallback = {}) const;

 private:
  Graph& graph_;
  ValueFolder& folder_;
  const FileNode& node_;
  Variables inputs_;
  DataType dtype_;
};

// All in the widest of their types, where any float is wider than any integer.
Variables Promoted(Variables variables);
// The value of a `Dim` that decides a rank, and so cannot wait for a run.
int64_t Fixed(const Dim& dim);

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_OP_CALL_H_
