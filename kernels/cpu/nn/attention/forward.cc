// The forward pass of attention. An item of work is one block of one head. Where those are too few
// for the threads, as with one query against a long cache, each is split along the keys as well.

#include <algorithm>
#include <cmath>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/nn/attention/attention.h"
#include "cotangent/kernels/cpu/nn/attention/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/attention/forward.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/nn/attention/query_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlockRows = 48;

// No query sees a key past these.
int64_t KeysInSight(const AttentionProblem& p) {
  return std::clamp<int64_t>(p.query.shape.end()[-2] + p.causal_offset, 1, p.key.shape.end()[-2]);
}

// What a block has gathered from some of the keys, before it is divided by the total weight.
template <typename T>
struct PartialResult {
  static int64_t Size(const Tiling& tiling) {
    return RoundUp(tiling.block_rows * (tiling.value_width + 2), kLineSize<T>);
  }

  PartialResult(const Tiling& tiling, T* memory)
      : sums(memory),
        peaks(sums + tiling.block_rows * tiling.value_width),
        totals(peaks + tiling.block_rows) {}

  T* sums;  // [rows, value width]
  T* peaks;
  T* totals;
};

// One thread's state.
template <typename T>
class Worker {
 public:
  Worker(const AttentionProblem& p, const Tiling& tiling, const AttentionInputs<T>& inputs,
         ScratchDealer& scratch)
      : p_(p),
        tiling_(tiling),
        inputs_(inputs),
        block_(p, tiling, inputs, scratch),
        keys_(tiling, tiling.width, PackedTiles<T>::Form::kTransposed, scratch),
        values_(tiling, tiling.value_width, PackedTiles<T>::Form::kPlain, scratch),
        weights_(scratch.Take<T>(tiling.block_rows * tiling.pitch)),
        own_result_(scratch.Take<T>(PartialResult<T>::Size(tiling))) {}

  PartialResult<T> own_result() const { return {tiling_, own_result_}; }

  void MoveTo(int64_t head, int64_t block) {
    head_ = head;
    block_.MoveTo(head, block);
  }

  void Attend(Interval tiles, PartialResult<T> result) {
    const Matrix<T> queries = block_.LoadQueries();
    for (const Skipping skipping : {Skipping::kNegligible, Skipping::kHidden}) {
      block_.Begin(skipping);
      VisitTiles(queries, tiles, result.sums);
      if (block_.MaySkip(tiles)) break;
    }
    std::copy_n(block_.peaks().begin(), block_.size(), result.peaks);
    std::copy_n(block_.totals().begin(), block_.size(), result.totals);
  }

  // Adds `other` to `result`, with both brought to the greater of their peaks.
  void Merge(PartialResult<T> other, PartialResult<T> result) const {
    const int64_t width = tiling_.value_width;
    for (int64_t row = 0; row < block_.size(); ++row) {
      const T peak = std::max(result.peaks[row], other.peaks[row]);
      const T shift = peak == kHidden<T> ? 0 : peak;
      const T own_decay = std::exp(result.peaks[row] - shift);
      const T other_decay = std::exp(other.peaks[row] - shift);
      ScaleRow(result.sums + row * width, width, own_decay, result.sums + row * width);
      AddScaledRow(other.sums + row * width, width, other_decay, result.sums + row * width);
      result.totals[row] = result.totals[row] * own_decay + other.totals[row] * other_decay;
      result.peaks[row] = peak;
    }
  }

  void Write(PartialResult<T> result, T* output) const {
    const int64_t width = tiling_.value_width;
    const auto rows = block_.In(p_.output, output);
    const T dropout_scale = block_.dropout_scale();
    for (int64_t row = 0; row < block_.size(); ++row) {
      if (const T factor = Normalizer(p_, result.totals[row]); factor == 0) {
        std::fill_n(rows.At(row), width, 0);
      } else {
        ScaleRow(result.sums + row * width, width, factor * dropout_scale, rows.At(row));
      }
    }
  }

 private:
  void VisitTiles(Matrix<T> queries, Interval tiles, T* sums) {
    const int64_t width = tiling_.value_width;
    bool has_sums = false;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const Interval keys = block_.KeysToVisit(tile);
      if (keys.size() == 0) continue;
      Score(queries, tile, keys);
      block_.Weigh(keys, weights_);
      if (block_.drops()) Drop(keys);
      for (int64_t row = 0; has_sums && row < block_.size(); ++row)
        ScaleRow(sums + row * width, width, block_.decays()[row], sums + row * width);
      GatherValues(tile, keys, has_sums, sums);
      has_sums = true;
    }
    if (!has_sums) std::fill_n(sums, block_.size() * width, 0);
  }

  void Score(Matrix<T> queries, int64_t tile, Interval keys) {
    const Matrix<T> all = HeadOf(p_.key, inputs_.key, head_);
    if (!tiling_.has_few_rows()) {
      return MultiplyPanels<T>({block_.size(), keys.size(), tiling_.width}, queries,
                               keys_.Get(all, head_, tile), {}, weights_, tiling_.pitch);
    }
    for (int64_t key = 0; key < keys.size(); key += kLanes<T>) {
      const Matrix<T> run = all.From(keys.begin + key, 0);
      for (int64_t row = 0; row < block_.size(); ++row) {
        hn::StoreU(DotProducts(queries.From(row, 0).data, run, keys.size() - key, tiling_.width),
                   Tag<T>(), weights_ + row * tiling_.pitch + key);
      }
    }
  }

  void Drop(Interval keys) {
    for (int64_t row = 0; row < block_.size(); ++row) {
      T* weights = weights_ + row * tiling_.pitch;
      block_.ForEachDraw(row, keys, [&](auto lanes, auto kept) HWY_ATTR {
        lanes.Store(hn::IfThenElseZero(kept, lanes.Load(weights)), weights);
      });
    }
  }

  void GatherValues(int64_t tile, Interval keys, bool accumulates, T* sums) {
    const Matrix<T> all = HeadOf(p_.value, inputs_.value, head_);
    const int64_t width = tiling_.value_width;
    if (!tiling_.has_few_rows()) {
      return MultiplyPanels<T>({block_.size(), width, keys.size()}, {weights_, tiling_.pitch},
                               values_.Get(all, head_, tile), {accumulates ? sums : nullptr, width},
                               sums, width);
    }
    if (!accumulates) std::fill_n(sums, block_.size() * width, 0);
    for (int64_t key = 0; key < keys.size(); key += kKeyRun) {
      for (int64_t row = 0; row < block_.size(); ++row) {
        AddWeightedValues(weights_ + row * tiling_.pitch + key, all.From(keys.begin + key, 0),
                          std::min(kKeyRun, keys.size() - key), width, sums + row * width);
      }
    }
  }

  const AttentionProblem& p_;
  const Tiling& tiling_;
  const AttentionInputs<T>& inputs_;
  QueryBlock<T> block_;
  PackedTiles<T> keys_;
  PackedTiles<T> values_;
  T* weights_;  // One tile.
  T* own_result_;
  int64_t head_ = 0;
};

template <typename T>
class ForwardPass {
 public:
  ForwardPass(const AttentionProblem& p, const AttentionInputs<T>& inputs, void* memory)
      : p_(p),
        inputs_(inputs),
        tiling_(p, KeysInSight(p), kBlockRows),
        blocks_(tiling_.heads * tiling_.blocks),
        parts_(PartsToBalance(blocks_, tiling_.BlockCost(), tiling_.tiles, p.threads)),
        scratch_(memory) {
    ScratchDealer counter;
    const Worker<T> counted(p, tiling_, inputs, counter);
    worker_bytes_ = counter.bytes();
    workers_ = scratch_.Take<std::byte>(p.threads * worker_bytes_);
    partials_ =
        scratch_.Take<T>(parts_ > 1 ? blocks_ * parts_ * PartialResult<T>::Size(tiling_) : 0);
  }

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(T* output) const {
    BalancedFor(blocks_ * parts_, tiling_.BlockCost() / parts_, 1, [&](Share share) HWY_ATTR {
      Worker<T> worker = WorkerFor(share.index);
      for (int64_t item = share.begin; item < share.end; ++item) {
        const int64_t block = item / parts_;
        worker.MoveTo(block / tiling_.blocks, block % tiling_.blocks);
        const PartialResult<T> result = parts_ > 1 ? Partial(item) : worker.own_result();
        worker.Attend(Interval{0, tiling_.tiles}.Part(item % parts_, parts_), result);
        if (parts_ == 1) worker.Write(result, output);
      }
    });
    if (parts_ > 1) MergeParts(output);
  }

 private:
  Worker<T> WorkerFor(int thread) const {
    ScratchDealer scratch(workers_ + thread * worker_bytes_);
    return {p_, tiling_, inputs_, scratch};
  }

  PartialResult<T> Partial(int64_t item) const {
    return {tiling_, partials_ + item * PartialResult<T>::Size(tiling_)};
  }

  void MergeParts(T* output) const {
    ParallelFor(blocks_, parts_ * PartialResult<T>::Size(tiling_), [&](Share share) HWY_ATTR {
      Worker<T> worker = WorkerFor(share.index);
      for (int64_t block = share.begin; block < share.end; ++block) {
        worker.MoveTo(block / tiling_.blocks, block % tiling_.blocks);
        const PartialResult<T> result = Partial(block * parts_);
        for (int64_t part = 1; part < parts_; ++part)
          worker.Merge(Partial(block * parts_ + part), result);
        worker.Write(result, output);
      }
    });
  }

  const AttentionProblem& p_;
  const AttentionInputs<T>& inputs_;
  Tiling tiling_;
  int64_t blocks_;  // Of all heads.
  int64_t parts_;   // Of each block's keys.
  ScratchDealer scratch_;
  int64_t worker_bytes_;
  std::byte* workers_;
  T* partials_;
};

// Without memory it only returns the bytes that it needs.
template <typename T>
int64_t RunForward(const AttentionProblem& p, const AttentionInputs<T>& inputs, T* output,
                   void* scratch) {
  const ForwardPass<T> pass(p, inputs, scratch);
  if (scratch) pass.Run(output);
  return pass.scratch_bytes();
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

template <typename T>
int64_t Dispatch(const AttentionProblem& p, const AttentionInputs<T>& inputs, T* output,
                 void* scratch) {
  HWY_EXPORT_T(Table, RunForward<T>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(p, inputs, output, scratch);
}

}  // namespace

template <typename T>
int64_t AttentionScratchBytes(const AttentionProblem& problem) {
  return Dispatch<T>(problem, {}, nullptr, nullptr);
}

template <typename T>
void Attention(const AttentionProblem& problem, const AttentionInputs<T>& inputs, T* output,
               void* scratch) {
  Dispatch(problem, inputs, output, scratch);
}

template int64_t AttentionScratchBytes<float>(const AttentionProblem&);
template int64_t AttentionScratchBytes<double>(const AttentionProblem&);
template void Attention(const AttentionProblem&, const AttentionInputs<float>&, float*, void*);
template void Attention(const AttentionProblem&, const AttentionInputs<double>&, double*, void*);

}  // namespace cotangent::cpu
#endif
