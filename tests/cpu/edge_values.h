// Operands on which arithmetic and casts are most likely to go wrong.

#ifndef COTANGENT_TESTS_CPU_EDGE_VALUES_H_
#define COTANGENT_TESTS_CPU_EDGE_VALUES_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// An odd number of values at and around the limits of every type, and the ties of the narrow
// floats.
inline NDArray EdgeValues(DataType dtype) {
  if (!IsFloat(dtype)) {
    std::vector<uint64_t> values = {
        0, 3, 100, 0x40400001, 0 - 0x40400001ULL, 0x40BFFFFF, 0x10100000001};
    for (const int bit : {0, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63}) {
      const uint64_t power = uint64_t{1} << bit;
      values.insert(values.end(), {power, power - 1, power + 1, 0 - power});
    }
    return NDArray::From<uint64_t>({std::ssize(values)}, values).Cast(dtype);
  }
  std::vector<double> values = {std::numeric_limits<double>::quiet_NaN()};
  for (const double x : {0.0,
                         0.1,
                         0.5,
                         1.0,
                         1.5,
                         2.5,
                         3.0,
                         7.0,
                         127.5,
                         255.9,
                         32768.0,
                         65519.0,
                         65520.0,
                         0x1p31,
                         0x1p32,
                         0x1p63,
                         0x1p64,
                         3e9,
                         1e19,
                         1e30,
                         1e300,
                         1e-40,
                         1e-310,
                         0x1p-25,
                         0x1.8p-24,
                         0x1.01p-25,
                         1 + 0x1p-11,
                         1 + 0x3p-11,
                         1 + 0x1p-11 + 0x1p-40,
                         1 + 0x1p-8,
                         1 + 0x3p-8,
                         1 + 0x3p-8 - 0x1p-40,
                         std::numeric_limits<double>::infinity()}) {
    values.insert(values.end(), {x, -x});
  }
  return NDArray::From<double>({std::ssize(values)}, values).Cast(dtype);
}

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CPU_EDGE_VALUES_H_
