// Branches, loops and calls.

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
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

std::vector<TensorType> StateTypes(const Site& site, size_t states) {
  return TypesOf(Part(site.inputs(), 0, states));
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
Names WhileLoop(const Site& site) {
  Builder& out = site.out;
  const size_t states = site.node().operand_count;
  const Names initial = Part(site.in, 0, states);
  const Name goes_on = site.Inline(0, initial).front().name;
  const auto step = [&](const Names& in) {
    const std::vector<Port> next = site.Inline(1, Part(in, 2, states));
    const Port trips = {out.Add("Add", {in[0], out.Scalar(1, kCount.dtype)}), kCount};
    return Joined(Joined(site.Inline(0, NamesOf(next)), next), {trips});
  };
  const auto body =
      out.Body(Joined(Joined({kCount, kVerdict}, StateTypes(site, states)), {kCount}), step);
  const Names inputs = Joined(Joined({"", goes_on}, initial), {out.Scalar(0, kCount.dtype)});
  return out.AddAll({"Loop", inputs, {}, {{"body", body}}}, states + 1);
}

// As a Loop, since ONNX's Scan needs a sequence, and one that is not empty.
Names ScanLoop(const Site& site) {
  Builder& out = site.out;
  const auto states = static_cast<int>(site.Get<int64_t>("states"));
  const Dim& length = site.Get<Dim>("length");
  const bool reverse = site.Get<bool>("reverse");
  std::vector<int> stacked;  // The outputs after the state that anything reads.
  for (int i = states; i < site.output_count(); ++i) {
    if (site.IsUsed(i)) stacked.push_back(i);
  }

  const auto step = [&](const Names& in) {
    const Name position = reverse ? out.Add("Sub", {out.Number(length - 1), in[0]}) : in[0];
    Names arguments = Part(in, 2);
    for (int i = states; i < site.node().operand_count; ++i) {
      arguments.push_back(out.Add("Gather", {site.in[i], position}));
    }
    std::vector<Port> all = site.Inline(0, arguments);
    for (int i = 0; i < states; ++i) all.push_back({arguments[i], site.input(i).type()});
    std::vector<Port> results = Joined({{in[1], kVerdict}}, Part(all, 0, states));
    for (const int i : stacked) results.push_back(all[i]);
    return results;
  };
  const auto body = out.Body(Joined({kCount, kVerdict}, StateTypes(site, states)), step);
  const Names inputs =
      Joined({out.Number(length), out.Scalar(1, kVerdict.dtype)}, Part(site.in, 0, states));
  const Names loop = out.AddAll({"Loop", inputs, {}, {{"body", body}}}, states + stacked.size());

  Names outputs = Part(loop, 0, states);
  outputs.resize(site.output_count());
  for (size_t i = 0; i < stacked.size(); ++i) {
    // After no steps, a runtime cannot know the shape of what would have been stacked.
    Name y = out.Reshape(loop[states + i], site.output(stacked[i]).shape());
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
  return {{ops::kCall, InPlace, kAnyType},
          {ops::kRecompute, InPlace, kAnyType},
          {ops::kCond, Branches, kAnyType},
          {ops::kScan, ScanLoop, kAnyType},
          {ops::kWhile, WhileLoop, kAnyType}};
}

}  // namespace cotangent::onnx
