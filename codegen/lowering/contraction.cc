// The innermost work is a tile of a few rows of running sums, each as long as a vector or two. The
// loop along a row has a fixed count and no dependence, so a C compiler turns it into vector
// instructions and keeps the tile in registers, even at -O2. Either axis of the tile may be one
// that is summed over: its sums then meet when the tile is added to the result.

#include "cotangent/codegen/lowering/contraction.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/core/lists.h"

namespace cotangent::codegen {
namespace {

// The factors, and then the sums.
using Views = std::vector<Array>;

constexpr int64_t kTileRows = 4;
constexpr int64_t kRowBytes = 32;
constexpr int64_t kLeastTermsToTile = 256;

const Shape& ShapeOf(const Views& views) { return views.back().layout.shape; }
bool IsSummed(const Views& views, int axis) { return views.back().layout.strides[axis] == 0; }

Views Coalesced(Views views) {
  AxisOrder order = AxesInOrder(std::ssize(ShapeOf(views)));
  std::ranges::stable_partition(
      order, [&](int64_t axis) { return !IsSummed(views, static_cast<int>(axis)); });
  std::vector<Layout> layouts;
  for (const Array& view : views) layouts.push_back(view.layout.Permuted(order));
  Coalesce(layouts);
  for (size_t i = 0; i < views.size(); ++i) {
    layouts[i].offset = views[i].layout.offset;
    views[i].layout = layouts[i];
  }
  return views;
}

// Cuts an axis into tiles, whose positions become a new last axis. A remainder is a second part.
std::vector<Views> Tiled(const Views& views, int axis, int64_t tile) {
  const int64_t size = ShapeOf(views)[axis];
  const auto part = [&](int64_t first, int64_t tiles, int64_t each) {
    Views cut = views;
    for (Array& view : cut) {
      const int64_t stride = view.layout.strides[axis];
      view.layout = view.layout.Sliced(axis, first, tiles, each);
      view.layout.shape.push_back(each);
      view.layout.strides.push_back(stride);
    }
    return cut;
  };
  std::vector<Views> parts;
  if (size >= tile) parts.push_back(part(0, size / tile, tile));
  if (size % tile > 0) parts.push_back(part(size - size % tile, 1, size % tile));
  return parts;
}

template <typename Score>
int BestAxis(int rank, const Score& score) {
  int best = 0;
  for (int axis = 1; axis < rank; ++axis) {
    if (score(axis) >= score(best)) best = axis;
  }
  return best;
}

// Best is an axis along which each factor is contiguous or constant.
int VectorAxis(const Views& views, int64_t lanes) {
  return BestAxis(views.back().layout.rank(), [&](int axis) {
    const bool has_vectors = std::all_of(views.begin(), views.end() - 1, [&](const Array& factor) {
      return factor.layout.strides[axis] == 0 || factor.layout.strides[axis] == 1;
    });
    return 2 * std::min(ShapeOf(views)[axis], lanes) * (has_vectors ? 3 : 1) +
           !IsSummed(views, axis);
  });
}

// Best is an axis along which a vector that has been loaded serves again. The last axis is the
// vectors'.
int RowAxis(const Views& views) {
  return BestAxis(views.back().layout.rank() - 1, [&](int axis) {
    const bool reuses = std::any_of(views.begin(), views.end() - 1, [&](const Array& factor) {
      return factor.layout.strides.back() != 0 && factor.layout.strides[axis] == 0;
    });
    return std::min(ShapeOf(views)[axis], kTileRows) * (reuses ? 2 : 1);
  });
}

// Integers wrap. A long sum of float32 terms would lose digits.
std::string SumType(const Views& views, int64_t terms) {
  const DataType dtype = views.back().dtype;
  if (!IsFloat(dtype)) return SizeOf(dtype) == 8 ? "uint64_t" : "uint32_t";
  const int64_t most_float_terms = views.size() == 2 ? 1 << 10 : 1 << 13;
  return terms > most_float_terms ? "double" : ValueType(dtype);
}

// The last two axes are the tile's: the lanes, and the rows.
void PrintTiles(Statements& out, const Views& views) {
  const Array& sums = views.back();
  const int rank = sums.layout.rank() - 2;
  const int64_t lanes = sums.layout.shape[rank];
  const int64_t rows = sums.layout.shape[rank + 1];
  Shape kept = Part(sums.layout.shape, 0, rank);
  Shape summed = kept;
  for (int axis = 0; axis < rank; ++axis) (IsSummed(views, axis) ? kept : summed)[axis] = 1;
  const std::string type = SumType(views, ElementCount(summed));
  const std::string own_type = ValueType(sums.dtype);
  const std::string widen = type == own_type ? "" : "(" + type + ")";

  const auto for_each_sum = [&](Position position, const auto& statement) {
    if (lanes > 1) out.Open("for (int lane = 0; lane < ", lanes, "; ++lane)");
    position.emplace_back(lanes > 1 ? "lane" : "");
    for (int64_t row = 0; row < rows; ++row) {
      statement(absl::StrCat("sum", row, lanes > 1 ? "[lane]" : ""), [&](const Array& view) {
        return view.View(view.layout.Sliced(rank + 1, row, 1)).At(position);
      });
    }
    if (lanes > 1) out.Close();
  };
  out.ForEach(kept, [&](const Position& outer) {
    for (int64_t row = 0; row < rows; ++row)
      out.Line(type, " sum", row, lanes > 1 ? absl::StrCat("[", lanes, "] = {0};") : " = 0;");
    out.ForEach(summed, [&](Position position) {
      for (int axis = 0; axis < rank; ++axis) position[axis] += outer[axis];
      for_each_sum(position, [&](const std::string& sum, const auto& at) {
        out.Line(sum, " += ", widen, at(views[0]),
                 views.size() == 3 ? " * " + widen + at(views[1]) : "", ";");
      });
    });
    for_each_sum(outer, [&](const std::string& sum, const auto& at) {
      if (widen.empty()) return out.Line(at(sums), " += ", sum, ";");
      out.Line(at(sums), " = (", own_type, ")(", widen, at(sums), " + ", sum, ");");
    });
  });
}

}  // namespace

void PrintContraction(Statements& out, const std::vector<Array>& factors, const Array& sums) {
  const int64_t terms = sums.layout.size();
  if (terms == 0) return;
  const Views views = Coalesced(Joined(factors, {sums}));
  const bool tiles = terms >= kLeastTermsToTile;
  const int64_t lanes = tiles ? kRowBytes / std::max<int64_t>(SizeOf(sums.dtype), 4) : 1;
  for (const Views& part : Tiled(views, VectorAxis(views, lanes), lanes)) {
    for (const Views& tile : Tiled(part, RowAxis(part), tiles ? kTileRows : 1))
      PrintTiles(out, tile);
  }
}

}  // namespace cotangent::codegen
