#include "cotangent/kernels/cpu/elementwise/tile_passes.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "cotangent/core/message.h"

namespace cotangent::cpu {
namespace {

// The cost of an element in a loop of its own: of a function such as exp, and of any other op.
constexpr int64_t kFunctionCost = 16;
constexpr int64_t kLoopCost = 3;

bool IsFunction(ScalarOp op) {
  using enum ScalarOp;
  return (op >= kExp && op <= kAcosh) || op == kPow || op == kAtan2 || op == kFloorDiv ||
         op == kMod;
}

// The values [begin, end), which one pass computes. A loop has a `lane_width` of 0.
struct Span {
  int begin;
  int end;
  int lane_width;
};

class PassPlanner {
 public:
  PassPlanner(const ScalarProgram& program, std::vector<bool> is_uniform)
      : program_(program),
        place_of_(program.value_count(), Chain::kNoPlace),
        last_use_(program.value_count()) {
    plan_.is_scalar = std::move(is_uniform);
    for (int input = 0; input < program.input_count(); ++input) place_of_[input] = NewPlace(input);
    for (const int output : program.outputs) place_of_[output] = NewPlace(output);
    first_temporary_ = static_cast<int>(plan_.widths.size());
    for (int value = program.input_count(); value < program.value_count(); ++value) {
      for (const int operand : InstructionOf(value).operands) last_use_[operand] = value;
    }
  }

  // Returns nothing if a chain could not be compiled.
  std::optional<TilePasses> Plan(bool with_chains) && {
    std::vector<Span> spans;
    for (int next = program_.input_count(); next < program_.value_count();
         next = spans.back().end) {
      spans.push_back(with_chains ? LongestSpan(next) : Span{next, next + 1, 0});
      if (spans.back().lane_width > 0) continue;
      for (const int operand : InstructionOf(next).operands) {
        if (operand < program_.input_count()) plan_.is_scalar[operand] = false;
      }
    }
    for (const Span& span : spans) {
      PlaceResults(span);
      if (span.lane_width == 0) {
        AddLoop(span.begin);
      } else if (!AddChain(span)) {
        return std::nullopt;
      }
      ReleaseTemporaries(span);
    }
    return std::move(plan_);
  }

 private:
  const ScalarProgram::Instruction& InstructionOf(int value) const {
    return program_.instructions[value - program_.input_count()];
  }

  int NewPlace(int value) {
    plan_.widths.push_back(SizeOf(program_.TypeOf(value)));
    return static_cast<int>(plan_.widths.size()) - 1;
  }

  // Logic with no floats around it is left to loops, which fit more bools in a vector.
  Span LongestSpan(int begin) const {
    Span span = {begin, begin, 0};
    for (; span.end < program_.value_count(); ++span.end) {
      const std::optional<int> width = ChainLaneWidth(program_, InstructionOf(span.end));
      if (!width || (*width > 0 && span.lane_width > 0 && *width != span.lane_width)) break;
      span.lane_width = std::max(span.lane_width, *width);
    }
    return span.lane_width > 0 ? span : Span{begin, begin + 1, 0};
  }

  void PlaceResults(const Span& span) {
    for (int value = span.begin; value < span.end; ++value) {
      const bool stays_in_chain = span.lane_width > 0 && last_use_[value] < span.end;
      if (stays_in_chain || place_of_[value] != Chain::kNoPlace) continue;
      const auto idle = std::ranges::find(idle_, SizeOf(program_.TypeOf(value)),
                                          [&](int place) { return plan_.widths[place]; });
      if (idle == idle_.end()) {
        place_of_[value] = NewPlace(value);
      } else {
        place_of_[value] = *idle;
        idle_.erase(idle);
      }
    }
  }

  void ReleaseTemporaries(const Span& span) {
    for (int value = program_.input_count(); value < span.begin; ++value) {
      if (place_of_[value] >= first_temporary_ && last_use_[value] >= span.begin &&
          last_use_[value] < span.end)
        idle_.push_back(place_of_[value]);
    }
  }

  void AddLoop(int value) {
    const auto& [op, dtype, operands] = InstructionOf(value);
    const DataType from = program_.TypeOf(operands.back());
    TilePass pass = {.loop = op == ScalarOp::kCast ? FindCastLoop(from, dtype)
                                                   : FindElementwiseLoop(op, from)};
    if (!pass.loop) Fail(ErrorCode::kTypeMismatch, NameOf(op), " does not take ", from, ".");
    for (size_t i = 0; i < 3; ++i)
      pass.places[i] = place_of_[operands[std::min(i, operands.size() - 1)]];
    pass.places.back() = place_of_[value];
    plan_.passes.push_back(std::move(pass));
    plan_.cost += IsFunction(op) ? kFunctionCost : kLoopCost;
  }

  bool AddChain(const Span& span) {
    Chain chain = {span.lane_width};
    std::map<int, int> numbers;  // In the chain, by value of the program.
    const auto add = [&](int value, ScalarOp op, std::vector<int> operands) {
      const bool is_scalar = value < program_.input_count() && plan_.is_scalar[value];
      numbers.emplace(value, chain.values.size());
      chain.values.push_back(
          {op, program_.TypeOf(value), std::move(operands), place_of_[value], is_scalar});
    };
    for (int value = span.begin; value < span.end; ++value) {
      std::vector<int> operands;
      for (const int operand : InstructionOf(value).operands) {
        if (!numbers.contains(operand)) add(operand, ScalarOp::kCast, {});
        operands.push_back(numbers.at(operand));
      }
      add(value, InstructionOf(value).op, std::move(operands));
    }
    plan_.passes.push_back({CompileChain(chain)});
    plan_.cost += std::max<int64_t>(span.end - span.begin, kSimpleElementCost);
    return plan_.passes.back().chain != nullptr;
  }

  const ScalarProgram& program_;
  TilePasses plan_;
  std::vector<int> place_of_;  // By value.
  std::vector<int> last_use_;  // By value: the last value that it is an operand of.
  std::vector<int> idle_;      // Temporaries whose values are dead.
  int first_temporary_ = 0;
};

}  // namespace

TilePasses PlanPasses(const ScalarProgram& program, std::vector<bool> is_uniform) {
  std::optional<TilePasses> plan = PassPlanner(program, is_uniform).Plan(/*with_chains=*/true);
  if (!plan) plan = PassPlanner(program, std::move(is_uniform)).Plan(/*with_chains=*/false);
  return std::move(plan).value();
}

}  // namespace cotangent::cpu
