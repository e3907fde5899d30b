#include "cotangent/kernels/cuda/map.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent::cuda {
namespace {

// "floor_div" is `FloorDiv` in device/scalar.cuh.
std::string DeviceName(ScalarOp op) {
  std::string name;
  for (const std::string_view word : absl::StrSplit(NameOf(op), '_')) {
    name += Text(absl::ascii_toupper(word[0]), word.substr(1));
  }
  return name;
}

std::string Expression(ScalarOp op, DataType dtype, std::vector<std::string> operands) {
  if (op == ScalarOp::kSelect) return Text(operands[0], " ? ", operands[1], " : ", operands[2]);
  if (op != ScalarOp::kBitCount) {
    for (std::string& operand : operands) operand = Text("Widen(", operand, ')');
  }
  const std::string wide = op == ScalarOp::kCast
                               ? operands[0]
                               : Text(DeviceName(op), '(', absl::StrJoin(operands, ", "), ')');
  return Text("Narrow<", DeviceType(dtype), ">(", wide, ')');
}

// Nearly all layouts coalesce to this many axes or fewer, and so share a kernel.
constexpr int kUsualRank = 4;

void AppendFastestFirst(const Shape& values, int rank, Words& words) {
  words.insert(words.end(), values.rbegin(), values.rend());
  words.resize(words.size() + rank - values.size());
}

}  // namespace

std::string MapProgram::Read(DataType dtype, Layout layout) {
  reads_.push_back({dtype, std::move(layout)});
  return Text('x', reads_.size() - 1, ".lane[i]");
}

std::string MapProgram::Let(DataType dtype, std::string_view expression) {
  statements_ += Text("      const ", DeviceType(dtype), " v", values_, " = ", expression, ";\n");
  return Text('v', values_++);
}

std::vector<std::string> MapProgram::Run(const ScalarProgram& program,
                                         std::vector<std::string> inputs) {
  std::vector<std::string> names = std::move(inputs);
  const auto names_of = [&](const std::vector<int>& values) {
    std::vector<std::string> some;
    some.reserve(values.size());
    for (const int value : values) some.push_back(names[value]);
    return some;
  };
  for (const auto& [op, dtype, operands] : program.instructions) {
    names.push_back(Let(dtype, Expression(op, dtype, names_of(operands))));
  }
  return names_of(program.outputs);
}

void MapProgram::Write(DataType dtype, Layout layout, std::string_view element) {
  statements_ += Text("      y", writes_.size(), ".lane[i] = ", element, ";\n");
  writes_.push_back({dtype, std::move(layout)});
}

void MapProgram::Require(std::string_view condition) {
  statements_ += Text("      at.Require(", condition, ");\n");
}

std::string MapProgram::Source(int rank) const {
  std::ostringstream out;
  out << "struct Body {\n  __device__ static void Run(const Cursor<"
      << reads_.size() + writes_.size() << ", " << rank << ">& at) {\n";
  for (size_t i = 0; i < reads_.size(); ++i) {
    out << "    const auto x" << i << " = at.Load<" << DeviceType(reads_[i].dtype) << ">(" << i
        << ");\n";
  }
  for (size_t i = 0; i < writes_.size(); ++i) {
    out << "    Pack<" << DeviceType(writes_[i].dtype) << "> y" << i << ";\n";
  }
  out << "#pragma unroll\n    for (int i = 0; i < kLanes; ++i) {\n"
      << "      if (i == at.lanes()) break;\n"
      << statements_ << "    }\n";
  for (size_t i = 0; i < writes_.size(); ++i) {
    out << "    at.Store(" << reads_.size() + i << ", y" << i << ");\n";
  }
  out << "  }\n};\n";
  return std::move(out).str();
}

Launch MapProgram::Build(const GridPlanner& grids) const {
  const AxisOrder order = (writes_.empty() ? reads_ : writes_).front().layout.MemoryOrder();
  std::vector<Layout> layouts;
  for (const auto* side : {&reads_, &writes_}) {
    for (const Operand& operand : *side) layouts.push_back(operand.layout.Permuted(order));
  }
  Coalesce(layouts);
  const Layout& any = layouts.front();
  const int rank = std::max(any.rank(), kUsualRank);
  const int64_t packs_per_row = CeilDiv(any.shape.back(), kLanes);
  const int64_t packs = any.size() == 0 ? 0 : any.size() / any.shape.back() * packs_per_row;

  Words words;
  for (const Layout& layout : layouts) AppendFastestFirst(layout.strides, rank, words);
  AppendFastestFirst(any.shape, rank, words);
  words.insert(words.end(), {any.rank(), packs_per_row, packs});
  const std::string name = Text("Map<Body, ", layouts.size(), ", ", rank, '>');
  return {&DeviceFunction::For({"map.cuh", name, Source(rank)}), grids.Over(packs),
          std::move(words), true};
}

Launch MakeCopy(const GridPlanner& grids, DataType from_type, const Layout& from, DataType to_type,
                const Layout& to) {
  MapProgram program;
  if (from_type == to_type) {
    program.Write(BitsOf(to_type), to, program.Read(BitsOf(to_type), from));
  } else {
    const std::string element = program.Read(from_type, from);
    program.Write(to_type, to, Text("Narrow<", DeviceType(to_type), ">(Widen(", element, "))"));
  }
  return program.Build(grids);
}

DataType BitsOf(DataType dtype) {
  const int doublings = std::countr_zero(static_cast<uint64_t>(SizeOf(dtype)));
  return static_cast<DataType>(static_cast<int>(DataType::kUInt8) + doublings);
}

}  // namespace cotangent::cuda
