// A convolution and its two adjoints as gathered products, on images whose channels come last.
//
// Nothing is padded or unfolded. Instead the rows of a product are sorted into classes that meet
// the same taps: the inside of an image, each of its edges and corners, each phase of a stride. So
// no arithmetic is spent on padding, or on the zeros of a transposed convolution.

#ifndef COTANGENT_KERNELS_CPU_NN_WINDOW_TABLES_H_
#define COTANGENT_KERNELS_CPU_NN_WINDOW_TABLES_H_

#include <cstdint>
#include <vector>

#include "cotangent/kernels/cpu/nn/window_geometry.h"
#include "cotangent/kernels/cpu/panel_product.h"

namespace cotangent::cpu {

struct RowClass {
  std::vector<RowOffsets> rows;  // In ascending order.
  std::vector<Stretch> stretches;
};

// A row is a position of one image's result. The right operand is [taps * channels, filters].
std::vector<RowClass> ForwardClasses(const WindowGeometry& geometry, int64_t filters);

// A row is a pixel of one image's gradient. The right operand is [taps * filters, channels], with
// the taps in reverse order.
std::vector<RowClass> InputGradientClasses(const WindowGeometry& geometry, int64_t filters);

// A row is a tap and a channel, and the right operand is [images * positions, filters]. The
// elements of a stretch are a stride apart.
std::vector<RowClass> WeightGradientClasses(const WindowGeometry& geometry, int64_t filters,
                                            int64_t images);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_WINDOW_TABLES_H_
