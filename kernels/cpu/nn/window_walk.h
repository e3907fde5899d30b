// A convolution, its two adjoints and pooling as gathered products, on images whose channels come
// last.
//
// Nothing is padded, unfolded or tabulated. Instead the rows of a product fall into classes that
// meet the same terms: the inside of an image, each of its edges and corners, each phase of a
// stride. So no arithmetic is spent on padding, or on the zeros of a transposed convolution. The
// rows and the terms of a class are both evenly spaced along each axis, and follow from a formula.

#ifndef COTANGENT_KERNELS_CPU_NN_WINDOW_WALK_H_
#define COTANGENT_KERNELS_CPU_NN_WINDOW_WALK_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/kernels/cpu/gathered_product.h"
#include "cotangent/kernels/cpu/nn/window_geometry.h"
#include "cotangent/kernels/cpu/panels.h"

namespace cotangent::cpu {

// Pixels and positions are numbered in C order through the whole batch, and taps in C order through
// the window.
class WindowWalk {
 public:
  // A row is a position, a term is a tap, and `a` is the image.
  static WindowWalk Forward(const WindowGeometry& geometry);
  // A row is a pixel of the image, a term is a tap, and `a` has the positions. The taps are
  // numbered in reverse.
  static WindowWalk Transposed(const WindowGeometry& geometry);
  // A row is a tap, a term is a position, and `a` is the image.
  static WindowWalk OverPositions(const WindowGeometry& geometry);

  // How far apart consecutive pixels, positions or taps lie in each array of the product.
  struct Pitches {
    int64_t a;
    int64_t b;
    int64_t c;
  };
  using Visitor = absl::FunctionRef<void(GatheredProduct&)>;

  // Visits the classes of the rows in `part`, or for `OverPositions` those of all rows with the
  // terms in `part`. The visitor adds the loop over the channels.
  void ForEachClass(Interval part, Pitches pitches, Visitor visit) const;

  // The size of the largest whole lines, planes or images within `most` of what `part` counts. A
  // part that is cut between those has the fewest classes.
  int64_t LargestUnit(int64_t most) const;

 private:
  // Along one axis, row i and term j meet index (i * per_row + j * per_term - shift) / divisor of
  // `a`, if that is a whole number within its size. Either `per_row` or `divisor` is 1.
  struct Axis {
    int64_t a_size;
    int64_t terms;
    int64_t rows;
    int64_t per_row;
    int64_t per_term;
    int64_t shift = 0;
    int64_t divisor = 1;
  };
  class Traversal;

  WindowWalk(std::vector<Axis> axes, bool cuts_terms)
      : axes_(std::move(axes)), cuts_terms_(cuts_terms) {}

  int64_t CutSize(const Axis& axis) const { return cuts_terms_ ? axis.terms : axis.rows; }

  std::vector<Axis> axes_;  // The batch, and then the spatial axes.
  bool cuts_terms_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_WINDOW_WALK_H_
