#include "cotangent/kernels/cpu/elementwise/tile_program.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cpu/elementwise/legalize.h"

namespace cotangent::cpu {
namespace {

constexpr int64_t kTileBytes = 4096;  // Of the widest value.
// Threads share out the elements in units of this many, and take pieces of at least so many units.
constexpr int64_t kShareUnit = 256;
constexpr int64_t kLeastUnits = 16;

// Whether rows fill their vectors, and come in groups that are worth setting up a tile for.
bool HasLongRows(const Shape& shape) {
  if (shape.size() == 1) return true;
  const int64_t columns = shape.back();
  return (columns >= 32 || columns % 16 == 0) && columns * shape[shape.size() - 2] >= 256;
}

// After how many elements an input starts over, because all its outer axes are broadcast.
int64_t Period(const Layout& layout) {
  int axis = 0;
  while (axis < layout.rank() && layout.strides[axis] == 0) ++axis;
  int64_t period = 1;
  for (; axis < layout.rank(); ++axis) period *= layout.shape[axis];
  return period;
}

// What an input's buffer holds. A tile that needs the same elements does not gather them again.
struct Gathered {
  int64_t start;
  int64_t rows;
  int64_t columns;

  friend bool operator==(const Gathered&, const Gathered&) = default;
};

}  // namespace

// One thread's way through a part of the elements. Its scratch has the table of places, then what
// has been gathered of each input, and then the buffers.
class TileProgram::Runner {
 public:
  Runner(const TileProgram& program, std::span<void* const> arrays, std::byte* scratch, int thread)
      : program_(program),
        widths_(program.plan_.widths),
        arrays_(arrays),
        scratch_(scratch + thread * program.thread_bytes_),
        places_(reinterpret_cast<Place*>(scratch_)),
        gathered_(reinterpret_cast<Gathered*>(places_ + widths_.size())),
        first_output_(arrays[program.inputs_.size()]) {
    for (size_t i = 0; i < program.inputs_.size(); ++i) gathered_[i].rows = 0;
  }

  // Has the first output written to `tile`, which starts at the element `first`.
  void Redirect(void* tile, int64_t first) {
    first_output_ = tile;
    first_output_start_ = first;
  }

  void RunRange(int64_t first, int64_t count) {
    if (program_.shape_.size() == 1) return RunMatrix({first, 1, count, 0});
    const int64_t end = first + count;
    if (!program_.has_long_rows_) {
      for (; first < end; first += program_.tile_)
        RunFlatTile(first, std::min(program_.tile_, end - first));
      return;
    }
    const int64_t length = program_.shape_.back();
    const int64_t head = std::min(count, (length - first % length) % length);
    const int64_t rows = (count - head) / length;
    const int64_t tail = count - head - rows * length;
    RunMatrix({first, 1, head, length});
    RunMatrix({first + head, rows, length, length});
    RunMatrix({end - tail, 1, tail, length});
  }

  void RunBlock(const ResultBlock& block) {
    const auto [first, rows, columns, stride] = block;
    if (rows == 1 || stride == columns) return RunRange(first, rows * columns);
    const int64_t length = program_.shape_.back();
    if (program_.shape_.size() == 1 ||
        (stride > 0 && stride % length == 0 && first % length + columns <= length))
      return RunMatrix(block);
    for (int64_t row = 0; row < rows; ++row) RunRange(first + row * stride, columns);
  }

 private:
  // Each of the block's rows lies within the last axis. Unless that is the only axis, the stride is
  // a multiple of its length.
  void RunMatrix(const ResultBlock& block) {
    if (block.columns == 0) return;
    const Shape& shape = program_.shape_;
    const size_t rank = shape.size();
    const int64_t tile = program_.tile_;
    const int64_t most_rows = block.rows == 1 || block.columns >= tile ? 1 : tile / block.columns;
    const int64_t row_step = rank == 1 ? block.stride : block.stride / shape.back();
    for (int64_t row = 0; row < block.rows;) {
      const int64_t first = block.first + row * block.stride;
      int64_t rows = std::min(most_rows, block.rows - row);
      Unravel(first);
      // Rows are evenly spaced only as far as the end of the axis that they go along.
      if (rank > 2 && rows > 1)
        rows = std::min(rows, CeilDiv(shape[rank - 2] - index_[rank - 2], row_step));
      for (int64_t column = 0; column < block.columns; column += tile, index_[rank - 1] += tile)
        RunMatrixTile({first + column, rows, std::min(tile, block.columns - column), block.stride},
                      row_step);
      row += rows;
    }
  }

  void Unravel(int64_t position) {
    for (size_t axis = program_.shape_.size() - 1; axis > 0; --axis) {
      index_[axis] = position % program_.shape_[axis];
      position /= program_.shape_[axis];
    }
    index_[0] = position;
  }

  std::byte* Data(size_t input, int64_t offset) const {
    return static_cast<std::byte*>(arrays_[input]) +
           (program_.inputs_[input].offset + offset) * widths_[input];
  }

  std::byte* Buffer(size_t place) const { return scratch_ + program_.buffers_[place]; }

  // The tile starts at `index_`, and its rows are `row_step` indices apart.
  void RunMatrixTile(const ResultBlock& tile, int64_t row_step) {
    const size_t rank = program_.shape_.size();
    for (size_t i = 0; i < program_.inputs_.size(); ++i) {
      const Input& input = program_.inputs_[i];
      const int64_t* const strides = input.strides.data();
      const int64_t offset =
          std::inner_product(strides, strides + rank, index_.begin(), int64_t{0});
      const int64_t row_stride = row_step * strides[rank == 1 ? 0 : rank - 2];
      if (strides[rank - 1] == 1 || program_.plan_.is_scalar[i]) {
        places_[i] = {Data(i, offset), row_stride * widths_[i]};
        continue;
      }
      const Gathered wanted = {offset, tile.rows, tile.columns};
      if (std::exchange(gathered_[i], wanted) == wanted) continue;
      input.gather.CopyRows(
          {Data(i, offset), tile.rows, tile.columns, row_stride, strides[rank - 1]}, Buffer(i));
      places_[i] = {Buffer(i), tile.columns * widths_[i]};
    }
    RunPasses(tile);
  }

  void RunFlatTile(int64_t first, int64_t count) {
    for (size_t i = 0; i < program_.inputs_.size(); ++i) {
      if (!program_.IsGathered(i)) {
        places_[i] = {Data(i, program_.plan_.is_scalar[i] ? 0 : first), 0};
        continue;
      }
      const Input& input = program_.inputs_[i];
      const Gathered wanted = {first % input.period, 1, count};
      if (std::exchange(gathered_[i], wanted) == wanted) continue;
      input.gather.CopyRange(Data(i, 0), first, count, Buffer(i));
      places_[i] = {Buffer(i), 0};
    }
    RunPasses({first, 1, count, 0});
  }

  // The inputs have their places.
  void RunPasses(const ResultBlock& tile) {
    size_t i = program_.inputs_.size();
    places_[i] = {
        static_cast<std::byte*>(first_output_) + (tile.first - first_output_start_) * widths_[i],
        tile.stride * widths_[i]};
    for (++i; i < program_.array_count_; ++i)
      places_[i] = {static_cast<std::byte*>(arrays_[i]) + tile.first * widths_[i],
                    tile.stride * widths_[i]};
    for (; i < widths_.size(); ++i) places_[i] = {Buffer(i), tile.columns * widths_[i]};
    for (const TilePass& pass : program_.plan_.passes) {
      if (pass.chain) {
        (*pass.chain)(places_, tile.rows, tile.columns);
      } else {
        RunLoop(pass, tile.rows, tile.columns);
      }
    }
  }

  void RunLoop(const TilePass& pass, int64_t rows, int64_t columns) const {
    const auto is_dense = [&](int place) {
      return places_[place].step == columns * widths_[place];
    };
    if (rows > 1 && std::ranges::all_of(pass.places, is_dense)) columns *= std::exchange(rows, 1);
    for (int64_t row = 0; row < rows; ++row) {
      const auto at = [&](int i) {
        return places_[pass.places[i]].address + row * places_[pass.places[i]].step;
      };
      pass.loop(at(0), at(1), at(2), at(3), columns);
    }
  }

  const TileProgram& program_;
  std::span<const int64_t> widths_;
  std::span<void* const> arrays_;
  std::byte* scratch_;
  Place* places_;
  Gathered* gathered_;
  void* first_output_;
  int64_t first_output_start_ = 0;
  std::array<int64_t, kMaxRank> index_;
};

TileProgram::TileProgram(TileSource source)
    : size_(source.layouts.front().size()),
      threads_(ThreadCount()),
      array_count_(source.layouts.size() + source.program.outputs.size()) {
  Coalesce(source.layouts);
  shape_ = source.layouts.front().shape;
  has_long_rows_ = HasLongRows(shape_);
  std::vector<bool> is_uniform;
  for (size_t i = 0; i < source.layouts.size(); ++i) {
    Layout own = source.layouts[i];
    Coalesce({&own, 1});
    const int64_t period = Period(own);
    is_uniform.push_back(has_long_rows_ ? own.strides.back() == 0 : period == 1);
    inputs_.push_back({source.layouts[i].offset, source.layouts[i].strides,
                       TileGather(own, SizeOf(source.program.inputs[i])), period});
  }
  plan_ = PlanPasses(Legalize(source.program, source.overwrites_input), std::move(is_uniform));
  ChooseTile();
  LayOutScratch();
}

bool TileProgram::IsGathered(size_t input) const {
  const Layout& layout = inputs_[input].gather.layout();
  const bool is_in_place = layout.strides.back() == 1 && (has_long_rows_ || layout.rank() == 1);
  return !is_in_place && !plan_.is_scalar[input];
}

// A single pass that reads everything in place needs no tiles. A flat tile is a whole number of
// periods where it can be, so that an input such as a bias is gathered once and not for every tile.
// It is also whole cache lines, unless that makes it too long.
void TileProgram::ChooseTile() {
  const int64_t target = kTileBytes / std::ranges::max(plan_.widths);
  int64_t unit = 1;
  const auto include = [&](int64_t period) {
    if (period <= 2 * target && std::lcm(unit, period) <= 2 * target) unit = std::lcm(unit, period);
  };
  bool needs_tiles = plan_.passes.size() > 1 || plan_.widths.size() > array_count_;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    needs_tiles |= IsGathered(i);
    if (!has_long_rows_ && inputs_[i].period < size_) include(inputs_[i].period);
  }
  include(16);
  tile_ = needs_tiles ? std::min(size_, std::max<int64_t>(target / unit, 1) * unit) : size_;
}

void TileProgram::LayOutScratch() {
  const size_t places = plan_.widths.size();
  thread_bytes_ = RoundUp(
      static_cast<int64_t>(places * sizeof(Place) + inputs_.size() * sizeof(Gathered)), kAlignment);
  for (size_t place = 0; place < places; ++place) {
    buffers_.push_back(thread_bytes_);
    if (place < inputs_.size() ? IsGathered(place) : place >= array_count_)
      thread_bytes_ += RoundUp(tile_ * plan_.widths[place] + kGatherOverrun, kAlignment);
  }
}

void TileProgram::Run(std::span<void* const> arrays, std::byte* scratch) const {
  if (size_ == 0) return;
  const int64_t cost = std::max(plan_.cost, kSimpleElementCost);
  if (threads_ == 1 || size_ < 2 * kMinParallelWork * kSimpleElementCost / cost)
    return Runner(*this, arrays, scratch, 0).RunRange(0, size_);
  BalancedFor(CeilDiv(size_, kShareUnit), kShareUnit * cost / kSimpleElementCost, kLeastUnits,
              [&](Share share) {
                const int64_t first = share.begin * kShareUnit;
                Runner(*this, arrays, scratch, share.index)
                    .RunRange(first, std::min(size_, share.end * kShareUnit) - first);
              });
}

void TileProgram::RunBlock(std::span<void* const> arrays, std::byte* scratch, ResultBlock block,
                           int thread) const {
  if (block.rows > 0 && block.columns > 0) Runner(*this, arrays, scratch, thread).RunBlock(block);
}

void TileProgram::RunInto(std::span<void* const> arrays, std::byte* scratch, int64_t first,
                          int64_t count, int thread, void* tile) const {
  if (count == 0) return;
  Runner runner(*this, arrays, scratch, thread);
  runner.Redirect(tile, first);
  runner.RunRange(first, count);
}

}  // namespace cotangent::cpu
