// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_LOOP_FLOW_H_
#define COTANGENT_EXECUTORS_RUNTIME_LOOP_FLOW_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/executors/runtime/control_flow.h"
#include "cotangent/executors/runtime/region_plan.h"

namespace cotangent {

// A scan or a while whose state keeps its sizes, and whose regions are one plan each. The number of
// steps is no part of it, so `binding` need not have a symbol that only counts them.
class LoopFlow final : public ControlFlow {
 public:
  // The compiler has had its chance to unroll a loop that is in a plan. Any other is unrolled here,
  // if that gains.
  enum class Place : uint8_t { kInPlan, kOutsidePlans };

  LoopFlow(const Backend& backend, const NodeView& op, const std::vector<bool>& wanted,
           const Binding& binding, Place place);

  int64_t scratch_bytes() const override { return scratch_bytes_; }
  size_t output_count() const { return output_count_; }
  void Run(Buffers inputs, Buffers outputs, std::byte* scratch) const override;

  // Is called when the stacks of a while are full, with the number of rows that they hold. It moves
  // them to more memory, updates the outputs, and returns the new number.
  using Grow = absl::FunctionRef<int64_t(int64_t rows)>;

  // The stacks have room for `rows`, which for a scan is its length. Returns the number of steps.
  int64_t Run(Buffers inputs, Buffers outputs, std::byte* scratch, int64_t rows, Grow grow) const;

 private:
  struct State {
    enum class Kind : uint8_t {
      kConstant,     // The body returns it as it is.
      kInPlace,      // The body changes it where it lies: in the output, if that is wanted.
      kAlternating,  // Between two places in the scratch memory.
    };

    size_t index;
    Kind kind;
    int64_t bytes;
    bool is_wanted;
    int64_t offset = 0;  // In the scratch memory.
    int64_t stride = 0;  // From the first of its places to the second.
  };
  struct Rows {
    size_t index;
    int64_t row_bytes;

    void* At(Buffers buffers, int64_t row) const {
      return static_cast<std::byte*>(buffers[index]) + row * row_bytes;
    }
  };

  int64_t Reserve(int64_t bytes);
  // `arguments` start as the inputs, and end with the last state in the place of the first.
  int64_t RunUnrolled(std::span<void*> arguments, Buffers outputs, std::byte* scratch, int64_t rows,
                      Grow grow) const;
  int64_t RunSteps(std::span<void*> arguments, Buffers inputs, Buffers outputs, std::byte* scratch,
                   int64_t rows, Grow grow) const;
  bool Holds(Buffers arguments, std::byte* scratch) const;

  const Backend& backend_;
  size_t output_count_;
  std::vector<State> states_;
  std::vector<State> computed_;  // Those that are results of the body's plan, before the stacks.
  std::vector<Rows> sequences_;
  std::vector<Rows> stacks_;
  std::shared_ptr<const Executable> unrolled_;  // The whole loop, in the place of the next two.
  std::optional<RegionPlan> condition_;
  std::optional<RegionPlan> body_;
  int64_t length_ = 0;  // Of a scan, if it is known.
  bool is_scan_;
  bool reverse_ = false;
  std::optional<size_t> trips_output_;
  int64_t scratch_bytes_ = 0;
  int64_t verdict_offset_ = 0;
  int64_t arena_offset_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_LOOP_FLOW_H_
