// The operands and attributes of the ops `attention` and `attention_weights`, for the code that
// makes or lowers their nodes. Internal.

#ifndef COTANGENT_OPS_NN_ATTENTION_NODE_H_
#define COTANGENT_OPS_NN_ATTENTION_NODE_H_

#include <limits>
#include <vector>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/nn/attention.h"

namespace cotangent {

// All that a node says besides its query, key and value. Its further operands are the masks, and
// then, if it has a rate of dropout, the random key and the flag.
struct AttentionSettings {
  static constexpr int kMostMasks = 2;

  // From the options of a call with that query, whose graph gives dropout its random key.
  static AttentionSettings From(const AttentionOptions& options, const Input& query);
  // Of a node of either op, or of `attention_grad`.
  static AttentionSettings Of(const NodeView& op);

  // Adds a node of `op`, whose first operands are `inputs`.
  SDVariable Apply(const OpDescriptor& op, std::vector<Input> inputs) const;

  // In the order in which they apply. Floats are added to the scores. Where a bool is false, the
  // score becomes `hidden_score`.
  Variables masks;
  double hidden_score = -std::numeric_limits<double>::infinity();
  bool causal = false;
  Dim causal_offset;
  double scale = 0;  // Which stands for 1 / sqrt(width).

  double dropout = 0;
  SDVariable random_key;
  SDVariable training;

  // Imported models differ from `Attention` in these. A row is blind if all its scores are
  // -infinity, and a plain softmax makes that NaN. Some exporters then put zeros for any NaN.
  bool zero_blind_rows = true;
  bool zero_nan_rows = false;
};

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_ATTENTION_NODE_H_
