// Which elements an op relates to which, as strided views. All sizes are known. Internal.

#ifndef COTANGENT_COMPILER_OP_LAYOUTS_H_
#define COTANGENT_COMPILER_OP_LAYOUTS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Where each element of a view lies, in C order.
std::vector<int64_t> OffsetsOf(const Layout& layout);

// The view of `large` at the positions that a slice or pad node relates to an array of shape
// `small`.
Layout GridView(const NodeView& op, Layout large, const Shape& small);

// The axes of a reduction's input: those that it keeps, and then those that it reduces.
AxisOrder ReducedAxesLast(const NodeView& op);

// For a gather or a scatter, where `shape` has the axes of the indices in the place of that axis of
// a table. Gives two layouts of that shape: the table's at position 0, and that of the indices.
std::pair<Layout, Layout> SpreadOver(const Shape& shape, Layout table, int axis,
                                     const Layout& indices);

// The terms of a product of two stacks of matrices, as three views of the shape
// [..., rows, depth, columns]. A depth of 1 broadcasts.
struct ProductTerms {
  ProductTerms(const Layout& left, const Layout& right, const Layout& result);

  Layout a;
  Layout b;
  Layout sums;
};

// An image [batch, channels, sizes...] with the padding of an op that slides a window over it.
struct PaddedImage {
  PaddedImage(const NodeView& op, const Shape& image);

  Shape shape;
  // Views of a dense array of that shape: the image itself, and what the window reads, as
  // [batch, channels, window..., positions...].
  Layout inside;
  Layout taps;
};

// The terms x w y of a convolution and of its two gradients, as three views of the shape
// [batch, groups, filters of a group, channels of a group, window..., positions...].
struct ConvolutionTerms {
  // `taps` are a `PaddedImage`'s. The other two may have any layout.
  ConvolutionTerms(const NodeView& op, const Layout& taps, const Layout& filters,
                   const Layout& result);

  Layout x;
  Layout w;
  Layout y;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_OP_LAYOUTS_H_
