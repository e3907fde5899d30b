// The layers that have tuned kernels, against PyTorch.

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/attention.h"
#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/rules/window_rules.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddLayerCases(CaseTable& table) {
  table.AddGolden("matmul", "leading axes of other ranks", [](In x) { return MatMul(x[0], x[1]); });
  table.AddGolden("conv2d", "every setting differs by axis", [](In x) {
    return Conv2d(x[0], x[1], x[2],
                  {.strides = {2, 1}, .dilations = {2, 1}, .pads = {0, 1}, .groups = 2});
  });
  table.Add("convolution", "the primitive itself", {"[[[1, 2, 3, 4]]]", "[[[1, 10]]]"},
            [](In x) {
              const Window window = Window::For({4}, {2}, {.padding = Padding::kSameUpper});
              return Apply(ops::kConvolution, {x[0], x[1]}, window.ToAttributes({{"groups", 1}}));
            },
            {"[[[21, 32, 43, 4]]]"});
  table.AddGolden("max_pool", "every setting differs by axis", [](In x) {
    return MaxPool(x[0], {2, 3},
                   {.strides = {2, 1}, .dilations = {2, 1}, .pads = {0, 1}, .ceil_mode = true});
  });
  table.AddGolden("layer_norm", "two axes", [](In x) { return LayerNorm(x[0], x[1], x[2]); });
  table.AddGolden("attention", "causal heads",
                  [](In x) { return Attention(x[0], x[1], x[2], {.causal = true}); });
  table.AddGolden("log_softmax", "a middle axis", [](In x) { return LogSoftmax(x[0], 1); });
}

const CaseFamily kCases(AddLayerCases);

}  // namespace

}  // namespace cotangent
