#include "cotangent/kernels/cpu/nn/attention.h"

#include <algorithm>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/panel_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/attention.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kQueryBlock = 4 * kMicroRows;

// For a factor of the scores, in their gradient: see `attention_scores`.
Panels<float> PackWithoutInfinities(Matrix<float> b, int64_t depth, int64_t columns,
                                    float* storage) {
  const Panels<float> panels = Pack(b, depth, columns, storage);
  MapVectors(Panels<float>::Size(depth, columns), storage, [=](auto lanes) HWY_ATTR {
    const Floats x = lanes.Load(storage);
    return hn::IfThenZeroElse(hn::IsInf(x), x);
  });
  return panels;
}

// One head of a problem, and the thread's scratch memory.
class Head {
 public:
  explicit Head(const AttentionProblem& p)
      : p_(p),
        queries_(p.query.shape.end()[-2]),
        keys_(p.key.shape.end()[-2]),
        width_(p.query.shape.back()),
        value_width_(p.value.shape.back()),
        pitch_(RoundUp(keys_, kPanelColumns)),
        // Holds a packed key or value matrix, transposed or not, or a block of scores.
        slot_(std::max(pitch_, kQueryBlock) *
              RoundUp(std::max({width_, value_width_, kQueryBlock}), kPanelColumns)) {}

  int64_t scratch_floats() const { return kSlots * slot_; }

  template <typename Body>
  void ForEach(float* scratch, const Body& body) const {
    BalancedFor(p_.query.size() / (queries_ * width_), queries_ * keys_ * width_ / 4, 1,
                [&](Share share) HWY_ATTR {
                  Head head = *this;
                  head.scratch_ = scratch + share.index * scratch_floats();
                  for (head.index_ = share.begin; head.index_ < share.end; ++head.index_)
                    body(head);
                });
  }

  void Forward(AttentionInputs in, float* output) const {
    const Panels<float> keys = Pack(Of(p_.key, in.key).Transposed(), width_, keys_, Slot(0));
    const Panels<float> values = Pack(Of(p_.value, in.value), keys_, value_width_, Slot(1));
    for (int64_t top = 0; top < queries_; top += kQueryBlock) {
      const auto [rows, seen] = Block(top);
      const Matrix<float> weights = Weights(Of(p_.query, in.query), keys, top, Slot(2));
      MultiplyPanels({rows, value_width_, seen}, weights, values, {}, Row(p_.output, output, top),
                     Pitch(p_.output));
    }
  }

  // With weights W = softmax(S) and scores S = scale Q K^T:
  //   dV = W^T G,  dW = G V^T,  dS from dW,  dQ = scale dS K,  dK = scale dS^T Q.
  void Backward(AttentionInputs in, const float* cotangent, AttentionGradients out) const {
    const Matrix<float> query = Of(p_.query, in.query);
    const Matrix<float> g = Of(p_.output, cotangent);
    const Panels<float> keys_across = Pack(Of(p_.key, in.key).Transposed(), width_, keys_, Slot(0));
    const Panels<float> values_across =
        Pack(Of(p_.value, in.value).Transposed(), value_width_, keys_, Slot(1));
    const Panels<float> keys = PackWithoutInfinities(Of(p_.key, in.key), keys_, width_, Slot(2));
    for (int64_t key = 0; key < keys_; ++key) {
      std::fill_n(Row(p_.dkey, out.key, key), width_, 0);
      std::fill_n(Row(p_.dvalue, out.value, key), value_width_, 0);
    }

    for (int64_t top = 0; top < queries_; top += kQueryBlock) {
      const auto [rows, seen] = Block(top);
      const Matrix<float> weights = Weights(query, keys_across, top, Slot(3));
      float* dscores = Slot(4);
      MultiplyPanels({rows, seen, value_width_}, g.From(top, 0), values_across, {}, dscores,
                     pitch_);
      for (int64_t row = 0; row < rows; ++row) {
        float* at = dscores + row * pitch_;
        SoftmaxRowGradient(weights.From(row, 0).data, at, seen, p_.scale, at);
      }
      MultiplyPanels({rows, width_, seen}, {dscores, pitch_}, keys, {},
                     Row(p_.dquery, out.query, top), Pitch(p_.dquery));
      AddTransposedProduct({seen, width_, rows}, {dscores, pitch_},
                           PackWithoutInfinities(query.From(top, 0), rows, width_, Slot(5)),
                           p_.dkey, out.key);
      AddTransposedProduct({seen, value_width_, rows}, weights,
                           Pack(g.From(top, 0), rows, value_width_, Slot(5)), p_.dvalue, out.value);
    }
  }

 private:
  static constexpr int kSlots = 6;

  float* Slot(int index) const { return scratch_ + index * slot_; }
  static int64_t Pitch(const Layout& layout) { return layout.strides.end()[-2]; }
  template <typename T>
  T* Row(const Layout& layout, T* data, int64_t row) const {
    return data + OffsetAt(layout, index_, layout.rank() - 2) + row * Pitch(layout);
  }
  Matrix<float> Of(const Layout& layout, const float* data) const {
    return {Row(layout, data, 0), Pitch(layout)};
  }

  // How many queries the block from `top` on has, and how many keys they see between them.
  std::pair<int64_t, int64_t> Block(int64_t top) const {
    const int64_t rows = std::min(kQueryBlock, queries_ - top);
    return {rows, p_.causal ? std::min(keys_, top + rows) : keys_};
  }

  Matrix<float> Weights(Matrix<float> query, Panels<float> keys, int64_t top,
                        float* weights) const {
    const auto [rows, seen] = Block(top);
    MultiplyPanels({rows, seen, width_}, query.From(top, 0), keys, {}, weights, pitch_);
    for (int64_t row = 0; row < rows; ++row) {
      float* at = weights + row * pitch_;
      const int64_t own = p_.causal ? std::min(seen, top + row + 1) : seen;
      const float peak = Peak(at, own);
      // A query whose scores are all -infinity attends to nothing. `Peak` has passed over any NaN.
      const bool blind = peak == -kInfinity && std::count(at, at + own, peak) == own;
      if (!blind) SoftmaxRow(at, own, peak, p_.scale, 1, at);
      std::fill(blind ? at : at + own, at + seen, 0);
    }
    return {weights, pitch_};
  }

  // c += a^T b.
  void AddTransposedProduct(ProductShape shape, Matrix<float> a, Panels<float> b,
                            const Layout& layout, float* c) const {
    MultiplyPanels(shape, a.Transposed(), b, Of(layout, c), Row(layout, c, 0), Pitch(layout));
  }

  const AttentionProblem& p_;
  int64_t queries_;
  int64_t keys_;
  int64_t width_;
  int64_t value_width_;
  int64_t pitch_;  // Of a block of scores.
  int64_t slot_;
  int64_t index_ = 0;
  float* scratch_ = nullptr;
};

int64_t ScratchFloats(const AttentionProblem& p) { return Head(p).scratch_floats(); }

void AttentionImpl(const AttentionProblem& p, AttentionInputs in, float* output, float* scratch) {
  Head(p).ForEach(scratch, [&](const Head& head) HWY_ATTR { head.Forward(in, output); });
}

void AttentionGradientImpl(const AttentionProblem& p, AttentionInputs in, const float* g,
                           AttentionGradients out, float* scratch) {
  Head(p).ForEach(scratch, [&](const Head& head) HWY_ATTR { head.Backward(in, g, out); });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(ScratchFloats);
HWY_EXPORT(AttentionImpl);
HWY_EXPORT(AttentionGradientImpl);

int64_t AttentionProblem::scratch_bytes() const {
  return HWY_DYNAMIC_DISPATCH(ScratchFloats)(*this) * ThreadCount() * sizeof(float);
}

void Attention(const AttentionProblem& problem, AttentionInputs in, float* output, float* scratch) {
  HWY_DYNAMIC_DISPATCH(AttentionImpl)(problem, in, output, scratch);
}

void AttentionGradient(const AttentionProblem& problem, AttentionInputs in, const float* g,
                       AttentionGradients out, float* scratch) {
  HWY_DYNAMIC_DISPATCH(AttentionGradientImpl)(problem, in, g, out, scratch);
}

}  // namespace cotangent::cpu
#endif
