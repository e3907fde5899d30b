#include "cotangent/kernels/cpu/elementwise/tile_program.h"

#include <algorithm>
#include <numeric>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/convert.h"

namespace cotangent::cpu {
namespace {

constexpr int64_t kTileBytes = 2048;
constexpr int64_t kLeastTiles = 8;  // Of a thread's piece, which loads its registers anew.
// Costs, in links of a chain: of an element of simple work, and of a function such as exp.
constexpr int64_t kElementCost = 6;
constexpr int64_t kFunctionCost = 16;

// After how many elements an input starts over, because all its outer axes are broadcast.
int64_t Period(const Layout& layout) {
  int64_t period = layout.size();
  for (int axis = 0; axis < layout.rank() && layout.strides[axis] == 0; ++axis) {
    period /= layout.shape[axis];
  }
  return period;
}

// The innermost axis that is broadcast repeats `period` elements, to make a block.
struct Repetition {
  int64_t period;
  int64_t block;
};

Repetition InnermostRepetition(const Layout& layout) {
  int64_t period = 1;
  for (int axis = layout.rank() - 1; axis >= 0; period *= layout.shape[axis--]) {
    if (layout.strides[axis] == 0) return {period, period * layout.shape[axis]};
  }
  return {period, period};
}

template <typename T>
void LoadStrided(const std::byte* from, int64_t stride, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i)
    reinterpret_cast<T*>(to)[i] = reinterpret_cast<const T*>(from)[i * stride];
}

// Has each output that may overwrite an input come from a copy, after all other instructions.
void WriteUpdatesLast(TileSource& source) {
  for (TileSource::Output& output : source.outputs) {
    if (!output.overwrites_input || output.dtype != source.dtype) continue;
    source.instructions.push_back({"copy", {output.value}});
    output.value = static_cast<int>(source.inputs.size() + source.instructions.size()) - 1;
  }
}

// An output's comes after that of every instruction.
std::vector<int> LastUses(const TileSource& source) {
  std::vector<int> last_use(source.inputs.size() + source.instructions.size());
  int value = static_cast<int>(source.inputs.size());
  for (const TileSource::Instruction& instruction : source.instructions) {
    for (const int operand : instruction.operands) last_use[operand] = value;
    ++value;
  }
  for (const TileSource::Output& output : source.outputs) last_use[output.value] = value;
  return last_use;
}

}  // namespace

TileProgram::TileProgram(TileSource source)
    : dtype_(source.dtype),
      width_(SizeOf(source.dtype)),
      size_(source.inputs.front().layout.size()),
      threads_(ThreadCount()),
      fill_(FindElementwiseLoop("fill", dtype_)),
      copy_(FindElementwiseLoop("copy", dtype_)),
      from_bytes_(FindElementwiseLoop("from_bytes", dtype_)),
      to_bytes_(FindElementwiseLoop("to_bytes", dtype_)) {
  WriteUpdatesLast(source);
  outputs_ = source.outputs;
  for (TileSource::Input& input : source.inputs) {
    Coalesce({&input.layout, 1});
    loads_.push_back({input.dtype, input.layout});
  }
  const std::vector<int> last_use = LastUses(source);
  AddPasses(source, last_use);
  ChooseTile();
  AssignRegisters(last_use);
}

void TileProgram::AddPasses(const TileSource& source, const std::vector<int>& last_use) {
  const int inputs = static_cast<int>(loads_.size());
  const int values = static_cast<int>(last_use.size());
  const auto instruction = [&](int value) -> auto& { return source.instructions[value - inputs]; };
  const auto is_scalar = [&](int value) {
    return value < inputs && Period(loads_[value].layout) == 1;
  };
  for (int value = 0; value < inputs; ++value) loads_[value].stays_scalar = is_scalar(value);

  for (int next = inputs; next < values;) {
    int end = next;
    while (dtype_ == DataType::kFloat32 && end < values && FitsInChain(instruction(end).op)) ++end;
    std::vector<Link> chain;
    for (int value = next; value < end; ++value) {
      Link& link = chain.emplace_back(
          Link{std::string(instruction(value).op), {}, value, last_use[value] >= end});
      for (const int operand : instruction(value).operands)
        link.operands.push_back({operand, is_scalar(operand)});
    }
    if (auto compiled = chain.empty() ? nullptr : CompileChain(chain)) {
      passes_.push_back({std::move(compiled)});
      cost_ += std::max(std::ssize(chain), kElementCost);
      next = end;
      continue;
    }
    for (end = std::max(end, next + 1); next < end; ++next) {
      const auto& [op, operands] = instruction(next);
      Pass& pass = passes_.emplace_back(Pass{nullptr, FindElementwiseLoop(op, dtype_), {}, next});
      cost_ += FitsInChain(op) ? kElementCost / 2 : kFunctionCost;
      std::ranges::copy(operands, pass.operands.begin());
      for (const int operand : operands) {
        if (operand < inputs) loads_[operand].stays_scalar = false;
      }
    }
  }
}

// A tile that is a whole number of periods lets a scalar or a row, such as a bias, be laid out in a
// register once and not for every tile. It is also whole cache lines, unless that makes it too
// long.
void TileProgram::ChooseTile() {
  const int64_t target = (passes_.size() == 1 ? 2 : 1) * kTileBytes / width_;
  int64_t unit = 1;
  const auto include = [&](int64_t period) {
    if (period <= 4 * target && std::lcm(unit, period) <= 4 * target) unit = std::lcm(unit, period);
  };
  for (const Load& load : loads_) {
    if (Period(load.layout) < size_) include(Period(load.layout));
  }
  for (const Load& load : loads_) {
    const auto [period, block] = InnermostRepetition(load.layout);
    if (period < block) include(period);
  }
  include(kAlignment / width_);
  tile_ = std::min(size_, std::max(target / unit, int64_t{1}) * unit);
  register_bytes_ = RoundUp(tile_ * width_, kAlignment);
  for (Load& load : loads_) {
    load.same_for_all_tiles = tile_ % Period(load.layout) == 0;
    const auto [period, block] = InnermostRepetition(load.layout);
    if (tile_ % period == 0 && block > tile_) load.block = block;
  }
}

void TileProgram::AssignRegisters(const std::vector<int>& last_use) {
  const int inputs = static_cast<int>(loads_.size());
  register_of_.assign(last_use.size(), 0);
  for (const TileSource::Output& output : outputs_) {
    if (output.dtype == dtype_) register_of_[output.value] = kNoRegister;
  }

  std::vector<int> idle;
  for (int value = 0; value < std::ssize(last_use); ++value) {
    for (int earlier = inputs; earlier < value; ++earlier) {
      if (last_use[earlier] == value) idle.push_back(register_of_[earlier]);
    }
    if (register_of_[value] == kNoRegister) continue;
    if (idle.empty()) idle.push_back(registers_++);
    register_of_[value] = idle.back();
    idle.pop_back();
  }
}

// Along the last axis.
void TileProgram::LoadRun(const Load& load, const std::byte* from, int64_t count,
                          std::byte* to) const {
  const int64_t stride = load.layout.strides.back();
  if (load.dtype == dtype_) {
    if (stride == 0 || stride == 1) return (stride == 0 ? fill_ : copy_)(from, {}, {}, to, count);
    return (width_ == sizeof(float) ? LoadStrided<float> : LoadStrided<double>)(from, stride, count,
                                                                                to);
  }
  if (stride == 1 && load.dtype == DataType::kBool) return from_bytes_(from, {}, {}, to, count);
  if (stride == 1) return Convert(from, load.dtype, to, dtype_, count);
  for (int64_t i = 0; i < (stride == 0 ? 1 : count); ++i)
    Convert(from + i * stride * SizeOf(load.dtype), load.dtype, to + i * width_, dtype_, 1);
  if (stride == 0) fill_(to, {}, {}, to, count);
}

void* TileProgram::Fetch(const Load& load, void* array, int64_t first, int64_t count,
                         std::byte* spare) const {
  const Layout& layout = load.layout;
  auto* const base = static_cast<std::byte*>(array);
  const int64_t run = layout.shape.back();
  const int64_t stride = layout.strides.back();
  if (load.stays_scalar) {
    if (load.dtype == dtype_) return array;
    count = 1;
  }
  if (load.dtype == dtype_ && stride == 1) {
    if (layout.rank() == 1) return base + first * width_;
    if (first % run + count <= run) return base + OffsetAt(layout, first, layout.rank()) * width_;
  }

  const int64_t element = SizeOf(load.dtype);
  int64_t row = first / run;
  for (int64_t done = 0, column = first % run; done < count; ++row, column = 0) {
    const int64_t length = std::min(run - column, count - done);
    LoadRun(load, base + (OffsetAt(layout, row, layout.rank() - 1) + column * stride) * element,
            length, spare + done * width_);
    done += length;
  }
  return spare;
}

void TileProgram::RunTiles(std::span<void* const> arrays, std::byte* registers, int64_t begin,
                           int64_t end) const {
  std::array<void*, TileSource::kMostValues> at;  // Where each value's elements are.
  const auto own = [&](size_t value) { return registers + register_of_[value] * register_bytes_; };
  const size_t inputs = loads_.size();
  for (size_t value = inputs; value < register_of_.size(); ++value) {
    if (register_of_[value] != kNoRegister) at[value] = own(value);
  }

  for (int64_t first = begin; first < end; first += tile_) {
    const int64_t count = std::min(tile_, end - first);
    for (size_t i = 0; i < inputs; ++i) {
      const Load& load = loads_[i];
      const bool is_there =
          first > begin &&
          (load.same_for_all_tiles ||
           (load.block > 1 && (first - tile_) % load.block + tile_ + count <= load.block));
      if (!is_there) at[i] = Fetch(load, arrays[i], first, count, own(i));
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (register_of_[outputs_[i].value] != kNoRegister) continue;
      at[outputs_[i].value] = static_cast<std::byte*>(arrays[inputs + i]) + first * width_;
    }
    for (const auto& [chain, loop, operands, result] : passes_) {
      chain ? (*chain)(at.data(), count)
            : loop(at[operands[0]], at[operands[1]], at[operands[2]], at[result], count);
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const TileSource::Output& output = outputs_[i];
      if (register_of_[output.value] == kNoRegister) continue;
      to_bytes_(at[output.value], {}, {}, static_cast<bool*>(arrays[inputs + i]) + first, count);
    }
  }
}

void TileProgram::Run(std::span<void* const> arrays, std::byte* scratch) const {
  BalancedFor(CeilDiv(size_, tile_), tile_ * cost_ / kElementCost, kLeastTiles, [&](Share share) {
    RunTiles(arrays, scratch + int64_t{share.index} * registers_ * register_bytes_,
             share.begin * tile_, std::min(size_, share.end * tile_));
  });
}

}  // namespace cotangent::cpu
