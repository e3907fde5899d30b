#include "cotangent/core/compare.h"

#include <cmath>
#include <cstring>
#include <iomanip>
#include <limits>
#include <numeric>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/residency.h"

namespace cotangent {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// By how much the difference exceeds the tolerance; not positive for close values.
double Excess(double actual, double expected, Tolerance tolerance) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) return kInfinity;
  return std::abs(actual - expected) - tolerance.absolute - tolerance.relative * std::abs(expected);
}

// Of arrays of which one at least holds strings. The two values are NaN.
std::optional<Difference> FindOtherString(const NDArray& actual, const NDArray& expected) {
  const std::vector<std::string> a = actual.ToStrings();
  const std::vector<std::string> b = expected.ToStrings();
  const int64_t misses = std::transform_reduce(a.begin(), a.end(), b.begin(), int64_t{0},
                                               std::plus<>(), std::not_equal_to<>());
  if (misses == 0) return std::nullopt;
  const int64_t first = std::ranges::mismatch(a, b).in1 - a.begin();
  return Difference{misses, Unravel(first, actual.shape()), std::nan(""), std::nan("")};
}

bool HoldsStrings(const NDArray& array) { return array.dtype() == DataType::kString; }

}  // namespace

std::optional<Difference> FindDifference(const NDArray& actual, const NDArray& expected,
                                         Tolerance tolerance) {
  if (actual.shape() != expected.shape()) {
    Fail(ErrorCode::kShapeMismatch, "cannot compare the shapes ", Bracketed(actual.shape()),
         " and ", Bracketed(expected.shape()), ".");
  }
  if (HoldsStrings(actual) || HoldsStrings(expected)) return FindOtherString(actual, expected);
  std::vector<double> excess = actual.ToVector<double>();
  const std::vector<double> wanted = expected.ToVector<double>();
  if (IsFloat(actual.dtype()) || IsFloat(expected.dtype())) {
    for (size_t i = 0; i < excess.size(); ++i) excess[i] = Excess(excess[i], wanted[i], tolerance);
  } else {
    // The doubles tell signs apart, and the low 64 bits tell neighbours beyond 2^53 apart.
    const std::vector<uint64_t> a = actual.ToVector<uint64_t>();
    const std::vector<uint64_t> b = expected.ToVector<uint64_t>();
    for (size_t i = 0; i < a.size(); ++i)
      excess[i] = std::abs(excess[i] - wanted[i]) + (a[i] != b[i]);
  }

  const auto misses = std::ranges::count_if(excess, [](double e) { return e > 0; });
  if (misses == 0) return std::nullopt;
  const int64_t worst = std::ranges::max_element(excess) - excess.begin();
  const Shape index = Unravel(worst, actual.shape());
  return Difference{misses, index, actual.Get(index), wanted[worst]};
}

std::optional<std::string> DescribeDifference(const NDArray& actual, const NDArray& expected,
                                              Tolerance tolerance) {
  if (actual.shape() != expected.shape()) {
    return Text("the shape is ", Bracketed(actual.shape()), ", expected ",
                Bracketed(expected.shape()));
  }
  if (HoldsStrings(actual) != HoldsStrings(expected)) {
    return Text("the type is ", actual.dtype(), ", expected ", expected.dtype());
  }
  const std::optional<Difference> difference = FindDifference(actual, expected, tolerance);
  if (!difference) return std::nullopt;
  // Printed in its own type, since a double cannot tell large integers apart.
  const auto worst = [&](NDArray array) {
    for (const int64_t position : difference->index) array = array.At(position);
    return array;
  };
  return Text(std::setprecision(10), difference->count, " of ", actual.size(),
              " elements differ; at ", Bracketed(difference->index), " the value is ",
              worst(actual), ", expected ", worst(expected));
}

bool AllClose(const NDArray& actual, const NDArray& expected, Tolerance tolerance) {
  return !DescribeDifference(actual, expected, tolerance);
}

bool Identical(const NDArray& a, const NDArray& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  const NDArray x = a.To(Device::kCpu).Contiguous();
  const NDArray y = b.To(Device::kCpu).Contiguous();
  return Residency::AddressOf(x) == Residency::AddressOf(y) ||
         (Residency::HeadOf(x) == Residency::HeadOf(y) &&
          std::memcmp(Residency::Borrowed(x).raw_data(), Residency::Borrowed(y).raw_data(),
                      x.bytes()) == 0);
}

}  // namespace cotangent
