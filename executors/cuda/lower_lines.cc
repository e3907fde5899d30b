// The ops that work along whole lines: sorting, running sums and products, and the FFT.

#include <cmath>

#include "cotangent/executors/cuda/lowering.h"

namespace cotangent::cuda {
namespace {

// Strings are ordered by their text, which only the host has.
bool IsNumeric(const NodeView& op) { return op.input().dtype() != DataType::kString; }

void LowerSort(Builder& plan, const NodeView& op) {
  const Tensor& x = plan.Of(op.input());
  AxisOrder swapped = AxesInOrder(x.rank());
  std::swap(swapped[NormalizeAxis(op.Get<int64_t>("axis"), x.rank())], swapped.back());
  const Tensor places =
      AddSort(plan, plan.Dense(x.View(x.layout.Permuted(swapped))), op.Get<bool>("descending"));
  const Layout first = places.layout.Sliced(x.rank() - 1, 0, op.Get<Dim>("count").value());
  plan.Bind(op.output(), places.View(first.Permuted(swapped)));
}

Lines ScannedLines(const NodeView& op) {
  const int axis = NormalizeAxis(op.Get<Dim>("axis").value(), op.output().rank());
  return LinesOf(ToShape(op.output().shape()), axis, axis + 1);
}

// Where lines are too few to fill the device, each is cut into about sqrt(length) chunks.
template <bool kProduct>
void LowerCumulative(Builder& plan, const NodeView& op) {
  constexpr int64_t kLeastChunk = 32;
  const Lines lines = ScannedLines(op);
  const int64_t count = lines.outer * lines.inner;
  const int64_t chunk = std::max(kLeastChunk, count >= plan.grids().full_occupancy() / 4
                                                  ? lines.length
                                                  : static_cast<int64_t>(std::sqrt(lines.length)));
  const int64_t chunks = count * CeilDiv(lines.length, chunk);
  const Tensor x = DenseInput(plan, op, 0);
  const DataType state = IsFloat(x.dtype) ? DataType::kFloat64 : DataType::kUInt64;
  const auto add_pass = [&](const Tensor& totals, const Tensor& result, bool totals_only) {
    plan.AddKernel({x, totals}, {result},
                   Instance("scans.cuh", "Cumulate", x.dtype, state, kProduct),
                   plan.grids().Over(chunks), lines, chunk, Int{op.Get<bool>("reverse")},
                   Int{op.Get<bool>("exclusive")}, Int{totals_only});
  };
  const Tensor totals = plan.New(state, {chunks > count ? chunks : 0});
  if (totals.size() > 0) add_pass(plan.Scratch(0), totals, true);
  add_pass(totals, plan.Define(op.output()), false);
}

void LowerChainScan(Builder& plan, const NodeView& op) {
  const Lines lines = ScannedLines(op);
  plan.AddKernel(DenseInputs(plan, op, {0, 1}), {plan.Define(op.output())},
                 Instance("scans.cuh", "ChainScan", op.input().dtype()),
                 plan.grids().Over(lines.outer * lines.inner), lines, lines.length,
                 Int{op.Get<bool>("reverse")});
}

// 4 where it divides, and otherwise the least prime that does.
int64_t NextRadix(int64_t length) {
  if (length % 4 == 0) return 4;
  for (int64_t radix = 2; radix * radix <= length; ++radix) {
    if (length % radix == 0) return radix;
  }
  return length;
}

void LowerFourier(Builder& plan, const NodeView& op) {
  Tensor x = plan.DenseAs(plan.Of(op.input()), DataType::kFloat64);
  const Lines rows = LinesOf({x.shape().begin(), x.shape().end() - 1}, x.rank() - 2, x.rank() - 1);
  const double sign = op.Get<bool>("inverse") ? 1 : -1;
  for (int64_t done = 1; done < rows.length;) {
    const int64_t radix = NextRadix(rows.length / done);
    const Tensor y = plan.New(x.dtype, x.shape());
    plan.AddKernel({x}, {y}, Instance("fft.cuh", "FourierPass"), plan.grids().Over(x.size() / 2),
                   rows, radix, done, sign);
    x = y;
    done *= radix;
  }
  plan.Bind(op.output(), plan.DenseAs(x, op.output().dtype()));
}

}  // namespace

Tensor AddSort(Builder& plan, const Tensor& x, bool descending) {
  constexpr int64_t kFirstRun = 64;  // A power of two.
  const Lines rows = LinesOf(x.shape(), x.rank() - 1, x.rank());
  Tensor places = plan.Scratch(0);
  for (int64_t run = 0; run == 0 || run < rows.length; run = std::max(2 * run, kFirstRun)) {
    const Tensor merged = plan.New(DataType::kInt64, x.shape());
    plan.AddKernel({x, places}, {merged}, Instance("sorting.cuh", "SortPass", x.dtype),
                   plan.grids().Over(x.size()), rows, run, kFirstRun, Int{descending});
    places = merged;
  }
  return places;
}

KernelRules LineRules() {
  return {
      Rule(ops::kArgsort, IsNumeric, LowerSort),
      Rule(ops::kCumsum, Always, LowerCumulative<false>),
      Rule(ops::kCumprod, Always, LowerCumulative<true>),
      Rule(ops::kChainScan, Always, LowerChainScan),
      Rule(ops::kDft, Always, LowerFourier),
  };
}

}  // namespace cotangent::cuda
