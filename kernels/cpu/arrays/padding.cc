#include "cotangent/kernels/cpu/arrays/padding.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "cotangent/core/parallel.h"

namespace cotangent::cpu {
namespace {

bool IsPadded(const PaddedAxis& axis) { return axis.padded_size() != axis.size; }

// Where a row of the result comes from.
struct Source {
  int64_t row = 0;
  bool in_border = false;
};

Source SourceAlong(const PaddedAxis& axis, int64_t position) {
  const int64_t inside = position - axis.before.count;
  if (inside < 0) return {axis.before.first + position * axis.before.step, true};
  if (inside < axis.size) return {inside, false};
  return {axis.after.first + (inside - axis.size) * axis.after.step, true};
}

template <int64_t kWidth>
void Fill(const char* element, int64_t count, char* to) {
  constexpr int64_t kLong = 16;
  const int64_t first = std::min(count, kLong);
  for (int64_t i = 0; i < first; ++i) std::memcpy(to + i * kWidth, element, kWidth);
  for (int64_t done = first; done < count; done *= 2)
    std::memcpy(to + done * kWidth, to, std::min(done, count - done) * kWidth);
}

}  // namespace

Padding::Padding(const std::vector<PaddedAxis>& axes, int64_t element_size)
    : element_size_(element_size), outer_({{1}}) {
  for (const PaddedAxis& axis : axes) {
    if (IsPadded(axis) || IsPadded(outer_.back())) {
      outer_.push_back(axis);
    } else {
      outer_.back().size *= axis.size;
    }
  }
  if (outer_.size() > 1 && !IsPadded(outer_.back())) {
    inner_ = outer_.back().size;
    outer_.pop_back();
  }
  row_ = outer_.back();
  outer_.pop_back();
  if (outer_.empty()) outer_.push_back({1});
}

template <int64_t kWidth>
void Padding::PadRows(const char* x, const char* fill, char* y, int64_t begin, int64_t end) const {
  // Copies, which no store can change.
  const PaddedAxis row = row_;
  const PaddedAxis column = outer_.back();
  const int64_t inner = inner_;
  const int64_t unit = inner * kWidth;
  const auto pad = [&](const Border& border, const char* from, char* to) {
    if (fill) return Fill<kWidth>(fill, border.count * inner, to);
    from += border.first * unit;
    for (int64_t i = 0; i < border.count; ++i) {
      if (inner == 1) {
        std::memcpy(to + i * kWidth, from + i * border.step * kWidth, kWidth);
      } else {
        std::memcpy(to + i * unit, from + i * border.step * unit, unit);
      }
    }
  };
  while (begin < end) {
    // The axes before the last of `outer_` choose a plane, whose rows follow without a division.
    Source plane;
    int64_t rest = begin / column.padded_size();
    int64_t stride = column.size;
    for (const PaddedAxis& axis : outer_ | std::views::reverse | std::views::drop(1)) {
      const Source along = SourceAlong(axis, rest % axis.padded_size());
      plane = {plane.row + along.row * stride, plane.in_border || along.in_border};
      rest /= axis.padded_size();
      stride *= axis.size;
    }
    for (int64_t i = begin % column.padded_size(); i < column.padded_size() && begin < end; ++i) {
      char* to = y + begin++ * row.padded_size() * unit;
      const Source along = SourceAlong(column, i);
      if (fill && (plane.in_border || along.in_border)) {
        Fill<kWidth>(fill, row.padded_size() * inner, to);
        continue;
      }
      const char* from = x + (plane.row + along.row) * row.size * unit;
      pad(row.before, from, to);
      std::memcpy(to + row.before.count * unit, from, row.size * unit);
      pad(row.after, from, to + (row.before.count + row.size) * unit);
    }
  }
}

void Padding::operator()(const void* x, const void* fill, void* y) const {
  int64_t rows = 1;
  for (const PaddedAxis& axis : outer_) rows *= axis.padded_size();
  auto pad_rows = &Padding::PadRows<8>;
  if (element_size_ == 1) pad_rows = &Padding::PadRows<1>;
  if (element_size_ == 2) pad_rows = &Padding::PadRows<2>;
  if (element_size_ == 4) pad_rows = &Padding::PadRows<4>;
  ParallelFor(rows, row_length(), [&](Share share) {
    (this->*pad_rows)(static_cast<const char*>(x), static_cast<const char*>(fill),
                      static_cast<char*>(y), share.begin, share.end);
  });
}

}  // namespace cotangent::cpu
