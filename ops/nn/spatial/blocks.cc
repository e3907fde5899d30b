#include "cotangent/ops/nn/spatial/blocks.h"

#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

using Op = const NodeView&;

// Where the places of a block go among [batch, channels]: at `position`, and into `axis`.
struct Destination {
  int position;
  int axis;
};

constexpr Destination kBeforeBatch = {0, 0};
constexpr Destination kBeforeChannels = {1, 1};
constexpr Destination kAfterChannels = {2, 1};

const Dims& PerSpatialAxis(Op op, std::string_view name, int64_t least) {
  const Dims& list = op.Get<Dims>(name);
  RequireAtLeast(list, least, Text("the ", name));
  if (list.size() != SpatialShape(op.input()).size()) {
    Fail(ErrorCode::kShapeMismatch, "the ", name, " ", Bracketed(list),
         " needs an entry for each spatial axis, but ", op.input(), ".");
  }
  return list;
}

const Dims& Block(Op op) { return PerSpatialAxis(op, "block", 1); }

// [batch, channels, blocks, places, blocks, places, ...], from [batch, channels, blocks...].
Dims Interleaved(const Dims& coarse, const Dims& block) {
  Dims shape = Part(coarse, 0, 2);
  for (size_t i = 0; i < block.size(); ++i) shape.insert(shape.end(), {coarse[2 + i], block[i]});
  return shape;
}

// The same with each pair as one axis.
Dims Enlarged(Dims coarse, const Dims& block) {
  for (size_t i = 0; i < block.size(); ++i) coarse[2 + i] = coarse[2 + i] * block[i];
  return coarse;
}

// The permutation of interleaved axes that gathers the places at their destination.
Dims GatheringOrder(size_t spatial_rank, Destination destination) {
  Dims order = {0, 1};
  Dims places;
  for (size_t i = 0; i < spatial_rank; ++i) {
    order.emplace_back(2 + 2 * i);
    places.emplace_back(3 + 2 * i);
  }
  order.insert(order.begin() + destination.position, places.begin(), places.end());
  return order;
}

SDVariable FromSpace(const SDVariable& x, const Dims& block, Destination to) {
  Dims coarse = x.shape();
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Dim& size = block[axis - 2];
    coarse[axis] = x.dim(axis) / size;
    if (!MayBeEqual(coarse[axis] * size, x.dim(axis))) {
      Fail(ErrorCode::kShapeMismatch, "blocks of ", Bracketed(block),
           " do not tile the spatial shape ", Bracketed(SpatialShape(x)),
           ".\nPad it to a multiple of the block.");
    }
  }
  const SDVariable gathered =
      Transpose(Reshape(x, Interleaved(coarse, block)), GatheringOrder(block.size(), to));
  coarse[to.axis] = coarse[to.axis] * Product(block);
  return Reshape(gathered, coarse);
}

SDVariable ToSpace(const SDVariable& x, const Dims& block, Destination from) {
  RequireDivisible(x, from.axis, Product(block), "places of a block");
  Dims coarse = x.shape();
  coarse[from.axis] = coarse[from.axis] / Product(block);
  Dims gathered = coarse;
  gathered.insert(gathered.begin() + from.position, block.begin(), block.end());
  const Dims order = InverseOrder(GatheringOrder(block.size(), from));
  return Reshape(Transpose(Reshape(x, gathered), order), Enlarged(coarse, block));
}

const auto& kDepthAttributes = *new std::vector<AttributeSpec>{
    {"block", AttributeType::kDims}, {"channel_major", AttributeType::kBool}};

Destination Depth(Op op) {
  return op.Get<bool>("channel_major") ? kAfterChannels : kBeforeChannels;
}

const OpDescriptor& kSpaceToDepth = RegisterOp({
    .name = "space_to_depth",
    .summary = "Moves the elements of each spatial block into the channels.",
    .attributes = kDepthAttributes,
    .decompose = [](Op op, const Variables& x) -> Variables {
      return {FromSpace(x[0], Block(op), Depth(op))};
    },
});

const OpDescriptor& kDepthToSpace = RegisterOp({
    .name = "depth_to_space",
    .summary = "Spreads the channels of each position over a spatial block.",
    .attributes = kDepthAttributes,
    .decompose = [](Op op, const Variables& x) -> Variables {
      return {ToSpace(x[0], Block(op), Depth(op))};
    },
});

const auto& kBatchAttributes =
    *new std::vector<AttributeSpec>{{"block", AttributeType::kDims},
                                    {"pads_before", AttributeType::kDims},
                                    {"pads_after", AttributeType::kDims}};

Dims Pads(Op op, std::string_view name) { return Channeled(0, 0, PerSpatialAxis(op, name, 0)); }

const OpDescriptor& kSpaceToBatch = RegisterOp({
    .name = "space_to_batch",
    .summary = "Pads x, and moves the elements of each spatial block into the batch.",
    .attributes = kBatchAttributes,
    .decompose = [](Op op, const Variables& x) -> Variables {
      const SDVariable padded = Pad(x[0], Pads(op, "pads_before"), Pads(op, "pads_after"));
      return {FromSpace(padded, Block(op), kBeforeBatch)};
    },
});

const OpDescriptor& kBatchToSpace = RegisterOp({
    .name = "batch_to_space",
    .summary = "Spreads examples over spatial blocks, and crops the result.",
    .attributes = kBatchAttributes,
    .decompose = [](Op op, const Variables& x) -> Variables {
      const Dims before = Pads(op, "pads_before");
      const Dims after = Pads(op, "pads_after");
      SDVariable y = ToSpace(x[0], Block(op), kBeforeBatch);
      for (int axis = 2; axis < y.rank(); ++axis) {
        const Dim kept = y.dim(axis) - before[axis] - after[axis];
        RequireAtLeast({kept}, 0, "with the pads taken off, a size of the result");
        y = SplitSizes(y, {before[axis], kept, after[axis]}, axis)[1];
      }
      return {y};
    },
});

const OpDescriptor& kUpsample = RegisterOp({
    .name = "upsample",
    .summary = "Repeats each element to fill a spatial block.",
    .attributes = {{"block", AttributeType::kDims}},
    .decompose = [](Op op, const Variables& x) -> Variables {
      const Dims& block = Block(op);
      const Dims& coarse = x[0].shape();
      const SDVariable single = Reshape(x[0], Interleaved(coarse, Dims(block.size(), 1)));
      return {Reshape(BroadcastTo(single, Interleaved(coarse, block)), Enlarged(coarse, block))};
    },
});

// A block and its pads are spelt as those of a window are.
SDVariable ApplyToBlocks(const OpDescriptor& op, const Input& x, const Dims& block,
                         const SpaceToBatchOptions& options, Attributes attributes = {}) {
  return InChannelsFirst(op, x, options.channels_last, [&](const Input& image) {
    const Window window = BeforeNode(op, x.location(), [&] {
      return Window::For(SpatialShape(image), block, {.pads = options.pads});
    });
    attributes.emplace("block", window.size);
    if (&op == &kSpaceToBatch || &op == &kBatchToSpace) {
      attributes.insert({{"pads_before", window.before}, {"pads_after", window.after}});
    }
    return Apply(op, {image}, std::move(attributes));
  });
}

}  // namespace

SDVariable SpaceToDepth(const Input& x, const Dims& block, SpaceToDepthOptions options) {
  return ApplyToBlocks(kSpaceToDepth, x, block, {.channels_last = options.channels_last},
                       {{"channel_major", options.channel_major}});
}

SDVariable DepthToSpace(const Input& x, const Dims& block, SpaceToDepthOptions options) {
  return ApplyToBlocks(kDepthToSpace, x, block, {.channels_last = options.channels_last},
                       {{"channel_major", options.channel_major}});
}

SDVariable SpaceToBatch(const Input& x, const Dims& block, const SpaceToBatchOptions& options) {
  return ApplyToBlocks(kSpaceToBatch, x, block, options);
}

SDVariable BatchToSpace(const Input& x, const Dims& block, const SpaceToBatchOptions& options) {
  return ApplyToBlocks(kBatchToSpace, x, block, options);
}

SDVariable Upsample(const Input& x, const Dims& block, UpsampleOptions options) {
  return ApplyToBlocks(kUpsample, x, block, {.channels_last = options.channels_last});
}

}  // namespace cotangent
