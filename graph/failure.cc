#include "cotangent/graph/failure.h"

#include <algorithm>
#include <string>

#include "cotangent/graph/op_handles.h"

namespace cotangent {

SDVariable AddFailure(Ir& ir, const TensorType& type, const Error& error) {
  return ir
      .AddNode({&ops::kFail.descriptor(),
                {},
                {{"dtype", type.dtype},
                 {"shape", type.shape},
                 {"code", static_cast<int64_t>(error.code())},
                 {"message", std::string(error.what())}}})
      .front();
}

Error FailureOf(const NodeView& op) {
  const auto code =
      std::clamp<int64_t>(op.Get<int64_t>("code"), 0, static_cast<int>(ErrorCode::kLimitExceeded));
  return {static_cast<ErrorCode>(code), op.Get<std::string>("message")};
}

}  // namespace cotangent
