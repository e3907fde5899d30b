// `ChooseByOrigins`. An initializer trains if it was folded from a parameter.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/str_join.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/importing/uniform.h"
#include "cotangent/serialization/onnx/import/weights/pytorch_marks.h"

namespace cotangent::onnx {
namespace {

using Names = std::vector<std::string>;

// A folded value has the name of the op that gave it, or "val" if that was part of another op.
std::string FoldedOp(const std::string& name) {
  const std::string first = name.substr(0, name.find('/'));
  return first.substr(0, first.find_last_not_of("_0123456789") + 1);
}

bool OnlyRearranges(const std::string& op) {
  static const auto& kOps = *new std::set<std::string_view>{
      "_to_copy", "_unsafe_view", "cat",     "chunk",     "clone", "expand", "getitem",
      "permute",  "repeat",       "reshape", "select",    "slice", "split",  "squeeze",
      "t",        "transpose",    "type_as", "unsqueeze", "val",   "view"};
  return kOps.contains(op);
}

NDArray Integers(const Shape& values) { return NDArray::From({std::ssize(values)}, values); }

// An op, with the parameter and any second input from which it gives a folded array.
struct Unfolding {
  std::string_view op;
  NDArray parameter;
  std::optional<NDArray> second;
};

// With a fixed batch size, a class token is folded into one copy for each example.
std::optional<Unfolding> AsBroadcast(const NDArray& x) {
  if (x.rank() == 0 || x.dim(0) < 2) return std::nullopt;
  const NDArray first = x.Slice(0, {0, 1});
  if (!HaveSameBits(first.BroadcastTo(x.shape()), x)) return std::nullopt;
  return Unfolding{"Expand", first.Dup(), Integers(x.shape())};
}

// With fixed indices, such as positions or token types, an embedding is folded into the rows that
// they pick. Equal rows are one row of the table, unless all its elements are equal.
std::optional<Unfolding> AsLookUp(const NDArray& x) {
  if (x.rank() < 2 || IsUniform(x)) return std::nullopt;
  const NDArray rows = x.Reshape({-1, x.shape().back()});
  std::map<std::string_view, int64_t> positions;
  Shape indices;
  for (int64_t i = 0; i < rows.dim(0); ++i) {
    indices.push_back(positions.emplace(BytesOf(rows.At(i)), positions.size()).first->second);
  }
  const NDArray table = NDArray::Empty({std::ssize(positions), rows.dim(1)}, x.dtype());
  for (int64_t i = 0; i < rows.dim(0); ++i) table.At(indices[i]).Assign(rows.At(i));
  return Unfolding{"Gather", table,
                   NDArray::From({x.shape().begin(), x.shape().end() - 1}, indices)};
}

// A temperature or a rate is often learned as its logarithm.
std::optional<Unfolding> AsExponential(const NDArray& x) {
  std::vector<double> logarithms = x.ToVector<double>();
  for (double& element : logarithms) element = std::log(element);
  // The logarithm of a 16-bit number would not give that number back.
  if (SizeOf(x.dtype()) == 2 ||
      !std::ranges::all_of(logarithms, [](double y) { return std::isfinite(y); })) {
    return std::nullopt;
  }
  return Unfolding{"Exp", NDArray::From(x.shape(), logarithms).Cast(x.dtype())};
}

std::optional<Unfolding> Unfolded(PyTorchMarks& marks, const Initializer& x) {
  const std::string op = FoldedOp(x.name);
  if (op == "expand" || op == "repeat") return AsBroadcast(x.array);
  if (op == "embedding") return AsLookUp(x.array);
  const bool one_step = marks.intermediates[x.name].empty() && marks.origins[x.name].size() == 1;
  return op == "exp" && one_step ? AsExponential(x.array) : std::nullopt;
}

Choice ChoiceFor(PyTorchMarks& marks, const Initializer& x, const Names& parameters) {
  const Names& origins = marks.origins[x.name];
  const std::string listed = absl::StrJoin(origins, ", ");
  // An epsilon, an exponent or a scale of ones. The compiler can rely only on a constant's value.
  if (origins.empty() && IsUniform(x.array)) return {Role::kConstant, "a number in the code"};
  if (origins.empty()) return {Role::kFrozen, "PyTorch made it from no parameter"};
  if (marks.IsWhole(x)) {
    return {parameters.empty() ? Role::kFrozen : Role::kTrained,
            Text("PyTorch marks it as a ", marks.kinds.at(x.name))};
  }
  if (parameters.empty()) {
    return {Role::kFrozen, Text("PyTorch folded it from ", listed, ", and from no parameter")};
  }
  // A convolution that has taken in a batch norm gets a bias of this name.
  if (parameters == origins && (OnlyRearranges(FoldedOp(x.name)) || x.name.ends_with("_bias"))) {
    return {Role::kTrained, Text("PyTorch folded it from the PARAMETER ", listed)};
  }
  return {Role::kTrained,
          Text("PyTorch computed it from ", listed, ", and it trains in their place"),
          /*doubtful=*/true};
}

void Choose(PyTorchMarks& marks, Initializers& initializers, Initializer& x) {
  Names parameters = marks.origins[x.name];
  std::erase_if(parameters, [&](const std::string& name) { return !marks.IsParameter(name); });
  x.choice = ChoiceFor(marks, x, parameters);
  if (parameters.size() != 1 || marks.IsWhole(x)) return;
  const std::optional<Unfolding> unfolding = Unfolded(marks, x);
  if (!unfolding) return;
  // Only some rows of a table are left, so that does not take the table's name.
  const std::string name =
      unfolding->op == "Gather" ? parameters.front() + "/rows" : parameters.front();
  Initializer& parameter = initializers.Add(initializers.FreshName(name), unfolding->parameter);
  parameter.choice = {Role::kTrained, Text("the PARAMETER ", parameters.front(),
                                           ", which PyTorch folded into ", x.name)};
  marks.origins[parameter.name] = parameters;
  initializers.Derive(x, unfolding->op, parameter, unfolding->second);
}

// A parameter that is used in two forms, such as an embedding and its transpose, becomes one.
void TieFoldedCopies(PyTorchMarks& marks, Initializers& initializers) {
  std::map<std::string, std::vector<Initializer*>> forms;
  for (Initializer& x : initializers.all()) {
    const Names& origins = marks.origins[x.name];
    if (x.replaced || origins.size() != 1 || !marks.IsParameter(origins.front())) continue;
    std::vector<Initializer*>& list = forms[origins.front()];
    list.push_back(&x);
    if (marks.IsWhole(x)) std::swap(list.front(), list.back());
  }
  for (const auto& [parameter, list] : forms) {
    const Initializer& first = *list.front();
    for (Initializer* x : list | std::views::drop(1)) {
      const Shape shape = x->array.shape();
      if (x->array.rank() == 2 && HaveSameBits(first.array.Transpose(), x->array)) {
        initializers.Derive(*x, "Transpose", first);
      } else if (x->array.size() == first.array.size() && x->array.size() > 0 &&
                 HaveSameBits(first.array.Reshape(shape), x->array)) {
        initializers.Derive(*x, "Reshape", first, Integers(shape));
      } else if (marks.IsWhole(first)) {
        x->choice = {Role::kTrained,
                     Text("PyTorch folded it from ", parameter, ", from which it now trains apart"),
                     /*doubtful=*/true};
      }
    }
  }
}

// A value named "val" is part of the op that reads it, such as the transpose within `linear`.
std::optional<PathRole> RoleOf(PyTorchMarks& marks, const Initializer& x) {
  using Ops = std::set<std::string>;
  if (marks.IsWhole(x)) return PathRole::kParameter;
  Ops ops = {FoldedOp(x.name)};
  for (const std::string& name : marks.intermediates[x.name]) ops.insert(FoldedOp(name));
  if (FoldedOp(x.name) == "val" &&
      (ops.size() == 1 || x.array.rank() != 2 || marks.origins[x.name].size() > 1)) {
    return std::nullopt;
  }
  for (const char* harmless : {"_to_copy", "clone", "val"}) ops.erase(harmless);
  if (marks.origins[x.name].size() != 1) return PathRole::kFolded;
  if (std::ranges::includes(Ops{"reshape", "squeeze", "unsqueeze", "view"}, ops))
    return PathRole::kParameter;
  const bool transposes = x.array.rank() == 2 && marks.intermediates[x.name].empty() &&
                          std::ranges::includes(Ops{"permute", "t", "transpose"}, ops);
  return transposes ? PathRole::kTransposed : PathRole::kFolded;
}

}  // namespace

void ChooseByOrigins(PyTorchMarks& marks, Initializers& initializers) {
  // By position, since more are added on the way.
  for (size_t i = 0; i < initializers.all().size(); ++i) {  // NOLINT(modernize-loop-convert)
    Initializer& x = initializers.all()[i];
    if (!x.choice && IsFloat(x.array.dtype())) Choose(marks, initializers, x);
  }
  TieFoldedCopies(marks, initializers);
  for (Initializer& x : initializers.all()) x.origin = {marks.origins[x.name], RoleOf(marks, x)};
}

}  // namespace cotangent::onnx
