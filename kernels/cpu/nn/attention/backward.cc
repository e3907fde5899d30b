// The backward pass of attention. An item of work is one head, whose blocks add to the gradients of
// its keys and values. Where the heads are too few for the threads, each is split by blocks.

#include <algorithm>
#include <cmath>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/nn/attention/attention.h"
#include "cotangent/kernels/cpu/nn/attention/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/attention/backward.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/nn/attention/block_gradient-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// A causal block computes the whole of its diagonal square, so short sequences get small blocks.
int64_t BlockRows(const AttentionProblem& p) {
  const int64_t keys = p.key.shape.end()[-2];
  return p.causal_offset < keys && keys <= attention::kMostTileKeys ? kMostBlockRows / 2
                                                                    : kMostBlockRows;
}

// The elements of an array that is dense but for its broadcast axes.
int64_t StoredSize(const Layout& layout) {
  int64_t size = 1;
  for (int axis = 0; axis < layout.rank(); ++axis)
    size *= layout.strides[axis] == 0 ? 1 : layout.shape[axis];
  return size;
}

template <typename T>
class BackwardPass {
 public:
  BackwardPass(const GradientTask<T>& task, void* memory)
      : task_(task),
        tiling_(task.problem, task.problem.key.shape.end()[-2], BlockRows(task.problem)),
        head_cost_(2 * tiling_.blocks * tiling_.BlockCost()),
        parts_(PartsToBalance(tiling_.heads, head_cost_, tiling_.blocks, task.problem.threads)),
        key_sums_size_(task.wanted.key ? SumsSize(tiling_.width) : 0),
        sums_size_(key_sums_size_ + (task.wanted.value ? SumsSize(tiling_.value_width) : 0)),
        scratch_(memory) {
    const int threads = task.problem.threads;
    ScratchDealer counter;
    const BlockGradient<T> counted(task, tiling_, counter);
    worker_bytes_ = counter.bytes();
    workers_ = scratch_.Take<std::byte>(threads * worker_bytes_);
    sums_ = scratch_.Take<T>((parts_ > 1 ? tiling_.heads * parts_ : threads) * sums_size_);
    for (int i = 0; i < kMostAttentionMasks; ++i) {
      const std::optional<Layout>& layout = task.wanted.masks[i];
      if (!layout || StoredSize(*layout) == layout->size()) continue;
      shares_a_mask_ = true;
      mask_sums_size_[i] = StoredSize(*layout);
      mask_sums_[i] = scratch_.Take<T>((threads - 1) * mask_sums_size_[i]);
    }
  }

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run() const {
    const auto run = [&](Share share) HWY_ATTR { RunItems(share); };
    for (int i = 0; i < kMostAttentionMasks; ++i) {
      if (const std::optional<Layout>& layout = task_.wanted.masks[i])
        std::fill_n(task_.gradients.masks[i], StoredSize(*layout), 0);
    }
    if (shares_a_mask_) {
      // The order of a mask's sums depends on which thread takes which items, so that is fixed.
      MergeMaskSums(ParallelFor(tiling_.heads * parts_, head_cost_ / parts_, run));
    } else {
      BalancedFor(tiling_.heads * parts_, head_cost_ / parts_, 1, run);
    }
    if (parts_ == 1) return;
    ParallelFor(tiling_.keys, tiling_.heads * parts_ * tiling_.width, [&](Share share) HWY_ATTR {
      for (int64_t head = 0; head < tiling_.heads; ++head)
        WriteSums(head, {share.begin, share.end}, sums_ + head * parts_ * sums_size_);
    });
  }

 private:
  int64_t SumsSize(int64_t width) const { return RoundUp(tiling_.keys * width, kLineSize<T>); }

  void RunItems(Share share) const {
    ScratchDealer scratch(workers_ + share.index * worker_bytes_);
    BlockGradient<T> worker(task_, tiling_, scratch);
    AttentionGradients<T*> sums = task_.gradients;
    for (int i = 0; i < kMostAttentionMasks; ++i) {
      if (share.index == 0 || mask_sums_size_[i] == 0) continue;
      sums.masks[i] = mask_sums_[i] + (share.index - 1) * mask_sums_size_[i];
      std::fill_n(sums.masks[i], mask_sums_size_[i], 0);
    }
    for (int64_t item = share.begin; item < share.end; ++item) {
      const int64_t head = item / parts_;
      sums.key = sums_ + (parts_ > 1 ? item : share.index) * sums_size_;
      sums.value = sums.key + key_sums_size_;
      std::fill_n(sums.key, sums_size_, 0);
      // The parts take turns, which evens out their work when later blocks see more keys.
      for (int64_t block = item % parts_; block < tiling_.blocks; block += parts_)
        worker.Run(head, block, sums);
      if (parts_ == 1) WriteSums(head, {0, tiling_.keys}, sums.key);
    }
  }

  // Adds up the parts of a head's dK and dV, for those keys.
  void WriteSums(int64_t head, Interval keys, const T* sums) const {
    const auto write = [&](const std::optional<Layout>& layout, const T* from, T* to) HWY_ATTR {
      if (!layout) return;
      const int64_t width = layout->shape.back();
      to += OffsetAt(*layout, head, layout->rank() - 2);
      for (int64_t key = keys.begin; key < keys.end; ++key) {
        const T* row = from + key * width;
        ForEachVector<T>(width, [&](auto lanes) HWY_ATTR {
          Vector<T> sum = lanes.Load(row);
          for (int64_t part = 1; part < parts_; ++part)
            sum = hn::Add(sum, lanes.Load(row + part * sums_size_));
          lanes.Store(sum, to + key * layout->strides.end()[-2]);
        });
      }
    };
    write(task_.wanted.key, sums, task_.gradients.key);
    write(task_.wanted.value, sums + key_sums_size_, task_.gradients.value);
  }

  void MergeMaskSums(int shares) const {
    for (int i = 0; i < kMostAttentionMasks; ++i) {
      ParallelFor(mask_sums_size_[i], shares - 1, [&](Share part) HWY_ATTR {
        for (int share = 1; share < shares; ++share) {
          AddStrided(mask_sums_[i] + (share - 1) * mask_sums_size_[i] + part.begin, 1,
                     part.end - part.begin, task_.gradients.masks[i] + part.begin, 1);
        }
      });
    }
  }

  const GradientTask<T>& task_;
  Tiling tiling_;
  int64_t head_cost_;
  int64_t parts_;  // Of each head.
  int64_t key_sums_size_;
  int64_t sums_size_;
  ScratchDealer scratch_;
  int64_t worker_bytes_;
  std::byte* workers_;
  T* sums_;  // dK and then dV, dense: for each thread, or for each part if the heads are split.
  // Where heads or blocks share a mask, each thread but the first sums its gradient apart.
  bool shares_a_mask_ = false;
  std::array<int64_t, kMostAttentionMasks> mask_sums_size_ = {};
  std::array<T*, kMostAttentionMasks> mask_sums_ = {};
};

// Without memory it only returns the bytes that it needs.
template <typename T>
int64_t RunBackward(const GradientTask<T>& task, void* scratch) {
  const BackwardPass<T> pass(task, scratch);
  if (scratch) pass.Run();
  return pass.scratch_bytes();
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

template <typename T>
int64_t Dispatch(const attention::GradientTask<T>& task, void* scratch) {
  HWY_EXPORT_T(Table, RunBackward<T>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(task, scratch);
}

}  // namespace

template <typename T>
int64_t AttentionGradientScratchBytes(const AttentionProblem& problem,
                                      const AttentionGradientLayouts& wanted) {
  return Dispatch<T>({problem, wanted}, nullptr);
}

template <typename T>
void AttentionGradient(const AttentionProblem& problem, const AttentionGradientLayouts& wanted,
                       const AttentionInputs<T>& inputs, const T* cotangent,
                       const AttentionGradients<T*>& gradients, void* scratch) {
  Dispatch<T>({problem, wanted, inputs, cotangent, gradients}, scratch);
}

template int64_t AttentionGradientScratchBytes<float>(const AttentionProblem&,
                                                      const AttentionGradientLayouts&);
template int64_t AttentionGradientScratchBytes<double>(const AttentionProblem&,
                                                       const AttentionGradientLayouts&);
template void AttentionGradient(const AttentionProblem&, const AttentionGradientLayouts&,
                                const AttentionInputs<float>&, const float*,
                                const AttentionGradients<float*>&, void*);
template void AttentionGradient(const AttentionProblem&, const AttentionGradientLayouts&,
                                const AttentionInputs<double>&, const double*,
                                const AttentionGradients<double*>&, void*);

}  // namespace cotangent::cpu
#endif
