// Each axis is classified by itself, and the classes of an image are the products of those.

#include "cotangent/kernels/cpu/nn/window_tables.h"

#include <algorithm>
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

// The sizes of an axis in the three arrays of a product.
struct AxisSizes {
  int64_t a;
  int64_t b;
  int64_t c;
};

// `terms_of(i)` lists what element i of the result sums, in ascending order.
template <typename TermsOf>
std::vector<IndexClass> ClassifyAxis(int64_t results, const TermsOf& terms_of) {
  std::map<Pairs, Pairs> rows_by_terms;
  for (int64_t i = 0; i < results; ++i) {
    Pairs terms = terms_of(i);
    const int64_t first = terms.empty() ? 0 : terms.front().first;
    for (Pair& term : terms) term.first -= first;
    rows_by_terms[std::move(terms)].emplace_back(first, i);
  }
  std::vector<IndexClass> classes;
  classes.reserve(rows_by_terms.size());
  for (auto& [terms, rows] : rows_by_terms) classes.push_back({std::move(rows), terms});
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

std::vector<IndexClass> WithAxis(const std::vector<IndexClass>& outer,
                                 const std::vector<IndexClass>& axis, AxisSizes sizes) {
  std::vector<IndexClass> classes;
  for (const IndexClass& x : outer) {
    for (const IndexClass& y : axis) {
      classes.push_back({Nested(x.rows, y.rows, {sizes.a, sizes.c}),
                         Nested(x.terms, y.terms, {sizes.a, sizes.b})});
    }
  }
  return classes;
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
std::vector<RowClass> OverTaps(const std::vector<IndexClass>& classes, int64_t depth,
                               int64_t columns) {
  std::vector<RowClass> tables;
  for (const IndexClass& pixels : classes) {
    RowClass& table = tables.emplace_back();
    for (const auto& [source, target] : pixels.rows)
      table.rows.push_back({source * depth, target * columns});
    for (const auto& [source, tap] : pixels.terms)
      Append(table.stretches, {source * depth, tap * depth, depth}, 1);
  }
  return tables;
}

// The element under a tap, or -1 in the padding.
int64_t ElementAt(const WindowGeometry& g, size_t axis, int64_t position, int64_t tap) {
  const int64_t at = position * g.strides[axis] + tap * g.dilations[axis] - g.before[axis];
  return at >= 0 && at < g.image[axis] ? at : -1;
}

}  // namespace

std::vector<RowClass> ForwardClasses(const WindowGeometry& g, int64_t filters) {
  std::vector<IndexClass> classes = {{{{0, 0}}, {{0, 0}}}};
  for (size_t axis = 0; axis < g.image.size(); ++axis) {
    const auto terms_of = [&](int64_t position) {
      Pairs terms;
      for (int64_t tap = 0; tap < g.window[axis]; ++tap) {
        if (const int64_t at = ElementAt(g, axis, position, tap); at >= 0)
          terms.emplace_back(at, tap);
      }
      return terms;
    };
    classes = WithAxis(classes, ClassifyAxis(g.positions[axis], terms_of),
                       {g.image[axis], g.window[axis], g.positions[axis]});
  }
  return OverTaps(classes, g.channels, filters);
}

std::vector<RowClass> InputGradientClasses(const WindowGeometry& g, int64_t filters) {
  std::vector<IndexClass> classes = {{{{0, 0}}, {{0, 0}}}};
  for (size_t axis = 0; axis < g.image.size(); ++axis) {
    const auto terms_of = [&](int64_t element) {
      Pairs terms;
      for (int64_t reversed = 0; reversed < g.window[axis]; ++reversed) {
        const int64_t tap = g.window[axis] - 1 - reversed;
        const int64_t start = element + g.before[axis] - tap * g.dilations[axis];
        const int64_t position = start / g.strides[axis];
        if (start >= 0 && start % g.strides[axis] == 0 && position < g.positions[axis])
          terms.emplace_back(position, reversed);
      }
      return terms;
    };
    classes = WithAxis(classes, ClassifyAxis(g.image[axis], terms_of),
                       {g.positions[axis], g.window[axis], g.image[axis]});
  }
  return OverTaps(classes, filters, g.channels);
}

std::vector<RowClass> WeightGradientClasses(const WindowGeometry& g, int64_t filters,
                                            int64_t images) {
  std::vector<IndexClass> classes = {{{{0, 0}}, {}}};
  for (int64_t image = 0; image < images; ++image) classes[0].terms.emplace_back(image, image);
  for (size_t axis = 0; axis < g.image.size(); ++axis) {
    const auto terms_of = [&](int64_t tap) {
      Pairs terms;
      for (int64_t position = 0; position < g.positions[axis]; ++position) {
        if (const int64_t at = ElementAt(g, axis, position, tap); at >= 0)
          terms.emplace_back(at, position);
      }
      return terms;
    };
    classes = WithAxis(classes, ClassifyAxis(g.window[axis], terms_of),
                       {g.image[axis], g.positions[axis], g.window[axis]});
  }

  std::vector<RowClass> tables;
  for (const IndexClass& taps : classes) {
    RowClass& table = tables.emplace_back();
    for (const auto& [element, tap] : taps.rows) {
      for (int64_t channel = 0; channel < g.channels; ++channel) {
        table.rows.push_back(
            {element * g.channels + channel, (tap * g.channels + channel) * filters});
      }
    }
    for (const auto& [element, position] : taps.terms)
      Append(table.stretches, {element * g.channels, position, 1}, g.strides.back() * g.channels);
  }
  return tables;
}

}  // namespace cotangent::cpu
