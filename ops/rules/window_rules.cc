#include "cotangent/ops/rules/window_rules.h"

#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
Dims ForEachAxis(const Dims& list, size_t rank, const Dim& fallback, std::string_view what) {
  if (list.size() <= 1) return Dims(rank, list.empty() ? fallback : list[0]);
  if (list.size() != rank) {
    Fail(ErrorCode::kInvalidArgument, what, " ", Bracketed(list), " do not suit ", rank,
         " spatial axes. Give one entry for each, or one for all.");
  }
  return list;
}

Window Window::For(const Dims& input, const Dims& size, const WindowOptions& options) {
  const size_t rank = input.size();
  if (size.empty()) Fail(ErrorCode::kInvalidArgument, "the window needs a size.");
  Window window{ForEachAxis(size, rank, 1, "the window's sizes"),
                ForEachAxis(options.strides, rank, 1, "the strides"),
                ForEachAxis(options.dilations, rank, 1, "the dilations")};
  if (options.pads.size() == 2 * rank) {
    window.before.assign(options.pads.begin(), options.pads.begin() + rank);
    window.after.assign(options.pads.begin() + rank, options.pads.end());
  } else {
    window.before = window.after = ForEachAxis(options.pads, rank, 0, "the pads");
  }
  if (options.padding != Padding::kExplicit && !options.pads.empty()) {
    Fail(ErrorCode::kInvalidArgument, "give pads, or same or causal padding, but not both.");
  }

  for (int axis = 0; axis < window.rank(); ++axis) {
    const Dim& stride = window.strides[axis];
    Dim& before = window.before[axis];
    Dim& after = window.after[axis];
    if (options.padding == Padding::kCausal) {
      before = window.Reach(axis) - 1;
    } else if (options.padding != Padding::kExplicit) {
      const Dim last_start = (input[axis] - 1) / stride * stride;
      const Dim total = MaxDim(last_start + window.Reach(axis) - input[axis], 0);
      before = options.padding == Padding::kSameUpper ? total / 2 : total - total / 2;
      after = total - before;
    } else if (options.cover_all) {
      const Dim slack = before + input[axis] + after - window.Reach(axis);
      after = after + (slack + stride - 1) / stride * stride - slack;
    }
  }
  return window;
}

Window Window::Of(const NodeView& op) {
  const auto read = [&](std::string_view name, int64_t least) {
    const Dims& list = op.Get<Dims>(name);
    RequireAtLeast(list, least, Text("the ", name));
    if (list.size() != op.Get<Dims>("window").size()) {
      Fail(ErrorCode::kInvalidArgument, "the ", name,
           " need one entry for each axis of the window.");
    }
    return list;
  };
  return {read("window", 1), read("strides", 1), read("dilations", 1), read("pads_before", 0),
          read("pads_after", 0)};
}

std::vector<AttributeSpec> Window::Specs(const std::vector<AttributeSpec>& more) {
  std::vector<AttributeSpec> specs;
  for (const char* name : {"window", "strides", "dilations", "pads_before", "pads_after"}) {
    specs.push_back({name, AttributeType::kDims});
  }
  specs.insert(specs.end(), more.begin(), more.end());
  return specs;
}

Attributes Window::ToAttributes(Attributes more) const {
  more.insert({{"window", size},
               {"strides", strides},
               {"dilations", dilations},
               {"pads_before", before},
               {"pads_after", after}});
  return more;
}

Dims Window::Positions(const Dims& input) const {
  if (std::ssize(input) != rank()) {
    Fail(ErrorCode::kShapeMismatch, "the window ", Bracketed(size),
         " does not have the rank of the spatial shape ", Bracketed(input), ".");
  }
  Dims positions;
  for (int axis = 0; axis < rank(); ++axis) {
    const Dim slack = before[axis] + input[axis] + after[axis] - Reach(axis);
    if (IsNegative(slack) == 1) {
      Fail(ErrorCode::kShapeMismatch, "the window ", Bracketed(size), " with the dilations ",
           Bracketed(dilations), " does not fit in the spatial shape ", Bracketed(input),
           ".\nPad the input, or use a smaller window.");
    }
    positions.push_back(slack / strides[axis] + 1);
  }
  return positions;
}

Dims SpatialShape(const SDVariable& x) {
  RequireRank(x, 3, 5, "[batch, channels, one to three spatial axes]");
  return {x.shape().begin() + 2, x.shape().end()};
}

Dims Channeled(const Dim& batch, const Dim& channels, const Dims& rest) {
  Dims shape = {batch, channels};
  shape.insert(shape.end(), rest.begin(), rest.end());
  return shape;
}

}  // namespace cotangent
