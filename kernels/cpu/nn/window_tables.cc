// Each axis is classified by itself, and the classes of an image are the products of those.

#include "cotangent/kernels/cpu/nn/window_tables.h"

#include <functional>
#include <map>
#include <utility>

namespace cotangent::cpu {
namespace {

// An index of the left operand, and one of the result or of the right operand.
using Pair = std::pair<int64_t, int64_t>;
using Pairs = std::vector<Pair>;

// Indices that count over some axes. A term's left index is relative to its row's.
struct IndexClass {
  Pairs rows;
  Pairs terms;
};

// The spatial axes of the three arrays of a product c = a b.
struct Walk {
  const Shape& a;
  const Shape& b;
  const Shape& c;
  // The index of a that element `c` of the result takes with index `b`, or -1 if there is none. It
  // ascends with `b`.
  std::function<int64_t(size_t axis, int64_t c, int64_t b)> source;
};

// The terms of one element of the result, and the index of a that they start from.
std::pair<Pairs, int64_t> TermsOf(const Walk& walk, size_t axis, int64_t c) {
  Pairs terms;
  for (int64_t b = 0; b < walk.b[axis]; ++b) {
    if (const int64_t a = walk.source(axis, c, b); a >= 0) terms.emplace_back(a, b);
  }
  const int64_t first = terms.empty() ? 0 : terms.front().first;
  for (Pair& term : terms) term.first -= first;
  return {std::move(terms), first};
}

// The rows of each class. Terms are evenly spaced, so their number and the first tell them apart.
std::map<Pair, Pairs> ClassifyAxis(const Walk& walk, size_t axis) {
  std::map<Pair, Pairs> classes;
  for (int64_t c = 0; c < walk.c[axis]; ++c) {
    const auto [terms, first] = TermsOf(walk, axis, c);
    classes[{std::ssize(terms), terms.empty() ? 0 : terms.front().second}].emplace_back(first, c);
  }
  return classes;
}

Pairs Nested(const Pairs& outer, const Pairs& inner, Pair inner_sizes) {
  Pairs nested;
  nested.reserve(outer.size() * inner.size());
  for (const auto& [a, b] : outer) {
    for (const auto& [i, j] : inner)
      nested.emplace_back(a * inner_sizes.first + i, b * inner_sizes.second + j);
  }
  return nested;
}

// Each row sums over so many whole images. The classes are spelt out one at a time, since all their
// terms together can be far larger than the arrays.
std::vector<RowClass> Tabulate(const Walk& walk, int64_t images,
                               const std::function<RowClass(const IndexClass&)>& table_of) {
  std::vector<std::map<Pair, Pairs>> axes(walk.a.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis] = ClassifyAxis(walk, axis);
  std::vector<RowClass> tables;
  const auto extend = [&](const auto& self, const IndexClass& outer, size_t axis) -> void {
    if (axis == axes.size()) return tables.push_back(table_of(outer));
    for (const auto& [key, rows] : axes[axis]) {
      const Pairs terms = TermsOf(walk, axis, rows.front().second).first;
      self(self,
           {Nested(outer.rows, rows, {walk.a[axis], walk.c[axis]}),
            Nested(outer.terms, terms, {walk.a[axis], walk.b[axis]})},
           axis + 1);
    }
  };
  IndexClass batch = {{{0, 0}}, {}};
  for (int64_t image = 0; image < images; ++image) batch.terms.emplace_back(image, image);
  extend(extend, batch, 0);
  return tables;
}

// Joins it to the last one if it goes on from there.
void Append(std::vector<Stretch>& stretches, Stretch next, int64_t a_step) {
  if (!stretches.empty()) {
    Stretch& last = stretches.back();
    if (next.a == last.a + last.length * a_step && next.b == last.b + last.length) {
      last.length += next.length;
      return;
    }
  }
  stretches.push_back(next);
}

// For the two passes that sum over taps and `depth` channels, and give `columns` channels.
std::vector<RowClass> OverTaps(const Walk& walk, int64_t depth, int64_t columns) {
  return Tabulate(walk, 1, [&](const IndexClass& pixels) {
    RowClass table;
    for (const auto& [source, target] : pixels.rows)
      table.rows.push_back({source * depth, target * columns});
    for (const auto& [source, tap] : pixels.terms)
      Append(table.stretches, {source * depth, tap * depth, depth}, 1);
    return table;
  });
}

// The element under a tap, or -1 in the padding.
int64_t ElementAt(const WindowGeometry& g, size_t axis, int64_t position, int64_t tap) {
  const int64_t at = position * g.strides[axis] + tap * g.dilations[axis] - g.before[axis];
  return at >= 0 && at < g.image[axis] ? at : -1;
}

}  // namespace

std::vector<RowClass> ForwardClasses(const WindowGeometry& g, int64_t filters) {
  const auto element = [&](size_t axis, int64_t position, int64_t tap) {
    return ElementAt(g, axis, position, tap);
  };
  return OverTaps({g.image, g.window, g.positions, element}, g.channels, filters);
}

std::vector<RowClass> InputGradientClasses(const WindowGeometry& g, int64_t filters) {
  const auto position = [&](size_t axis, int64_t element, int64_t reversed_tap) {
    const int64_t tap = g.window[axis] - 1 - reversed_tap;
    const int64_t start = element + g.before[axis] - tap * g.dilations[axis];
    const int64_t at = start / g.strides[axis];
    return start >= 0 && start % g.strides[axis] == 0 && at < g.positions[axis] ? at : -1;
  };
  return OverTaps({g.positions, g.window, g.image, position}, filters, g.channels);
}

std::vector<RowClass> WeightGradientClasses(const WindowGeometry& g, int64_t filters,
                                            int64_t images) {
  const auto source = [&](size_t axis, int64_t tap, int64_t position) {
    return ElementAt(g, axis, position, tap);
  };
  return Tabulate({g.image, g.positions, g.window, source}, images, [&](const IndexClass& taps) {
    RowClass table;
    for (const auto& [element, tap] : taps.rows) {
      for (int64_t channel = 0; channel < g.channels; ++channel) {
        table.rows.push_back(
            {element * g.channels + channel, (tap * g.channels + channel) * filters});
      }
    }
    for (const auto& [element, position] : taps.terms)
      Append(table.stretches, {element * g.channels, position, 1}, g.strides.back() * g.channels);
    return table;
  });
}

}  // namespace cotangent::cpu
