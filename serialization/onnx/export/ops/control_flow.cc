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

// The outputs after the state that anything reads.
std::vector<int> UsedStacks(const Site& site) {
  std::vector<int> used;
  for (int i = CarriedCount(site); i < std::ssize(BodyOf(site).results); ++i) {
    if (site.IsUsed(i)) used.push_back(i);
  }
  return used;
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

// ONNX tests at the end of each step, so the condition is also computed once before the loop.
Names WhileAsLoop(const Site& site) {
  Builder& out = site.out;
  const size_t states = site.node().operand_count;
  const Names initial = Part(site.in, 0, states);
  const Name goes_on = site.Inline(0, initial).front().name;
  const std::vector<int> stacked = UsedStacks(site);
  const auto step = [&](const Names& in) {
    const std::vector<Port> all = site.Inline(1, Part(in, 2, states));
    const std::vector<Port> next = Part(all, 0, states);
    const Port trips = {out.Add("Add", {in[0], out.Scalar(1, kCount.dtype)}), kCount};
    std::vector<Port> results = Joined(Joined(site.Inline(0, NamesOf(next)), next), {trips});
    for (const int i : stacked) results.push_back(all[i]);
    return results;
  };
  const auto body =
      out.Body(Joined(Joined({kCount, kVerdict}, TypesOf(Parameters(site, 1))), {kCount}), step);
  const Names inputs = Joined(Joined({"", goes_on}, initial), {out.Scalar(0, kCount.dtype)});
  const Names loop =
      out.AddAll({"Loop", inputs, {}, {{"body", body}}}, states + 1 + stacked.size());

  Names outputs = Part(loop, 0, states);
  outputs.resize(site.output_count());
  outputs.back() = loop[states];
  for (size_t i = 0; i < stacked.size(); ++i) {
    outputs[stacked[i]] =
        WithKnownSizes(site, stacked[i], loop[states + 1 + i], out.Reshape(loop[states], {1}));
  }
  return outputs;
}

// As a Loop, since ONNX's Scan needs a sequence, and one that is not empty.
Names ScanAsLoop(const Site& site) {
  Builder& out = site.out;
  const auto states = static_cast<int>(site.Get<int64_t>("states"));
  const Dim& length = site.Get<Dim>("length");
  const bool reverse = site.Get<bool>("reverse");
  const std::vector<int> stacked = UsedStacks(site);

  const auto step = [&](const Names& in) {
    const Name position = reverse ? out.Add("Sub", {out.Number(length - 1), in[0]}) : in[0];
    Names arguments = Part(in, 2);
    for (int i = states; i < site.node().operand_count; ++i) {
      arguments.push_back(out.Add("Gather", {site.in[i], position}));
    }
    const std::vector<Port> all = site.Inline(0, arguments);
    std::vector<Port> results = Joined({{in[1], kVerdict}}, Part(all, 0, states));
    for (const int i : stacked) results.push_back(all[i]);
    return results;
  };
  const auto body =
      out.Body(Joined({kCount, kVerdict}, TypesOf(Part(Parameters(site, 0), 0, states))), step);
  const Names inputs =
      Joined({out.Number(length), out.Scalar(1, kVerdict.dtype)}, Part(site.in, 0, states));
  const Names loop = out.AddAll({"Loop", inputs, {}, {{"body", body}}}, states + stacked.size());

  Names outputs = Part(loop, 0, states);
  outputs.resize(site.output_count());
  for (size_t i = 0; i < stacked.size(); ++i) {
    Name y = WithKnownSizes(site, stacked[i], loop[states + i], out.Vector({length}));
    if (reverse) {
      y = out.Add("Slice", {y, out.Vector({-1}), out.Vector({-1 - length}), out.Vector({0}),
                            out.Vector({-1})});
    }
    outputs[stacked[i]] = y;
  }
  return outputs;
}

}  // namespace

Emitters ControlFlowEmitters() {
  return {{ops::kCall, InPlace, kAnyType},     {ops::kRecompute, InPlace, kAnyType},
          {ops::kCond, Branches, kAnyType},    {ops::kFail, Failure, kAnyType},
          {ops::kUndefined, Zeros, kAnyType},  {ops::kScan, ScanAsLoop, kAnyType},
          {ops::kWhile, WhileAsLoop, kAnyType}};
}

}  // namespace cotangent::onnx
