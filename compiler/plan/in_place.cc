// The members of `PlanBuilder` that let steps change an array in place, so that writing a slice
// costs the slice. A lowering asks for a copy to change, and the copy is elided here if it can be.

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cotangent/compiler/plan/plan_builder.h"

namespace cotangent {

using Space = Address::Space;

// Merges the two buffers of such a copy into one.
class PlanBuilder::CopyElision {
 public:
  explicit CopyElision(PlanBuilder& plan)
      : plan_(plan),
        steps_(plan.steps_),
        merged_into_(plan.buffers_.size()),
        last_step_(plan.buffers_.size()),
        is_pending_(plan.buffers_.size()) {
    std::iota(merged_into_.begin(), merged_into_.end(), 0);
    NoteUses(0, steps_.size());
    for (const Overwrite& pair : plan.plan_.function.overwrites)
      is_pending_[plan.tensors_[plan.plan_.function.outputs[pair.output]]->buffer] = true;
  }

  void Run() {
    for (size_t i = 0; i < steps_.size();) {
      // Other steps may have taken its place.
      if (std::exchange(steps_[i].may_be_elided, false)) {
        TryToElide(i);
      } else {
        ++i;
      }
    }
    std::erase_if(steps_, [](const PendingStep& step) { return !step.kernel; });
    for (PendingStep& step : steps_) {
      for (Tensors* side : {&step.reads, &step.writes}) {
        for (Tensor& tensor : *side) tensor.buffer = BufferOf(tensor);
      }
    }
    for (std::optional<Tensor>& tensor : plan_.tensors_) {
      if (tensor) tensor->buffer = BufferOf(*tensor);
    }
  }

 private:
  // Bounds the cost of looking for readers to move.
  static constexpr size_t kFarthestReader = 512;

  // A buffer is merged only into one that has not been merged, so one look-up is enough.
  int BufferOf(const Tensor& tensor) const { return merged_into_[tensor.buffer]; }

  void NoteUses(size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      for (const Tensors* side : {&steps_[i].reads, &steps_[i].writes}) {
        for (const Tensor& tensor : *side) {
          size_t& last = last_step_[BufferOf(tensor)];
          if (last < end) last = i;
        }
      }
    }
  }

  bool MayMerge(const Tensor& from, const Tensor& to) const {
    const Buffer& source = plan_.buffers_[BufferOf(from)];
    const Buffer& target = plan_.buffers_[to.buffer];
    const bool is_free = source.address.space == Space::kArena
                             ? target.address.space != Space::kInput
                             : source.is_overwritten && target.address.space == Space::kArena;
    return is_free && !is_pending_[BufferOf(from)] && from.layout == to.layout &&
           from.offset == 0 && source.bytes == target.bytes;
  }

  void TryToElide(size_t at) {
    if (!MayMerge(steps_[at].reads.front(), steps_[at].writes.front())) return;
    const int source = BufferOf(steps_[at].reads.front());
    const int target = steps_[at].writes.front().buffer;
    const std::optional<size_t> moved = MoveAfterReaders(at, source, target);
    if (!moved) return;
    steps_[*moved] = {};
    if (plan_.buffers_[target].address.space == Space::kOutput)
      plan_.buffers_[source].address = plan_.buffers_[target].address;
    merged_into_[target] = source;
    last_step_[source] = last_step_[target];
    is_pending_[source] = is_pending_[target];
  }

  // Puts the copy, and the steps that depend on it, after the other steps that read its source.
  // Returns its new position, or nothing if one of those depends on the copy itself.
  std::optional<size_t> MoveAfterReaders(size_t at, int source, int target) {
    const size_t end = last_step_[source] + 1;
    if (end - at > kFarthestReader) return std::nullopt;
    absl::flat_hash_set<int> written = {target};
    absl::flat_hash_set<int> read;
    const auto any_in = [&](const Tensors& tensors, const absl::flat_hash_set<int>& set) {
      return std::ranges::any_of(tensors,
                                 [&](const Tensor& x) { return set.contains(BufferOf(x)); });
    };
    const auto is_source = [&](const Tensor& x) { return BufferOf(x) == source; };
    const auto is_variable = [&](const Tensor& x) {
      const Buffer& buffer = plan_.buffers_[BufferOf(x)];
      return buffer.address.space == Space::kInput && !buffer.is_overwritten;
    };

    std::vector<size_t> early;
    std::vector<size_t> late = {at};
    for (size_t i = at + 1; i < end; ++i) {
      const Tensors& reads = steps_[i].reads;
      const Tensors& writes = steps_[i].writes;
      if (std::ranges::any_of(writes, is_source) || std::ranges::any_of(writes, is_variable))
        return std::nullopt;
      if (!any_in(reads, written) && !any_in(writes, written) && !any_in(writes, read)) {
        early.push_back(i);
        continue;
      }
      if (std::ranges::any_of(reads, is_source)) return std::nullopt;
      late.push_back(i);
      for (const Tensor& x : reads) read.insert(BufferOf(x));
      for (const Tensor& x : writes) written.insert(BufferOf(x));
    }

    std::vector<PendingStep> ordered;
    for (const auto* part : {&early, &late}) {
      for (const size_t i : *part) ordered.push_back(std::move(steps_[i]));
    }
    std::ranges::move(ordered, steps_.begin() + static_cast<int64_t>(at));
    NoteUses(at, end);
    return at + early.size();
  }

  PlanBuilder& plan_;
  std::vector<PendingStep>& steps_;
  // By buffer.
  std::vector<int> merged_into_;
  std::vector<size_t> last_step_;
  std::vector<bool> is_pending_;  // Whether it holds an output that is yet to be put in its input.
};

Tensor PlanBuilder::CopyToChange(const Tensor& from, std::optional<AxisOrder> order) {
  Tensor copy = New(from.dtype, from.shape(), std::move(order));
  if (copy.size() == 0) return copy;
  Copy(from, copy);
  steps_.back().may_be_elided = true;
  return copy;
}

void PlanBuilder::ElideCopies() {
  if (std::ranges::any_of(steps_, &PendingStep::may_be_elided)) CopyElision(*this).Run();
}

// An output that lies in an input, other than in its own place, could be lost to another's copy.
void PlanBuilder::SnapshotOverwrites() {
  for (const auto [input, output] : plan_.function.overwrites) {
    const ValueId id = plan_.function.outputs[output];
    const Tensor value = *tensors_[id];
    const bool is_in_place = std::cmp_equal(value.buffer, input) && value.layout.IsDense();
    if (!buffers_[value.buffer].is_overwritten || is_in_place) continue;
    const Tensor snapshot = New(value.dtype, value.shape());
    Copy(value, snapshot);
    // The value may be that input itself, whose place `PlaceOverwrites` knows by its position.
    tensors_[id] = snapshot;
  }
}

void PlanBuilder::PlaceOverwrites() {
  for (const auto [input, output] : plan_.function.overwrites) {
    const Tensor& value = *tensors_[plan_.function.outputs[output]];
    // The buffers of the inputs come first.
    const Tensor place = {static_cast<int>(input), value.dtype, Layout::Dense(value.shape())};
    if (value.buffer != place.buffer) Copy(value, place);
  }
}

}  // namespace cotangent
