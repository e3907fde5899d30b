#include "cotangent/kernels/cpu/nn/lstm.h"

#include <algorithm>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/lstm.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kGates = 4;
constexpr int64_t kRowBlock = 4 * kMicroRows;

// Some rows of the batch, and one panel of units.
struct Block {
  int64_t row;
  int64_t rows;
  int64_t unit;
  int64_t units;
};

template <typename Body>
void ForEachBlock(const LstmProblem& p, int64_t batch, const Body& body) {
  const int64_t down = CeilDiv(batch, kRowBlock);
  const int64_t cost = std::min(p.batch, kRowBlock) * kPanelColumns * p.units / 4;
  ParallelFor(down * CeilDiv(p.units, kPanelColumns), cost, [&](Share share) HWY_ATTR {
    for (int64_t item = share.begin; item < share.end; ++item) {
      const int64_t row = item % down * kRowBlock;
      const int64_t unit = item / down * kPanelColumns;
      body(Block{row, std::min(kRowBlock, batch - row), unit,
                 std::min(kPanelColumns, p.units - unit)});
    }
  });
}

// Calls `body(turn, block)` for every block, turn after turn.
template <typename Body>
void Sweep(const LstmProblem& p, int64_t turns, const Body& body) {
  constexpr int64_t kMostUnits = 512;  // Whose weights every thread can read from a cache.
  if (p.batch < kMicroRows * ThreadCount() || p.units > kMostUnits) {
    for (int64_t turn = 0; turn < turns; ++turn)
      ForEachBlock(p, p.batch, [&](const Block& b) HWY_ATTR { body(turn, b); });
    return;
  }
  const int64_t cost = turns * kGates * p.units * p.units / kMultiplyAddsPerElement;
  ParallelFor(p.batch, cost, [&](Share share) HWY_ATTR {
    for (int64_t turn = 0; turn < turns; ++turn) {
      for (int64_t unit = 0; unit < p.units; unit += kPanelColumns) {
        body(turn, Block{share.begin, share.end - share.begin, unit,
                         std::min(kPanelColumns, p.units - unit)});
      }
    }
  });
}

// The state that a step starts from.
template <typename T>
const T* Before(const LstmProblem& p, int64_t step, const T* initial, const T* all) {
  return step == 0 ? initial : all + (step - 1) * p.batch * p.units;
}

template <typename T>
void ForwardCell(int64_t units, int64_t count, const T* old_cell, T* gates, T* cell, T* hidden) {
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    const Vector<T> input = Sigmoid(lanes.Load(gates));
    const Vector<T> forget = Sigmoid(lanes.Load(gates + units));
    const Vector<T> candidate = Tanh(lanes.Load(gates + 2 * units));
    const Vector<T> output = Sigmoid(lanes.Load(gates + 3 * units));
    const Vector<T> state = hn::MulAdd(forget, lanes.Load(old_cell), hn::Mul(input, candidate));
    lanes.Store(input, gates);
    lanes.Store(forget, gates + units);
    lanes.Store(candidate, gates + 2 * units);
    lanes.Store(output, gates + 3 * units);
    lanes.Store(state, cell);
    lanes.Store(hn::Mul(output, Tanh(state)), hidden);
  });
}

template <typename T>
void LstmImpl(const LstmProblem& p, const T* shares, const LstmTrace<T>& trace, T* scratch) {
  const int64_t wide = kGates * p.units;
  const auto packed = [&](const Block& b, int64_t gate) {
    return scratch + b.unit * wide + gate * kPanelColumns * p.units;
  };
  ForEachBlock(p, 1, [&](const Block& b) HWY_ATTR {
    for (int64_t gate = 0; gate < kGates; ++gate) {
      Pack<T>({trace.weights + gate * p.units + b.unit, wide}, p.units, b.units, packed(b, gate));
    }
  });

  Sweep(p, p.steps, [&](int64_t step, const Block& b) HWY_ATTR {
    const Matrix<T> old_hidden = {Before(p, step, trace.initial_hidden, trace.hidden), p.units};
    const T* old_cell = Before(p, step, trace.initial_cell, trace.cells);
    for (int64_t gate = 0; gate < kGates; ++gate) {
      const int64_t at = (step * p.batch + b.row) * wide + gate * p.units + b.unit;
      MultiplyPanels<T>({b.rows, b.units, p.units}, old_hidden.From(b.row, 0),
                        {packed(b, gate), p.units, b.units}, {shares + at, wide}, trace.gates + at,
                        wide);
    }
    for (int64_t row = b.row; row < b.row + b.rows; ++row) {
      const int64_t at = (step * p.batch + row) * p.units + b.unit;
      ForwardCell(p.units, b.units, old_cell + row * p.units + b.unit,
                  trace.gates + (step * p.batch + row) * wide + b.unit, trace.cells + at,
                  trace.hidden + at);
    }
  });
}

template <typename T>
struct CellRow {
  const T* gates;
  const T* old_cell;
  const T* cell;
  const T* doutput;  // The hidden state's cotangent as an output of the layer,
  const T* dhidden;  // and as an input of the next step.
  T* dcell;          // Becomes that of the old cell.
  T* dgates;         // Before their activations.
};

template <typename T>
void BackwardCell(int64_t units, int64_t count, CellRow<T> r) {
  const Vector<T> one = Splat<T>(1);
  const auto sigmoid_slope = [&](Vector<T> y) HWY_ATTR { return hn::Mul(y, hn::Sub(one, y)); };
  const auto tanh_slope = [&](Vector<T> y) HWY_ATTR { return hn::NegMulAdd(y, y, one); };
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    const Vector<T> input = lanes.Load(r.gates);
    const Vector<T> forget = lanes.Load(r.gates + units);
    const Vector<T> candidate = lanes.Load(r.gates + 2 * units);
    const Vector<T> output = lanes.Load(r.gates + 3 * units);
    const Vector<T> squashed = Tanh(lanes.Load(r.cell));
    const Vector<T> dhidden = hn::Add(lanes.Load(r.doutput), lanes.Load(r.dhidden));
    const Vector<T> dcell =
        hn::MulAdd(hn::Mul(dhidden, output), tanh_slope(squashed), lanes.Load(r.dcell));
    lanes.Store(hn::Mul(hn::Mul(dcell, candidate), sigmoid_slope(input)), r.dgates);
    lanes.Store(hn::Mul(hn::Mul(dcell, lanes.Load(r.old_cell)), sigmoid_slope(forget)),
                r.dgates + units);
    lanes.Store(hn::Mul(hn::Mul(dcell, input), tanh_slope(candidate)), r.dgates + 2 * units);
    lanes.Store(hn::Mul(hn::Mul(dhidden, squashed), sigmoid_slope(output)), r.dgates + 3 * units);
    lanes.Store(hn::Mul(dcell, forget), r.dcell);
  });
}

template <typename T>
void LstmGradientImpl(const LstmProblem& p, const LstmTrace<T, const T>& trace,
                      const LstmCotangents<T>& d, T* scratch) {
  const int64_t wide = kGates * p.units;
  ForEachBlock(p, 1, [&](const Block& b) HWY_ATTR {
    Pack<T>({trace.weights + b.unit * wide, 1, wide}, wide, b.units, scratch + b.unit * wide);
  });

  // The initial state's cotangents hold the running ones on the way back.
  std::copy_n(d.last_hidden, p.batch * p.units, d.initial_hidden);
  std::copy_n(d.last_cell, p.batch * p.units, d.initial_cell);
  Sweep(p, p.steps + 1, [&](int64_t turn, const Block& b) HWY_ATTR {
    const int64_t step = p.steps - 1 - turn;
    if (step + 1 < p.steps) {
      MultiplyPanels<T>({b.rows, b.units, wide},
                        {d.shares + ((step + 1) * p.batch + b.row) * wide, wide},
                        {scratch + b.unit * wide, wide, b.units}, {},
                        d.initial_hidden + b.row * p.units + b.unit, p.units);
    }
    for (int64_t row = b.row; step >= 0 && row < b.row + b.rows; ++row) {
      const int64_t state = row * p.units + b.unit;
      const int64_t at = step * p.batch * p.units + state;
      const int64_t gates = (step * p.batch + row) * wide + b.unit;
      BackwardCell<T>(
          p.units, b.units,
          {trace.gates + gates, Before(p, step, trace.initial_cell, trace.cells) + state,
           trace.cells + at, d.hidden + at, d.initial_hidden + state, d.initial_cell + state,
           d.shares + gates});
    }
  });

  // The weights' cotangent, for all steps at once.
  Gemm<T>({p.units, wide, p.batch}, {trace.initial_hidden, 1, p.units}, {d.shares, wide}, {},
          d.weights, scratch);
  if (p.steps == 1) return;
  Gemm<T>({p.units, wide, (p.steps - 1) * p.batch}, {trace.hidden, 1, p.units},
          {d.shares + p.batch * wide, wide}, {d.weights, wide}, d.weights, scratch);
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

template <typename T>
int64_t LstmScratchBytes(const LstmProblem& problem) {
  const auto [steps, batch, units] = problem;
  const int64_t product = std::max(GemmScratchSize<T>({units, 4 * units, batch}),
                                   GemmScratchSize<T>({units, 4 * units, (steps - 1) * batch}));
  return std::max(4 * units * RoundUp(units, kPanelColumns), ThreadCount() * product) * sizeof(T);
}

template <typename T>
void Lstm(const LstmProblem& problem, const T* shares, const LstmTrace<T>& trace, T* scratch) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(LstmImpl<T>)(problem, shares, trace, scratch);
}

template <typename T>
void LstmGradient(const LstmProblem& problem, const LstmTrace<T, const T>& trace,
                  const LstmCotangents<T>& cotangents, T* scratch) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(LstmGradientImpl<T>)(problem, trace, cotangents, scratch);
}

template int64_t LstmScratchBytes<float>(const LstmProblem&);
template int64_t LstmScratchBytes<double>(const LstmProblem&);
template void Lstm(const LstmProblem&, const float*, const LstmTrace<float>&, float*);
template void Lstm(const LstmProblem&, const double*, const LstmTrace<double>&, double*);
template void LstmGradient(const LstmProblem&, const LstmTrace<float, const float>&,
                           const LstmCotangents<float>&, float*);
template void LstmGradient(const LstmProblem&, const LstmTrace<double, const double>&,
                           const LstmCotangents<double>&, double*);

}  // namespace cotangent::cpu
#endif
