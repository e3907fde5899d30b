// Each row keeps the colours that it has as a set of bits. So a colouring takes a few operations
// for each entry, and not one for each pair of entries in a row.

#include "cotangent/sparsity/colouring.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

namespace cotangent::sparsity {
namespace {

using Order = std::vector<int32_t>;

constexpr int32_t kAnyCount = std::numeric_limits<int32_t>::max();

// A reverse derivative also has to keep or compute again what the forward pass found.
double Cost(int64_t forward, int64_t reverse) {
  return static_cast<double>(forward) + 1.25 * static_cast<double>(reverse);
}

Order Natural(int32_t count) {
  Order order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// Columns that share one of the rows that `counts` get different colours. `rows_of` lists the rows
// of each column. Nothing if that takes more than `most` colours.
std::optional<Colouring> ColourInOrder(const Adjacency& rows_of, const std::vector<bool>& counts,
                                       const Order& order, int32_t most) {
  Colouring result = {std::vector(rows_of.row_count(), kNoColour)};
  std::vector<ColourSet> used(rows_of.column_count);
  ColourSet forbidden;
  for (const int32_t column : order) {
    if (std::ranges::none_of(rows_of[column], [&](int32_t row) { return counts[row]; })) continue;
    forbidden.Clear();
    for (const int32_t row : rows_of[column]) forbidden.Add(used[row]);
    const int32_t colour = result.colours[column] = forbidden.FirstAbsent();
    result.count = std::max(result.count, colour + 1);
    if (result.count > most) return std::nullopt;
    for (const int32_t row : rows_of[column]) {
      if (counts[row]) used[row].Add(colour);
    }
  }
  return result;
}

// The natural order is the best for bands and blocks, and also colours every block alike.
std::optional<Colouring> ColourColumns(const Adjacency& rows_of, const std::vector<bool>& counts,
                                       int32_t most) {
  std::optional<Colouring> first =
      ColourInOrder(rows_of, counts, Natural(rows_of.row_count()), most);
  std::optional<Colouring> second =
      ColourInOrder(rows_of, counts, rows_of.LongestFirst(), first ? first->count - 1 : most);
  return second ? std::move(second) : std::move(first);
}

// Marks the longest rows, as many as give the least bound on the colours: the length of the longest
// of the other rows, plus the most marked rows that meet in one column. Two modes have to gain
// clearly over one, since each has a cost of its own.
std::vector<bool> DenseRows(const Adjacency& pattern) {
  constexpr int64_t kCostOfSecondMode = 2;
  const Order order = pattern.LongestFirst();
  std::vector<int32_t> meetings(pattern.column_count);
  int32_t most_meetings = 0;
  int64_t least = std::numeric_limits<int64_t>::max();
  size_t best = 0;
  for (size_t marked = 0; marked < order.size(); ++marked) {
    const std::span<const int32_t> row = pattern[order[marked]];
    const int64_t bound = std::ssize(row) + most_meetings + (marked > 0 ? kCostOfSecondMode : 0);
    if (bound < least) std::tie(least, best) = std::pair(bound, marked);
    for (const int32_t column : row) most_meetings = std::max(most_meetings, ++meetings[column]);
  }
  std::vector<bool> is_dense(order.size());
  for (const int32_t row : std::span(order).first(best)) is_dense[row] = true;
  return is_dense;
}

// Colours the dense rows, and the columns of the other rows.
std::optional<JacobianColouring> ColourMostlyByColumns(const Adjacency& pattern,
                                                       const Adjacency& transposed, int32_t most) {
  std::vector<bool> is_sparse = DenseRows(pattern);
  is_sparse.flip();
  std::optional<Colouring> columns = ColourColumns(transposed, is_sparse, most);
  if (!columns) return std::nullopt;
  Adjacency dense = {pattern.column_count};
  for (int32_t row = 0; row < pattern.row_count(); ++row) {
    if (!is_sparse[row])
      dense.columns.insert(dense.columns.end(), pattern[row].begin(), pattern[row].end());
    dense.EndRow();
  }
  std::optional<Colouring> rows =
      ColourColumns(dense, std::vector(pattern.column_count, true), most);
  if (!rows) return std::nullopt;
  return JacobianColouring{*std::move(columns), *std::move(rows)};
}

class StarColourer {
 public:
  explicit StarColourer(const Adjacency& pattern)
      : pattern_(pattern),
        colours_(pattern.row_count(), kNoColour),
        seen_(colours_.size()),
        repeated_(colours_.size()),
        hubs_(colours_.size()) {}

  std::optional<HessianColouring> Run(const Order& order, int32_t most) && {
    int32_t count = 0;
    for (const int32_t vertex : order) {
      if (pattern_[vertex].empty()) continue;
      const int32_t colour = FreeColour(vertex);
      count = std::max(count, colour + 1);
      if (count > most) return std::nullopt;
      Assign(vertex, colour);
    }
    return HessianColouring{{std::move(colours_), count}, std::move(repeated_)};
  }

 private:
  // Two neighbours of a vertex may share a colour only once that vertex has its own, and only if
  // it is not itself a ray of a star around one of them.
  int32_t FreeColour(int32_t vertex) {
    forbidden_.Clear();
    for (const int32_t other : pattern_[vertex]) {
      if (other == vertex) continue;
      if (colours_[other] == kNoColour) {
        forbidden_.Add(seen_[other]);
      } else {
        forbidden_.Add(colours_[other]);
        forbidden_.Add(hubs_[other]);
      }
    }
    return forbidden_.FirstAbsent();
  }

  void Assign(int32_t vertex, int32_t colour) {
    colours_[vertex] = colour;
    for (const int32_t other : pattern_[vertex]) {
      if (other == vertex) continue;
      if (repeated_[other].Has(colour)) {
        hubs_[vertex].Add(colours_[other]);
      } else if (seen_[other].Has(colour)) {
        repeated_[other].Add(colour);
        for (const int32_t ray : pattern_[other]) {
          if (colours_[ray] == colour) hubs_[ray].Add(colours_[other]);
        }
      }
      seen_[other].Add(colour);
    }
  }

  const Adjacency& pattern_;
  std::vector<int32_t> colours_;
  // By vertex: the colours of its neighbours, those that several of them have, and those of the
  // neighbours that have another neighbour of its own colour.
  std::vector<ColourSet> seen_;
  std::vector<ColourSet> repeated_;
  std::vector<ColourSet> hubs_;
  ColourSet forbidden_;
};

}  // namespace

bool ColourSet::Has(int32_t colour) const {
  return colour / 64 < std::ssize(words_) && (words_[colour / 64] >> colour % 64 & 1) != 0;
}

void ColourSet::Add(int32_t colour) {
  if (colour / 64 >= std::ssize(words_)) words_.resize(colour / 64 + 1);
  words_[colour / 64] |= uint64_t{1} << colour % 64;
}

void ColourSet::Add(const ColourSet& other) {
  if (other.words_.size() > words_.size()) words_.resize(other.words_.size());
  for (size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
}

int32_t ColourSet::FirstAbsent() const {
  const auto word = std::ranges::find_if(words_, [](uint64_t bits) { return ~bits != 0; });
  return static_cast<int32_t>(64 * (word - words_.begin())) +
         (word == words_.end() ? 0 : std::countr_one(*word));
}

// One way may need as many colours as the pattern has rows, and time and memory to match. So both
// are tried under a limit, which grows until one of them fits.
JacobianColouring ColourJacobian(const Adjacency& pattern) {
  const Adjacency transposed = pattern.Transposed();
  for (int64_t limit = 256;; limit *= 8) {
    const auto most = static_cast<int32_t>(std::min<int64_t>(limit, kAnyCount));
    std::optional<JacobianColouring> forward = ColourMostlyByColumns(pattern, transposed, most);
    std::optional<JacobianColouring> reverse = ColourMostlyByColumns(transposed, pattern, most);
    if (reverse) reverse = {std::move(reverse->rows), std::move(reverse->columns), false};
    if (forward && (!reverse || Cost(forward->columns.count, forward->rows.count) <=
                                    Cost(reverse->columns.count, reverse->rows.count))) {
      return *std::move(forward);
    }
    if (reverse) return *std::move(reverse);
  }
}

// A dense row has to be coloured before its neighbours, or they all differ.
HessianColouring ColourHessian(const Adjacency& pattern) {
  std::optional<HessianColouring> first =
      StarColourer(pattern).Run(pattern.LongestFirst(), kAnyCount);
  std::optional<HessianColouring> second =
      StarColourer(pattern).Run(Natural(pattern.row_count()), first.value().columns.count);
  return second ? *std::move(second) : std::move(first).value();
}

}  // namespace cotangent::sparsity
