// Each axis is classified by itself, and the classes of an image are the products of those.

#include "cotangent/kernels/cpu/nn/window_walk.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace cotangent::cpu {
namespace {

// `count` indices, from `first` on and `step` apart.
struct Progression {
  int64_t first;
  int64_t count;
  int64_t step = 1;
};

// How many of start, start + step, start + 2 step and so on are less than `bound`.
int64_t CountBelow(int64_t bound, int64_t start, int64_t step) {
  if (start >= bound) return 0;
  return step == 1 ? bound - start : (bound - 1 - start) / step + 1;
}

// The x in [0, modulus) for which factor * x = value (mod modulus), by Euclid's algorithm. The
// factor and the modulus have no common divisor.
int64_t DivideModulo(int64_t value, int64_t factor, int64_t modulus) {
  int64_t inverse = 0;
  int64_t next_inverse = 1;
  for (int64_t remainder = modulus, next = factor % modulus; next != 0;) {
    inverse = std::exchange(next_inverse, inverse - remainder / next * next_inverse);
    remainder = std::exchange(next, remainder % next);
  }
  const auto x = static_cast<int64_t>(__int128_t{value} * inverse % modulus);
  return x < 0 ? x + modulus : x;
}

}  // namespace

// Chooses a class along each axis in turn, and visits the product of the choices.
class WindowWalk::Traversal {
 public:
  Traversal(const WindowWalk& walk, Pitches pitches, Visitor visit)
      : walk_(walk), visit_(visit), levels_(walk.axes_.size()) {
    int64_t unit = 1;
    for (size_t i = levels_.size(); i-- > 0;) {
      const Axis& axis = walk.axes_[i];
      levels_[i].pitches = pitches;
      levels_[i].unit = unit;
      pitches = {pitches.a * axis.a_size, pitches.b * axis.terms, pitches.c * axis.rows};
      unit *= walk.CutSize(axis);
    }
  }

  // `part` counts over the axes from `axis` on. It is cut into whole units, and two ragged ends.
  void Split(size_t axis, Interval part) {
    if (axis == levels_.size()) return Visit();
    const int64_t unit = levels_[axis].unit;
    if (unit == 1) return Classify(axis, part, {0, 1});
    const Interval whole = {CeilDiv(part.begin, unit), part.end / unit};
    const int64_t head = part.begin - (whole.begin - 1) * unit;
    const int64_t tail = part.end - whole.end * unit;
    if (whole.size() < 0) return Classify(axis, {whole.end, whole.begin}, {head, tail});
    if (head < unit) Classify(axis, {whole.begin - 1, whole.begin}, {head, unit});
    if (whole.size() > 0) Classify(axis, whole, {0, unit});
    if (tail > 0) Classify(axis, {whole.end, whole.end + 1}, {0, tail});
  }

 private:
  // Evenly spaced rows and terms, with the index of `a` that the first of each meet, and its steps.
  struct Lattice {
    Progression rows;
    Progression terms;
    int64_t a;
    int64_t a_per_row;
    int64_t a_per_term;
  };
  struct Level {
    Pitches pitches;
    int64_t unit;  // What one index of this axis counts for in a part.
    Lattice chosen;
  };

  // Takes the indices `own` of this axis, and with each the part `inner` of the later axes.
  void Classify(size_t index, Interval own, Interval inner) {
    const Axis& axis = walk_.axes_[index];
    const Interval rows = walk_.cuts_terms_ ? Interval{0, axis.rows} : own;
    const Interval terms = walk_.cuts_terms_ ? own : Interval{0, axis.terms};
    if (axis.divisor == 1) {
      const int64_t a = rows.begin * axis.per_row - axis.shift + terms.begin * axis.per_term;
      return Clip(
          index,
          {{rows.begin, rows.size()}, {terms.begin, terms.size()}, a, axis.per_row, axis.per_term},
          inner);
    }
    // Each phase of the stride has terms of its own, or none.
    const int64_t common = std::gcd(axis.divisor, axis.per_term);
    const int64_t term_step = axis.divisor / common;
    const int64_t a_per_term = axis.per_term / common;
    for (int64_t row = rows.begin; row < rows.begin + std::min(rows.size(), axis.divisor); ++row) {
      const int64_t gap = axis.shift - row;
      const int64_t term =
          gap % common == 0 ? DivideModulo(gap / common, a_per_term, term_step) : axis.terms;
      const int64_t count = CountBelow(axis.terms, term, term_step);
      const int64_t a = count == 0 ? 0 : (term * axis.per_term - gap) / axis.divisor;
      Clip(index,
           {{row, CountBelow(rows.end, row, axis.divisor), axis.divisor},
            {term, count, term_step},
            a,
            1,
            a_per_term},
           inner);
    }
  }

  // Cuts the rows into classes, by which of their terms lie inside `a`.
  void Clip(size_t index, const Lattice& all, Interval inner) {
    const int64_t size = walk_.axes_[index].a_size;
    for (int64_t done = 0, count = 0; done < all.rows.count; done += count) {
      const int64_t a = all.a + done * all.a_per_row;
      count = all.rows.count - done;
      // The terms below a bound stay the same until the last of them crosses it.
      const auto terms_below = [&](int64_t bound) {
        const int64_t terms = std::min(CountBelow(bound, a, all.a_per_term), all.terms.count);
        if (terms == 0) return terms;
        count = std::min(count, CountBelow(bound, a + (terms - 1) * all.a_per_term, all.a_per_row));
        return terms;
      };
      const int64_t skipped = terms_below(0);
      const int64_t inside = terms_below(size) - skipped;
      Lattice& chosen = levels_[index].chosen;
      chosen = {.rows = {all.rows.first + done * all.rows.step, count, all.rows.step}};
      if (inside > 0) {
        chosen.terms = {all.terms.first + skipped * all.terms.step, inside, all.terms.step};
        chosen.a = a + skipped * all.a_per_term;
        chosen.a_per_row = all.a_per_row;
        chosen.a_per_term = all.a_per_term;
      }
      Split(index + 1, inner);
    }
  }

  void Visit() const {
    GatheredProduct product;
    for (const auto& [pitches, unit, chosen] : levels_) {
      const auto& [rows, terms, a, a_per_row, a_per_term] = chosen;
      product.a_origin += a * pitches.a;
      product.b_origin += terms.first * pitches.b;
      product.c_origin += rows.first * pitches.c;
      // A step that is never taken may be too long to multiply.
      if (rows.count > 1)
        product.rows.AddInner({rows.count, {a_per_row * pitches.a, rows.step * pitches.c}});
      if (terms.count != 1)
        product.terms.AddInner({terms.count, {a_per_term * pitches.a, terms.step * pitches.b}});
    }
    visit_(product);
  }

  const WindowWalk& walk_;
  Visitor visit_;
  absl::InlinedVector<Level, 8> levels_;
};

WindowWalk WindowWalk::Forward(const WindowGeometry& g) {
  std::vector<Axis> axes = {{g.batch, 1, g.batch, 1, 1}};
  for (size_t i = 0; i < g.image.size(); ++i) {
    axes.push_back(
        {g.image[i], g.window[i], g.positions[i], g.strides[i], g.dilations[i], g.before[i]});
  }
  return {std::move(axes), false};
}

WindowWalk WindowWalk::Transposed(const WindowGeometry& g) {
  std::vector<Axis> axes = {{g.batch, 1, g.batch, 1, 1}};
  for (size_t i = 0; i < g.image.size(); ++i) {
    const int64_t shift = (g.window[i] - 1) * g.dilations[i] - g.before[i];
    axes.push_back(
        {g.positions[i], g.window[i], g.image[i], 1, g.dilations[i], shift, g.strides[i]});
  }
  return {std::move(axes), false};
}

WindowWalk WindowWalk::OverPositions(const WindowGeometry& g) {
  std::vector<Axis> axes = Forward(g).axes_;
  for (Axis& axis : axes) {
    std::swap(axis.terms, axis.rows);
    std::swap(axis.per_term, axis.per_row);
  }
  return {std::move(axes), true};
}

void WindowWalk::ForEachClass(Interval part, Pitches pitches, Visitor visit) const {
  Traversal(*this, pitches, visit).Split(0, part);
}

int64_t WindowWalk::LargestUnit(int64_t most) const {
  int64_t unit = 1;
  for (size_t i = axes_.size() - 1; i > 0 && unit * CutSize(axes_[i]) <= most; --i)
    unit *= CutSize(axes_[i]);
  return unit;
}

}  // namespace cotangent::cpu
