// Adds ONNX nodes to a graph, and turns symbolic sizes into tensors. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_EXPORT_BUILDER_H_
#define COTANGENT_SERIALIZATION_ONNX_EXPORT_BUILDER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/name_table.h"
#include "cotangent/serialization/onnx/export/model.h"

namespace cotangent::onnx {

class Builder {
 public:
  // New names avoid those that are `taken`.
  Builder(PlainGraph& root, NameTable taken) : names_(std::move(taken)), scopes_{{&root}} {}

  // New names start with this.
  void set_prefix(std::string prefix) { names_.scope = std::move(prefix); }
  Name Fresh(std::string_view stem);

  Name Add(std::string op, Names inputs, PlainAttributes attributes = {});
  Names AddAll(PlainNode node, size_t outputs);

  Name Constant(const NDArray& value) { return Add("Constant", {}, {{"value", value}}); }
  Name Scalar(double value, DataType dtype) { return Constant(NDArray::Full({}, value, dtype)); }
  Name Cast(const Name& x, DataType dtype);
  Name Reshape(const Name& x, const Dims& shape);
  // `x`, broadcast.
  Name Full(const TensorType& type, const Name& x);

  // An initializer whose elements share bytes. `source` is the constant that holds those bytes in
  // the graph, if any, so that its readers get one initializer.
  Name Packed(const Name& source, const NDArray& bytes, const PackedType& type);

  struct Codes {
    Name name;
    DataType dtype;
  };
  // Casts integers to floats. Each op that only moves the elements of those floats is added for the
  // integers too, so that `CodesOf` gives the same numbers with no cast on their way. It gives null
  // for any other value.
  Name AsFloats(const Codes& codes, DataType dtype);
  const Codes* CodesOf(const Name& floats) const;

  // An int64 vector, and an int64 scalar.
  Name Vector(const Dims& dims);
  Name Number(const Dim& dim) { return Reshape(Element(dim), {}); }

  // Says what a symbol is: a size of `tensor` or, for a value symbol, one of its elements.
  void DefineSymbol(std::string_view symbol, const Name& tensor, int64_t index);

  // An inner graph, which `build` fills from the names of its inputs.
  using Build = std::function<std::vector<Port>(const Names& inputs)>;
  std::shared_ptr<PlainGraph> Body(const std::vector<TensorType>& inputs, const Build& build);

 private:
  struct Scope {
    PlainGraph* graph;
    std::map<std::string, Name> sizes;  // By the text of their expressions.
  };

  void MoveCodes(PlainNode node);

  // These give vectors of one element.
  Name Element(const Dim& dim);
  // An expression shares its atoms, so a walk that did not note them could take exponential time.
  using Atoms = std::map<const DimAtom*, Name>;
  Name Element(const Dim& dim, Atoms& seen);
  Name Element(const DimAtom& atom, Atoms& seen);
  Name Remembered(const std::string& key, const std::function<Name()>& make);

  NameTable names_;
  std::vector<Scope> scopes_;
  std::map<Name, Codes> codes_;
  std::map<std::pair<Name, PackedType>, Name> packed_;
  std::map<std::string, std::pair<Name, int64_t>, std::less<>> symbols_;
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXPORT_BUILDER_H_
