// The gradient of attention for one block of queries. With scores S = scale Q K^T, weights
// W = softmax(S) and the output's cotangent G:
//
//   dV = W^T G,  dW = G V^T,  dS = W (dW - rowsum(W dW)),  dQ = scale dS K,  dK = scale dS^T Q.
//
// The block passes over the keys twice. The first pass keeps its rows of W and dW. The second,
// which has the row sums, makes dS and the three products.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_NN_ATTENTION_BLOCK_GRADIENT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_NN_ATTENTION_BLOCK_GRADIENT_INL_H_
#undef COTANGENT_KERNELS_CPU_NN_ATTENTION_BLOCK_GRADIENT_INL_H_
#else
#define COTANGENT_KERNELS_CPU_NN_ATTENTION_BLOCK_GRADIENT_INL_H_
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cotangent/kernels/cpu/nn/attention/query_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

using attention::GradientTask;

// For the factor of dS in dQ or dK: see the op `attention_scores`.
template <typename T>
void ZeroInfinities(T* elements, int64_t count) {
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    const Vector<T> x = lanes.Load(elements);
    lanes.Store(hn::IfThenZeroElse(hn::IsInf(x), x), elements);
  });
}

template <typename T>
class BlockGradient {
 public:
  BlockGradient(const GradientTask<T>& task, const Tiling& tiling, ScratchDealer& scratch)
      : task_(task),
        p_(task.problem),
        tiling_(tiling),
        tile_size_(tiling.block_rows * tiling.pitch),
        block_(p_, tiling, task.inputs, scratch),
        keys_across_(tiling, tiling.width, PackedTiles<T>::Form::kTransposed, scratch),
        values_across_(tiling, tiling.value_width, PackedTiles<T>::Form::kTransposed, scratch),
        keys_(tiling, tiling.width, PackedTiles<T>::Form::kPlain, scratch),
        weights_(scratch.Take<T>(tiling.tiles * tile_size_)),
        dweights_(scratch.Take<T>(tiling.tiles * tile_size_)),
        tile_peaks_(scratch.Take<PerRow>(tiling.tiles)),
        visited_(scratch.Take<Interval>(tiling.tiles)),
        cotangents_(scratch.Take<T>(tiling.block_rows * tiling.value_width)),
        dqueries_(scratch.Take<T>(tiling.block_rows * tiling.width)),
        packed_queries_(scratch.Take<T>(Panels<T>::Size(tiling.block_rows, tiling.width))),
        packed_cotangents_(
            scratch.Take<T>(Panels<T>::Size(tiling.block_rows, tiling.value_width))) {}

  // Writes the block's rows of dQ, and adds to the other `sums`. Those of dK and dV are one head's,
  // and are dense.
  void Run(int64_t head, int64_t block, const AttentionGradients<T*>& sums) {
    head_ = head;
    block_.MoveTo(head, block);
    const Matrix<T> queries = block_.LoadQueries();
    LoadCotangents();
    FirstPass(queries, Skipping::kNegligible);
    if (!block_.MaySkip({0, tiling_.tiles})) FirstPass(queries, Skipping::kHidden);
    // A row of NaN has NaN for the weights of its hidden keys too.
    const auto is_nan = [](T x) { return std::isnan(x); };
    if (std::any_of(factors_.begin(), factors_.begin() + block_.size(), is_nan))
      FirstPass(queries, Skipping::kNothing);
    SecondPass(queries, sums);
  }

 private:
  using PerRow = QueryBlock<T>::PerRow;

  void LoadCotangents() {
    const auto rows = block_.In(p_.output, task_.cotangent);
    // Dropout's scale multiplies both dW and the W of dV, and each of those has a factor G.
    const T scale = block_.dropout_scale();
    for (int64_t row = 0; row < block_.size(); ++row)
      ScaleRow(rows.At(row), tiling_.value_width, scale, cotangents_ + row * tiling_.value_width);
  }

  void FirstPass(Matrix<T> queries, Skipping skipping) {
    const int64_t rows = block_.size();
    const Matrix<T> all_keys = HeadOf(p_.key, task_.inputs.key, head_);
    const Matrix<T> all_values = HeadOf(p_.value, task_.inputs.value, head_);
    block_.Begin(skipping);
    std::fill_n(means_.begin(), rows, 0);
    for (int64_t tile = 0; tile < tiling_.tiles; ++tile) {
      const Interval keys = visited_[tile] = block_.KeysToVisit(tile);
      if (keys.size() == 0) continue;
      T* weights = weights_ + tile * tile_size_;
      T* dweights = dweights_ + tile * tile_size_;
      MultiplyPanels<T>({rows, keys.size(), tiling_.width}, queries,
                        keys_across_.Get(all_keys, head_, tile), {}, weights, tiling_.pitch);
      block_.Weigh(keys, weights);
      std::copy_n(block_.peaks().begin(), rows, tile_peaks_[tile].begin());
      MultiplyPanels<T>({rows, keys.size(), tiling_.value_width},
                        {cotangents_, tiling_.value_width},
                        values_across_.Get(all_values, head_, tile), {}, dweights, tiling_.pitch);
      for (int64_t row = 0; row < rows; ++row)
        AddToMean(row, keys, weights + row * tiling_.pitch, dweights + row * tiling_.pitch);
    }
    for (int64_t row = 0; row < rows; ++row) {
      factors_[row] = Normalizer(p_, block_.totals()[row]);
      means_[row] *= factors_[row];
    }
  }

  // A weight that dropout drops has no cotangent, and is marked by a minus sign.
  void AddToMean(int64_t row, Interval keys, T* weights, T* dweights) {
    if (block_.drops()) {
      block_.ForEachDraw(row, keys, [&](auto lanes, auto kept) HWY_ATTR {
        const Vector<T> weight = hn::Abs(lanes.Load(weights));
        lanes.Store(hn::IfThenElse(kept, weight, hn::Neg(weight)), weights);
        lanes.Store(hn::IfThenElseZero(kept, lanes.Load(dweights)), dweights);
      });
    }
    Vector<T> sum = Splat<T>(0);
    ForEachVector<T>(keys.size(), [&](auto lanes) HWY_ATTR {
      sum = hn::Add(sum, hn::Mul(lanes.Load(weights), lanes.Load(dweights)));
    });
    means_[row] = means_[row] * block_.decays()[row] + hn::ReduceSum(Tag<T>(), sum);
  }

  void SecondPass(Matrix<T> queries, const AttentionGradients<T*>& sums) {
    const AttentionGradientLayouts& wanted = task_.wanted;
    const int64_t rows = block_.size();
    const int64_t width = tiling_.width;
    const int64_t value_width = tiling_.value_width;
    const Panels<T> g = Pack<T>({cotangents_, value_width}, rows, value_width, packed_cotangents_);
    const Panels<T> q = Pack(queries, rows, width, packed_queries_);
    ZeroInfinities(packed_queries_, Panels<T>::Size(rows, width));
    std::fill_n(dqueries_, rows * width, 0);

    const auto add_product = [](ProductShape shape, Matrix<T> a, Panels<T> b, T* c) {
      MultiplyPanels<T>(shape, a, b, {c, shape.columns}, c, shape.columns);
    };
    for (int64_t tile = 0; tile < tiling_.tiles; ++tile) {
      const Interval keys = visited_[tile];
      if (keys.size() == 0) continue;
      FinishTile(tile, sums);
      const Matrix<T> w = {weights_ + tile * tile_size_, tiling_.pitch};
      const Matrix<T> ds = {dweights_ + tile * tile_size_, tiling_.pitch};
      if (wanted.value) {
        add_product({keys.size(), value_width, rows}, w.Transposed(), g,
                    sums.value + keys.begin * value_width);
      }
      if (wanted.key)
        add_product({keys.size(), width, rows}, ds.Transposed(), q, sums.key + keys.begin * width);
      if (wanted.query) {
        const Matrix<T> all = HeadOf(p_.key, task_.inputs.key, head_);
        add_product({rows, width, keys.size()}, ds, keys_.Get(all, head_, tile, ZeroInfinities<T>),
                    dqueries_);
      }
    }
    if (!wanted.query) return;
    const auto dquery = block_.In(*wanted.query, sums.query);
    for (int64_t row = 0; row < rows; ++row)
      ScaleRow(dqueries_ + row * width, width, static_cast<T>(p_.scale), dquery.At(row));
  }

  // Turns a tile's weights into the W that meets the values, and their cotangents into dS.
  void FinishTile(int64_t tile, const AttentionGradients<T*>& sums) {
    const Interval keys = visited_[tile];
    PerRow factors;
    ForEachVector<T>(block_.size(), [&](auto lanes) HWY_ATTR {
      const Vector<T> shift = ShiftFor<T>(lanes.Load(block_.peaks().data()));
      const Vector<T> decay =
          ExpOfNonPositive(hn::Sub(lanes.Load(tile_peaks_[tile].data()), shift));
      lanes.Store(hn::Mul(decay, lanes.Load(factors_.data())), factors.data());
    });
    // Otherwise dS is 0 wherever a key is hidden, because W is.
    const bool visits_masks = p_.hidden_score != kHidden<T> || task_.wanted.masks[0].has_value() ||
                              task_.wanted.masks[1].has_value();
    const bool drops = block_.drops();
    for (int64_t row = 0; row < block_.size(); ++row) {
      T* weights = weights_ + tile * tile_size_ + row * tiling_.pitch;
      T* dweights = dweights_ + tile * tile_size_ + row * tiling_.pitch;
      const Vector<T> factor = Splat(factors[row]);
      const Vector<T> mean = Splat(means_[row]);
      ForEachVector<T>(keys.size(), [&](auto lanes) HWY_ATTR {
        const Vector<T> marked = lanes.Load(weights);
        const Vector<T> weight = hn::Mul(hn::Abs(marked), factor);
        lanes.Store(hn::Mul(weight, hn::Sub(lanes.Load(dweights), mean)), dweights);
        lanes.Store(drops ? hn::IfNegativeThenZeroElse(marked, weight) : weight, weights);
      });
      const bool is_finite = std::isfinite(means_[row]);
      if (!is_finite) ClearIfConstant(row, keys.size(), weights, dweights);
      if (!is_finite || visits_masks) PullBackThroughMasks(row, keys, dweights, sums);
    }
  }

  // NaN does not reach the gradient from a row that is set to zeros, or whose cotangent is zeros.
  void ClearIfConstant(int64_t row, int64_t count, T* weights, T* dscores) const {
    const T* g = cotangents_ + row * tiling_.value_width;
    if (factors_[row] == 0) std::fill_n(weights, count, 0);
    if (factors_[row] == 0 || std::all_of(g, g + tiling_.value_width, [](T x) { return x == 0; }))
      std::fill_n(dscores, count, 0);
  }

  void PullBackThroughMasks(int64_t row, Interval keys, T* dscores,
                            const AttentionGradients<T*>& sums) const {
    std::fill(dscores + block_.CausalCount(row, keys), dscores + keys.size(), 0);
    for (size_t i = p_.masks.size(); i-- > 0;) {
      if (p_.masks[i].is_bool) {
        const auto mask = block_.template Mask<uint8_t>(i);
        FillHidden<T>(mask.At(row, keys.begin), mask.column_stride, keys.size(), 0, dscores);
      } else if (const std::optional<Layout>& layout = task_.wanted.masks[i]) {
        const auto dmask = block_.In(*layout, sums.masks[i]);
        AddStrided(dscores, 1, keys.size(), dmask.At(row, keys.begin), dmask.column_stride);
      }
    }
  }

  const GradientTask<T>& task_;
  const AttentionProblem& p_;
  const Tiling& tiling_;
  int64_t tile_size_;
  QueryBlock<T> block_;
  PackedTiles<T> keys_across_;
  PackedTiles<T> values_across_;
  PackedTiles<T> keys_;
  // From the first pass, for each tile.
  T* weights_;
  T* dweights_;
  PerRow* tile_peaks_;  // The peaks from which its weights were taken.
  Interval* visited_;
  // For the block's rows.
  T* cotangents_;
  T* dqueries_;
  T* packed_queries_;
  T* packed_cotangents_;
  PerRow factors_;  // See `Normalizer`.
  PerRow means_;    // rowsum(W dW).
  int64_t head_ = 0;
};

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_NN_ATTENTION_BLOCK_GRADIENT_INL_H_
