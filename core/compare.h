#ifndef COTANGENT_CORE_COMPARE_H_
#define COTANGENT_CORE_COMPARE_H_

#include <optional>
#include <string>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// `actual` is close to `expected` if |actual - expected| <= absolute + relative * |expected|.
struct Tolerance {
  double relative = 1e-5;
  double absolute = 1e-8;
};

// The elements of one array that are not close to those of another, and the worst of them.
struct Difference {
  int64_t count;
  std::vector<int64_t> index;
  double actual;
  double expected;
};

// Compares as `DescribeDifference` does. Throws if the shapes differ.
std::optional<Difference> FindDifference(const NDArray& actual, const NDArray& expected,
                                         Tolerance tolerance = {});

// How two arrays differ, naming the worst element and both its values, or nothing if they have
// the same shape and every element is close. Their types may differ. An infinity is close to
// itself alone, and so is NaN. Integers and strings are compared exactly.
std::optional<std::string> DescribeDifference(const NDArray& actual, const NDArray& expected,
                                              Tolerance tolerance = {});

// Whether `DescribeDifference` finds nothing.
bool AllClose(const NDArray& actual, const NDArray& expected, Tolerance tolerance = {});

// Whether the arrays have the same type, shape and bits, whatever their layouts.
bool Identical(const NDArray& a, const NDArray& b);

}  // namespace cotangent

#endif  // COTANGENT_CORE_COMPARE_H_
