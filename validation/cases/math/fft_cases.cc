#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/signal/fft.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddFftCases(CaseTable& table) {
  using enum ErrorCode;
  using enum FftScaling;

  const auto plain = [](In x) { return Fft(x[0]); };
  table.Add("dft", "the primitive itself", {"[[1, 0], [0, 2], [3, 0], [0, 0]]"},
            [](In x) { return Apply(ops::kDft, {x[0]}, {{"inverse", false}}); },
            {"[[4, 2], [0, 0], [4, -2], [-4, 0]]"});
  table.AddGolden("fft", "a power of two", plain);
  table.AddGolden("fft", "padded to a prime, along the first axis",
                  [](In x) { return Fft(x[0], {.axis = 0, .length = 5, .scaling = kForward}); });
  table.Add("fft", "one value", {"[[2, -3]]"}, plain, {"[[2, -3]]"});
  table.Add("fft", "no rows", {Counting({0, 3, 2})}, plain, {Counting({0, 3, 2})});
  table.Refuse("fft", "real values", {"[[1, 2, 3]]"}, plain, kShapeMismatch, "complex values");
  table.Refuse("fft", "no length", {Counting({0, 2})}, plain, kInvalidArgument, "1 or more");
  table.Refuse(
      "fft", "the axis of the parts", {"[[1, 2]]"}, [](In x) { return Fft(x[0], {.axis = 1}); },
      kOutOfRange, "axis 1 is out of range");

  table.Add("inverse_fft", "cut to a fed length",
            {"[[4, 0], [0, 4], [8, 0], [0, 0], [9, 9]]", Setting("4")},
            [](In x) { return InverseFft(x[0], {.length = AsDims(x[1])[0]}); },
            {"[[3, 1], [-2, 0], [3, -1], [0, 0]]"});
  table.AddGolden("inverse_fft", "a length with two factors",
                  [](In x) { return InverseFft(x[0]); });

  table.AddGolden("real_fft", "an odd and an even length", [](In x) {
    return std::vector{RealFft(x[0], {.axis = 0}), RealFft(x[0], {.scaling = kOrthonormal})};
  });
  table.Refuse(
      "real_fft", "integers", {Int64s("[1]")}, [](In x) { return RealFft(x[0]); }, kTypeMismatch,
      "needs floats");

  table.AddGolden("inverse_real_fft", "an even, an odd and a padded length", [](In x) {
    return std::vector{InverseRealFft(x[0]),
                       InverseRealFft(x[0], {.length = 5, .scaling = kOrthonormal}),
                       InverseRealFft(x[0], {.axis = 0, .length = 6, .scaling = kForward})};
  });
}

const CaseFamily kCases(AddFftCases);

}  // namespace
}  // namespace cotangent
