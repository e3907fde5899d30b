// Products whose left operand is a matrix only by description, like the windows of an image.

#ifndef COTANGENT_KERNELS_CPU_GATHERED_PRODUCT_H_
#define COTANGENT_KERNELS_CPU_GATHERED_PRODUCT_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"

namespace cotangent::cpu {

// Offsets into the left operand of a product, and into one of its other two arrays.
struct Offsets {
  int64_t a;
  int64_t other;
};

struct Loop {
  int64_t count;
  Offsets step;
};

// Nested loops that step through two arrays. It has one iteration until loops are added.
class LoopNest {
 public:
  // Adds a loop inside the others. It merges with the innermost if it fills that one's steps.
  void AddInner(Loop loop) {
    if (loop.count == 1) return;
    size_ *= loop.count;
    if (inner_.step.a == loop.count * loop.step.a &&
        inner_.step.other == loop.count * loop.step.other) {
      loop.count *= inner_.count;
    } else if (inner_.count != 1) {
      outer_.push_back(inner_);
    }
    inner_ = loop;
  }

  int64_t size() const { return size_; }
  const Loop& inner() const { return inner_; }
  std::span<const Loop> outer() const { return outer_; }  // The outermost comes first.

 private:
  absl::InlinedVector<Loop, 8> outer_;
  Loop inner_ = {1, {1, 1}};
  int64_t size_ = 1;
};

// Goes through the iterations of some loops, and starts again after the last.
class Odometer {
 public:
  explicit Odometer(std::span<const Loop> loops) : loops_(loops), indices_(loops.size()) {}

  Offsets Next() {
    const Offsets current = at_;
    for (size_t i = loops_.size(); i-- > 0;) {
      const auto [count, step] = loops_[i];
      if (++indices_[i] < count) {
        at_ = {at_.a + step.a, at_.other + step.other};
        break;
      }
      at_ = {at_.a - (count - 1) * step.a, at_.other - (count - 1) * step.other};
      indices_[i] = 0;
    }
    return current;
  }

 private:
  std::span<const Loop> loops_;
  absl::InlinedVector<int64_t, 8> indices_;
  Offsets at_ = {};
};

// The same for all the loops of a nest, with a short path for the innermost.
class NestCursor {
 public:
  explicit NestCursor(const LoopNest& nest) : outer_(nest.outer()), inner_(nest.inner()) {}

  Offsets Next() {
    if (left_ == 0) {
      at_ = outer_.Next();
      left_ = inner_.count;
    }
    const Offsets current = at_;
    at_ = {at_.a + inner_.step.a, at_.other + inner_.step.other};
    --left_;
    return current;
  }

 private:
  Odometer outer_;
  Loop inner_;
  Offsets at_ = {};
  int64_t left_ = 0;
};

// For each of `rows`, c[row.other] is the sum over `terms` of a[row.a + term.a] * b[term.other].
// There is at least one row. There may be no terms.
struct GatheredProduct {
  // What every index into the three arrays counts from.
  int64_t a_origin = 0;
  int64_t b_origin = 0;
  int64_t c_origin = 0;
  LoopNest rows;
  LoopNest terms;
  bool accumulates = false;  // Whether it adds to c.
};

// Terms as the kernels take them: runs of `loop.count`, from each of `starts` on.
struct TermRuns {
  std::span<const Offsets> starts;
  Loop loop;
};

// Calls `body(runs, accumulates)` for the terms of `product`, a limited number of runs at a time,
// and at least once. The starts include the origins.
template <typename Body>
[[gnu::always_inline]] inline void ForEachBatchOfTerms(const GatheredProduct& product,
                                                       const Body& body) {
  const LoopNest& terms = product.terms;
  std::array<Offsets, 128> starts;
  Odometer outer(terms.outer());
  int64_t left = terms.size() == 0 ? 0 : terms.size() / terms.inner().count;
  bool accumulates = product.accumulates;
  do {
    const std::span batch = std::span(starts).first(std::min(left, std::ssize(starts)));
    for (Offsets& start : batch) {
      const Offsets at = outer.Next();
      start = {product.a_origin + at.a, product.b_origin + at.other};
    }
    body(TermRuns{batch, terms.inner()}, accumulates);
    left -= std::ssize(batch);
    accumulates = true;
  } while (left > 0);
}

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_GATHERED_PRODUCT_H_
