// A block of queries on its way through the keys: what it may skip, its masks, its dropout, and the
// running state of its softmax. Both directions of attention are built on it.
//
// The softmax is online (Milakov and Gimelshein, 2018). A tile's weights are exp(score - shift),
// where the shift is the row's greatest score so far. When a later tile raises the shift, whatever
// has been summed from the earlier ones is multiplied by exp(old shift - new shift).

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_NN_ATTENTION_QUERY_BLOCK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_NN_ATTENTION_QUERY_BLOCK_INL_H_
#undef COTANGENT_KERNELS_CPU_NN_ATTENTION_QUERY_BLOCK_INL_H_
#else
#define COTANGENT_KERNELS_CPU_NN_ATTENTION_QUERY_BLOCK_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "cotangent/kernels/cpu/arrays/random_bits.h"
#include "cotangent/kernels/cpu/nn/attention/rows-inl.h"
#include "cotangent/kernels/cpu/nn/attention/tiling.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

using attention::HeadOf;
using attention::kKeyRun;
using attention::kMostBlockRows;
using attention::PackedTiles;
using attention::PartsToBalance;
using attention::ScratchDealer;
using attention::Tiling;

// The keys that a block leaves out.
enum class Skipping : uint8_t {
  // Also those that a mask gives a huge negative score, such as the least float. They have no
  // weight
  // unless a row has no other keys, which `MaySkip` finds out afterwards.
  kNegligible,
  kHidden,
  kNothing,
};

// The factor that turns a row's weights into shares of their total. It is 0 for a row of zeros.
template <typename T>
T Normalizer(const AttentionProblem& p, T total) {
  if (total == 0) return p.blind_rows_are_zero ? 0 : std::numeric_limits<T>::quiet_NaN();
  return std::isnan(total) && p.nan_rows_are_zero ? 0 : 1 / total;
}

// What to subtract from scores with that peak. Scores that are all -infinity get weights of 0.
template <typename T>
HWY_INLINE Vector<T> ShiftFor(Vector<T> peak) {
  return hn::IfThenZeroElse(hn::Eq(peak, Splat(kHidden<T>)), peak);
}

// The least word that dropout keeps: it compares words as floats with rate * 2^32.
inline uint32_t LeastKeptWord(double rate) {
  const auto threshold = static_cast<float>(rate * 0x1p32);
  uint32_t word = std::numeric_limits<uint32_t>::max();
  for (uint32_t bit = uint32_t{1} << 31; bit != 0; bit >>= 1) {
    if (static_cast<float>(word - bit) >= threshold) word -= bit;
  }
  return word;
}

template <typename T>
class QueryBlock {
 public:
  using PerRow = std::array<T, kMostBlockRows>;

  // The block's rows within an array whose axes are [..., group, queries, columns].
  template <typename Element>
  struct Rows {
    const QueryBlock& block;
    Element* head;
    int64_t member_stride;
    int64_t query_stride;
    int64_t column_stride;

    Element* At(int64_t row, int64_t column = 0) const {
      return head + block.members_[row] * member_stride + block.positions_[row] * query_stride +
             column * column_stride;
    }
  };

  QueryBlock(const AttentionProblem& p, const Tiling& tiling, const AttentionInputs<T>& inputs,
             ScratchDealer& scratch)
      : p_(p),
        tiling_(tiling),
        inputs_(inputs),
        least_kept_word_(drops() ? LeastKeptWord(p.dropout) : 0),
        queries_(scratch.Take<T>(tiling.block_rows * tiling.width)),
        words_(scratch.Take<uint32_t>(tiling.tile_keys + kKeyRun)) {}

  void MoveTo(int64_t head, int64_t block) {
    const Interval rows = tiling_.Block(block);
    head_ = head;
    size_ = rows.size();
    int64_t position = rows.begin / tiling_.group;
    int64_t member = rows.begin % tiling_.group;
    for (int64_t row = 0; row < size_; ++row) {
      positions_[row] = position;
      members_[row] = member;
      if (++member == tiling_.group) {
        member = 0;
        ++position;
      }
    }
  }

  // Gathers the queries, times the scale, into a dense matrix.
  Matrix<T> LoadQueries() {
    const Rows<const T> source = In(p_.query, inputs_.query);
    for (int64_t row = 0; row < size_; ++row) {
      ScaleRow(source.At(row), tiling_.width, static_cast<T>(p_.scale),
               queries_ + row * tiling_.width);
    }
    return {queries_, tiling_.width};
  }

  // Starts a pass over the keys.
  void Begin(Skipping skipping) {
    skipping_ = skipping;
    std::fill_n(peaks_.begin(), size_, kHidden<T>);
    std::fill_n(totals_.begin(), size_, 0);
  }

  int64_t size() const { return size_; }
  bool drops() const { return inputs_.random_key != nullptr; }
  // What dropout multiplies the weights that it keeps by.
  T dropout_scale() const { return drops() ? static_cast<T>(1 / (1 - p_.dropout)) : 1; }
  const PerRow& peaks() const { return peaks_; }
  const PerRow& totals() const { return totals_; }
  // The factors by which the latest tile has made the earlier weights shrink.
  const PerRow& decays() const { return decays_; }

  template <typename Element>
  Rows<Element> In(const Layout& layout, Element* data) const {
    const auto strides = layout.strides.end();
    return {*this, data + OffsetAt(layout, head_, layout.rank() - 3), strides[-3], strides[-2],
            strides[-1]};
  }

  // The keys of a tile, up to the last that some row has to visit.
  Interval KeysToVisit(int64_t tile) const { return KeysToVisit(tile, skipping_); }

  // After a pass over those tiles: whether the negligible keys that it left out had no weight.
  bool MaySkip(Interval tiles) const {
    if (p_.masks.empty() || skipping_ != Skipping::kNegligible) return true;
    const auto is_low = [](T peak) { return peak <= kNegligible / 2; };
    if (std::none_of(peaks_.begin(), peaks_.begin() + size_, is_low)) return true;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      if (KeysToVisit(tile).end != KeysToVisit(tile, Skipping::kHidden).end) return false;
    }
    return true;
  }

  // Turns a tile of scores into weights, and updates the peaks, the totals and the decays.
  void Weigh(Interval keys, T* scores) {
    for (size_t i = 0; i < p_.masks.size(); ++i) ApplyMask(i, keys, scores);
    PerRow shifts;
    for (int64_t top = 0; top < size_; top += kBandRows) {
      const Band<T> band = BandAt(top, keys, scores);
      for (int64_t row = top; row < std::min(size_, top + kBandRows); ++row)
        FillVectors(band.rows[row - top], CausalCount(row, keys), band.columns, kHidden<T>);
      FindPeaks(band, &shifts[top]);
    }
    ForEachVector<T>(size_, [&](auto lanes) HWY_ATTR {
      const Vector<T> old_peak = lanes.Load(peaks_.data());
      const Vector<T> peak = hn::Max(lanes.Load(shifts.data()), old_peak);
      lanes.Store(peak, peaks_.data());
      lanes.Store(ShiftFor<T>(peak), shifts.data());
      lanes.Store(ExpOfNonPositive(hn::Sub(old_peak, ShiftFor<T>(peak))), decays_.data());
    });
    PerRow sums;
    std::fill(shifts.begin() + size_, shifts.begin() + RoundUp(size_, kBandRows),
              shifts[size_ - 1]);
    for (int64_t top = 0; top < size_; top += kBandRows) {
      const Band<T> band = BandAt(top, keys, scores);
      Exponentiate(band, {shifts[top], shifts[top + 1], shifts[top + 2], shifts[top + 3]},
                   &sums[top]);
      for (T* row : band.rows)
        FillVectors<T>(row, band.columns, RoundUp(keys.size(), kLanes<T>), 0);
    }
    for (int64_t row = 0; row < size_; ++row)
      totals_[row] = totals_[row] * decays_[row] + sums[row];
  }

  // Calls `body(lanes, kept)` along a row of a tile, with the mask of what dropout keeps.
  template <typename Body>
  void ForEachDraw(int64_t row, Interval keys, const Body& body) const {
    const int64_t queries = p_.query.shape.end()[-2];
    const int64_t query = (head_ * tiling_.group + members_[row]) * queries + positions_[row];
    const int64_t first = query * p_.key.shape.end()[-2] + keys.begin;
    RandomWords(inputs_.random_key, first / 4, first % 4 + keys.size(), words_);
    ForEachVector<T>(keys.size(), [&](auto lanes) HWY_ATTR {
      body(lanes, AreAtLeast(lanes, words_ + first % 4, least_kept_word_));
    });
  }

  // How many of those keys the causal rule lets a row see.
  int64_t CausalCount(int64_t row, Interval keys) const {
    return std::clamp(positions_[row] + p_.causal_offset + 1, keys.begin, keys.end) - keys.begin;
  }

  template <typename Element>
  Rows<const Element> Mask(size_t i) const {
    return In(p_.masks[i].layout, static_cast<const Element*>(inputs_.masks[i]));
  }

 private:
  // Beside a score above half of this, a score below it has a weight of exactly 0.
  static constexpr T kNegligible = -0x1p100;

  // The band from that row on, as far as any of its rows sees. The block's last row fills it up.
  Band<T> BandAt(int64_t top, Interval keys, T* scores) const {
    Band<T> band;
    for (int64_t i = 0; i < kBandRows; ++i)
      band.rows[i] = scores + std::min(top + i, size_ - 1) * tiling_.pitch;
    band.columns = RoundUp(CausalCount(std::min(top + kBandRows, size_) - 1, keys), kLanes<T>);
    return band;
  }

  Interval KeysToVisit(int64_t tile, Skipping skipping) const {
    Interval keys = tiling_.Tile(tile);
    if (skipping == Skipping::kNothing) return keys;
    keys.end = keys.begin + CausalCount(size_ - 1, keys);
    const T limit = skipping == Skipping::kNegligible ? kNegligible : kHidden<T>;
    if (!(p_.hidden_score <= limit)) return keys;
    for (size_t i = 0; i < p_.masks.size(); ++i) {
      keys.end = p_.masks[i].is_bool ? EndOfVisible(Mask<uint8_t>(i), keys, uint8_t{0})
                                     : EndOfVisible(Mask<T>(i), keys, limit);
    }
    return keys;
  }

  // The end of the last run of keys in which some row's mask is above the limit.
  template <typename Element>
  int64_t EndOfVisible(Rows<const Element> mask, Interval keys, Element limit) const {
    int64_t end = keys.begin;
    for (int64_t row = size_ - 1; row >= 0 && end < keys.end; --row) {
      if (row + 1 < size_ && mask.At(row) == mask.At(row + 1)) continue;
      end = RoundUp(TrimmedEnd(mask.At(row), mask.column_stride, {end, keys.end}, limit), kKeyRun);
    }
    return std::min(end, keys.end);
  }

  void ApplyMask(size_t i, Interval keys, T* scores) const {
    if (p_.masks[i].is_bool) {
      const Rows<const uint8_t> mask = Mask<uint8_t>(i);
      for (int64_t row = 0; row < size_; ++row) {
        FillHidden(mask.At(row, keys.begin), mask.column_stride, keys.size(),
                   static_cast<T>(p_.hidden_score), scores + row * tiling_.pitch);
      }
      return;
    }
    const Rows<const T> mask = Mask<T>(i);
    for (int64_t row = 0; row < size_; ++row) {
      AddStrided(mask.At(row, keys.begin), mask.column_stride, keys.size(),
                 scores + row * tiling_.pitch, 1);
    }
  }

  const AttentionProblem& p_;
  const Tiling& tiling_;
  const AttentionInputs<T>& inputs_;
  uint32_t least_kept_word_;
  T* queries_;
  uint32_t* words_;

  int64_t head_ = 0;
  int64_t size_ = 0;
  Skipping skipping_ = Skipping::kNothing;
  // For each row, its query's place in the sequence and its head's place in the group.
  std::array<int64_t, kMostBlockRows> positions_;
  std::array<int64_t, kMostBlockRows> members_;
  PerRow peaks_;
  PerRow totals_;
  PerRow decays_;
};

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_NN_ATTENTION_QUERY_BLOCK_INL_H_
