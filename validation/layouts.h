// Inputs for testing that code gives the same values however its arrays lie in memory.

#ifndef COTANGENT_VALIDATION_LAYOUTS_H_
#define COTANGENT_VALIDATION_LAYOUTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// An array, and words for its layout to put in a test's message.
struct LaidOutArray {
  NDArray array;
  std::string description;
};

// Copies of `values`, each in memory of its own and in another layout: c and f order; blocks of
// larger arrays; tensors along the axes of an array of higher rank; permuted, reshaped, reversed
// and strided views. What surrounds a view is NaN if it can be, so that reading past it shows.
std::vector<LaidOutArray> AllLayouts(const NDArray& values);

// Every shape of that rank that is made of 1s and 2s, and a random one with sizes from 2 to 7.
std::vector<Shape> VaryingShapes(int rank, uint64_t seed = 0);

// Every shape that broadcasts to `shape`: with any sizes 1, and without any leading axes.
std::vector<Shape> ShapesThatBroadcastTo(const Shape& shape);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_LAYOUTS_H_
