#include "cotangent/ops/nn/recognized.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddRecognizedCases(CaseTable& table) {
  table.Add("self_gated", "both gates", {"[-1, 0, 2]"},
            [](In x) {
              return std::vector{SelfGated(x[0], {Gate::kErf, 0.5}),
                                 SelfGated(x[0], {Gate::kSigmoid, 1, 0.25})};
            },
            {"[-0.2397500610934767, 0, 1.842700792949715]",
             "[-0.2227001388253088, 0, 1.964027580075817]"});

  const auto halves = [](In x) { return RotaryEmbedding(x[0], x[1], x[2], Pairing::kHalves); };
  table.Add("rotary_embedding", "halves", {"[[1, 2, 3, 4], [0, 1, 0, -1]]", "[1, 2, 3, 4]", "0.5"},
            halves, {"[[-0.5, 2, 9.5, 17], [0, 2.5, 0, -3.5]]"});
  table.Add("rotary_embedding", "interleaved pairs", {"[[1, 2, 3, 4]]", "[2]", "[1, 2, 3, 4]"},
            [](In x) { return RotaryEmbedding(x[0], x[1], x[2], Pairing::kInterleaved); },
            {"[[0, 6, -6, 20]]"});
  table.Refuse("rotary_embedding", "an odd width", {"[1, 2, 3]", "1", "0"}, halves,
               ErrorCode::kShapeMismatch, "does not divide into 2 halves");
}

const CaseFamily kCases(AddRecognizedCases);

}  // namespace
}  // namespace cotangent
