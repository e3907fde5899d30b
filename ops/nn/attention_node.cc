#include "cotangent/ops/nn/attention_node.h"

#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/random/keys.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

AttentionSettings AttentionSettings::From(const AttentionOptions& options, const Input& query) {
  BeforeNode(ops::kAttention, query.location(), [&] {
    if (options.scale && !(*options.scale > 0)) {
      Fail(ErrorCode::kInvalidArgument, "the scale must be positive, not ", *options.scale, ".");
    }
  });
  AttentionSettings settings = {.causal = options.causal,
                                .causal_offset = options.causal_offset,
                                .scale = options.scale.value_or(0),
                                .dropout = options.dropout};
  if (options.mask.valid()) settings.masks.push_back(options.mask);
  if (options.dropout != 0) {
    Ir& ir = query.ir();
    settings.random_key = NewRandomKey(ir);
    settings.training = options.training.valid()
                            ? options.training
                            : ir.AddNode({&ops::kIsTraining.descriptor()}).front();
  }
  return settings;
}

AttentionSettings AttentionSettings::Of(const NodeView& op) {
  AttentionSettings settings = {.hidden_score = op.Get<double>("hidden_score"),
                                .causal = op.Get<bool>("causal"),
                                .causal_offset = op.Get<Dim>("causal_offset"),
                                .scale = op.Get<double>("scale"),
                                .dropout = op.Get<double>("dropout"),
                                .zero_blind_rows = op.Get<bool>("zero_blind_rows"),
                                .zero_nan_rows = op.Get<bool>("zero_nan_rows")};
  const int first = op.Is(ops::kAttentionWeights) ? 2 : 3;
  const int end = op.Is(ops::kAttentionGrad) ? GradientView(op).input_count() : op.input_count();
  const int masks = end - first - (settings.dropout != 0 ? 2 : 0);
  if (masks < 0 || masks > kMostMasks) {
    Fail(ErrorCode::kInvalidArgument, "it takes up to ", kMostMasks,
         " masks, and then a random key and a flag if it has a rate of dropout, but it has ", end,
         " operands.");
  }
  settings.masks = Part(op.inputs(), first, masks);
  if (settings.dropout != 0) {
    settings.random_key = op.input(end - 2);
    settings.training = op.input(end - 1);
  }
  return settings;
}

SDVariable AttentionSettings::Apply(const OpDescriptor& op, std::vector<Input> inputs) const {
  inputs.insert(inputs.end(), masks.begin(), masks.end());
  if (dropout != 0) inputs.insert(inputs.end(), {random_key, training});
  Attributes attributes = {{"causal", causal},
                           {"scale", scale},
                           {"causal_offset", causal_offset},
                           {"dropout", dropout},
                           {"hidden_score", hidden_score},
                           {"zero_blind_rows", zero_blind_rows},
                           {"zero_nan_rows", zero_nan_rows}};
  return ApplyAll(op, inputs, std::move(attributes)).front();
}

}  // namespace cotangent
