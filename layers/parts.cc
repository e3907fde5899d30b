#include "cotangent/layers/parts.h"

#include "cotangent/core/message.h"

namespace cotangent::nn {

void RequireCount(const Context& layer, std::string_view setting, int64_t value) {
  if (value >= 1) return;
  layer.Refuse(ErrorCode::kInvalidArgument, Text(setting, " must be at least 1, not ", value, "."));
}

void RequireFraction(const Context& layer, std::string_view setting, double value) {
  if (value >= 0 && value <= 1) return;
  layer.Refuse(ErrorCode::kInvalidArgument,
               Text(setting, " must be from 0 to 1, not ", value, "."));
}

void RequireInput(const Context& layer, const SDVariable& x, std::string_view axes, int least,
                  int most) {
  if (!IsFloat(x.dtype())) {
    layer.Refuse(ErrorCode::kTypeMismatch,
                 Text("it takes floats, but ", x, ".\nUse Cast, or nn::Embedding for indices."));
  }
  if (x.rank() < least || x.rank() > most)
    layer.Refuse(ErrorCode::kShapeMismatch, Text("it takes ", axes, ", but ", x, "."));
}

}  // namespace cotangent::nn
