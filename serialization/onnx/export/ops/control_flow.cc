// Branches, loops and calls.

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/serialization/onnx/export/emitters.h"

namespace cotangent::onnx {
namespace {

const auto& kCount = *new TensorType{DataType::kInt64, {}};
const auto& kVerdict = *new TensorType{DataType::kBool, {}};

Names NamesOf(const std::vector<Port>& ports) {
  Names names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  return names;
}

// After no steps, a runtime cannot know the shape of what would have been stacked. An own size is
// then 0. `steps` is a vector of one element.
Name WithKnownSizes(const Site& site, int output, const Name& stack, const Name& steps) {
  Builder& out = site.out;
  const Dims shape = site.ir().OpenType(site.output(output).id()).shape;
  Names sizes = {steps};
  for (int64_t axis = 1; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != kOwnSize) {
      sizes.push_back(out.Vector({shape[axis]}));
      continue;
    }
    const Name padded =
        out.Add("Concat", {out.Add("Shape", {stack}), out.Vector(Dims(axis, 0))}, {{"axis", 0}});
    sizes.push_back(out.Add("Gather", {padded, out.Vector({axis})}));
  }
  return out.Add("Reshape", {stack, out.Add("Concat", sizes, {{"axis", 0}})}, {{"allowzero", 1}});
}

Name Zeros(const Site& site) {
  const TensorType& type = site.output().type();
  return site.out.Full(type, site.out.Constant(NDArray::Zeros({}, type.dtype)));
}

// ONNX has no op that throws, so this gathers an element that is out of range.
Name Failure(const Site& site) {
  Builder& out = site.out;
  const TensorType& type = site.output().type();
  const Name nothing = out.Constant(NDArray::Zeros({1}, type.dtype));
  return out.Full(type, out.Add("Gather", {nothing, out.Scalar(1, kCount.dtype)}));
}

Names InPlace(const Site& site) { return NamesOf(site.Inline(0, site.in)); }

Names Branches(const Site& site) {
  const auto branch = [&](int region) {
    return site.out.Body({}, [&](const Names&) { return site.Inline(region, {}); });
  };
  return site.out.AddAll(
      {"If", {site.in[0]}, {}, {{"then_branch", branch(0)}, {"else_branch", branch(1)}}},
      site.output_count());
}

// The outputs of a loop that follow its state, and that anything reads. ONNX's Loop stacks outputs
// itself, and a joined one becomes further state.
class FurtherOutputs {
 public:
  explicit FurtherOutputs(const Site& site) : site_(site) {
    for (int i = CarriedCount(site); i < std::ssize(BodyOf(site).results); ++i) {
      if (site.IsUsed(i)) (JoinedVector(site, i) ? joined_ : stacked_).push_back(i);
    }
  }

  size_t count() const { return joined_.size() + stacked_.size(); }

  std::vector<TensorType> StateTypes() const {
    std::vector<TensorType> types;
    types.reserve(joined_.size());
    for (const int i : joined_) types.push_back(site_.output(i).type());
    return types;
  }

  Names InitialState() const {
    Names names;
    for (const int i : joined_)
      names.push_back(site_.out.Constant(NDArray::Empty({0}, site_.output(i).dtype())));
    return names;
  }

  // What the ONNX body returns for them. The last of its `inputs` are their state.
  std::vector<Port> Step(const Names& inputs, const std::vector<Port>& results) const {
    std::vector<Port> ports;
    ports.reserve(joined_.size());
    auto so_far = inputs.end() - std::ssize(joined_);
    for (const int i : joined_) {
      ports.push_back({site_.out.Add("Concat", {*so_far++, results[i].name}, {{"axis", 0}}),
                       site_.output(i).type()});
    }
    for (const int i : stacked_) ports.push_back(results[i]);
    return ports;
  }

  // The node's outputs, from those of the Loop. `of_stack` finishes a stacked one.
  Names Outputs(const Names& loop, const std::function<Name(int, const Name&)>& of_stack) const {
    Names outputs = Part(loop, 0, CarriedCount(site_));
    outputs.resize(site_.output_count());
    auto next = loop.end() - static_cast<int64_t>(count());
    for (const int i : joined_) outputs[i] = *next++;
    for (const int i : stacked_) outputs[i] = of_stack(i, *next++);
    return outputs;
  }

 private:
  const Site& site_;
  std::vector<int> joined_;
  std::vector<int> stacked_;
};

// ONNX tests at the end of each step, so the condition is also computed once before the loop.
Names WhileAsLoop(const Site& site) {
  Builder& out = site.out;
  const size_t states = site.node().operand_count;
  const Names initial = Part(site.in, 0, states);
  const Name goes_on = site.Inline(0, initial).front().name;
  const FurtherOutputs further(site);
  const auto step = [&](const Names& in) {
    const std::vector<Port> all = site.Inline(1, Part(in, 2, states));
    const std::vector<Port> next = Part(all, 0, states);
    const std::vector<Port> rest = further.Step(in, all);
    const Port trips = {out.Add("Add", {in[0], out.Scalar(1, kCount.dtype)}), kCount};
    return Joined(Joined(Joined(site.Inline(0, NamesOf(next)), next), {trips}), rest);
  };
  const auto body = out.Body(Joined(Joined({kCount, kVerdict}, TypesOf(Parameters(site, 1))),
                                    Joined({kCount}, further.StateTypes())),
                             step);
  const Names inputs = Joined(Joined({"", goes_on}, initial),
                              Joined({out.Scalar(0, kCount.dtype)}, further.InitialState()));
  const Names loop =
      out.AddAll({"Loop", inputs, {}, {{"body", body}}}, states + 1 + further.count());
  Names outputs = further.Outputs(loop, [&](int i, const Name& stack) {
    return WithKnownSizes(site, i, stack, out.Reshape(loop[states], {1}));
  });
  outputs.back() = loop[states];
  return outputs;
}

// As a Loop, since ONNX's Scan needs a sequence, and one that is not empty.
Names ScanAsLoop(const Site& site) {
  Builder& out = site.out;
  const int states = CarriedCount(site);
  const Dim& length = site.Get<Dim>("length");
  const bool reverse = site.Get<bool>("reverse");
  const FurtherOutputs further(site);
  const auto step = [&](const Names& in) {
    const Name position = reverse ? out.Add("Sub", {out.Number(length - 1), in[0]}) : in[0];
    Names arguments = Part(in, 2, states);
    for (int i = states; i < site.node().operand_count; ++i) {
      arguments.push_back(out.Add("Gather", {site.in[i], position}));
    }
    const std::vector<Port> all = site.Inline(0, arguments);
    return Joined(Joined({{in[1], kVerdict}}, Part(all, 0, states)), further.Step(in, all));
  };
  const std::vector<TensorType> state = TypesOf(Part(Parameters(site, 0), 0, states));
  const auto body = out.Body(Joined(Joined({kCount, kVerdict}, state), further.StateTypes()), step);
  const Names inputs = Joined({out.Number(length), out.Scalar(1, kVerdict.dtype)},
                              Joined(Part(site.in, 0, states), further.InitialState()));
  const Names loop = out.AddAll({"Loop", inputs, {}, {{"body", body}}}, states + further.count());
  return further.Outputs(loop, [&](int i, const Name& stack) {
    Name y = WithKnownSizes(site, i, stack, out.Vector({length}));
    if (!reverse) return y;
    return out.Add("Slice", {y, out.Vector({-1}), out.Vector({-1 - length}), out.Vector({0}),
                             out.Vector({-1})});
  });
}

}  // namespace

Emitters ControlFlowEmitters() {
  return {{ops::kCall, InPlace, kAnyType},     {ops::kRecompute, InPlace, kAnyType},
          {ops::kCond, Branches, kAnyType},    {ops::kFail, Failure, kAnyType},
          {ops::kUndefined, Zeros, kAnyType},  {ops::kScan, ScanAsLoop, kAnyType},
          {ops::kWhile, WhileAsLoop, kAnyType}};
}

}  // namespace cotangent::onnx
