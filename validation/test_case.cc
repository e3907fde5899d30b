#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/validation/checks/test_plan.h"

namespace cotangent {
namespace {

void RequireMovable(const Ir& ir, const SDVariable& x) {
  ir.RootIdOf(x);
  if (!IsFloat(x.dtype()) || x.kind() == VariableKind::kConstant) {
    Fail(ErrorCode::kInvalidArgument,
         "gradients are checked for floats that are not constants, but ", x, ", and its kind is ",
         NameOf(x.kind()), ".");
  }
}

void RequireCount(int64_t count, int64_t least, std::string_view what) {
  if (count < least)
    Fail(ErrorCode::kInvalidArgument, what, " must be ", least, " or more, not ", count, ".");
}

}  // namespace

TestCase::TestCase(const Graph& graph)
    : plan_(std::make_unique<TestPlan>(graph.ir().shared_from_this())) {
  plan_->method.training = graph.ir().record().RunsInTrainingMode();
}
TestCase::TestCase(const TestCase& other) : plan_(std::make_unique<TestPlan>(*other.plan_)) {}
TestCase::~TestCase() = default;

TestCase& TestCase::operator=(const TestCase& other) {
  if (this != &other) *plan_ = *other.plan_;
  return *this;
}

TestCase& TestCase::Feed(const Feeds& feeds) {
  for (const auto& [name, array] : feeds)
    plan_->feeds.insert_or_assign(name, array.To(Device::kCpu));
  return *this;
}

TestCase& TestCase::On(Device device) {
  if (device == Device::kReference) {
    Fail(ErrorCode::kInvalidArgument, "the reference executor cannot be checked against itself.");
  }
  if (device == Device::kCuda) CudaDeviceName();  // An unusable device is no finding.
  plan_->method.device = device;
  return *this;
}

TestCase& TestCase::InTraining(bool training) {
  plan_->method.training = training;
  return *this;
}

TestCase& TestCase::Expect(const SDVariable& variable, NDArray value, Tolerance tolerance) {
  plan_->ir->RootIdOf(variable);
  plan_->expectations.push_back({variable, {.value = std::move(value), .tolerance = tolerance}});
  return *this;
}

TestCase& TestCase::Expect(const SDVariable& variable, Judge judge) {
  plan_->ir->RootIdOf(variable);
  if (!judge)
    Fail(ErrorCode::kInvalidArgument, "the judge of ", Quoted(variable.name()), " is empty.");
  plan_->expectations.push_back({variable, {.judge = std::move(judge)}});
  return *this;
}

TestCase& TestCase::CheckGradientsOf(const SDVariable& loss) {
  plan_->ir->RootIdOf(loss);
  if (!IsFloat(loss.dtype())) {
    Fail(ErrorCode::kNotDifferentiable, "only floats have gradients, but ", loss, ".");
  }
  plan_->losses.push_back(loss);
  return *this;
}

TestCase& TestCase::WithRespectTo(const Variables& inputs) {
  for (const SDVariable& x : inputs) RequireMovable(*plan_->ir, x);
  plan_->inputs = inputs;
  plan_->asks_for_gradients = true;
  return *this;
}

TestCase& TestCase::Except(const Variables& inputs) {
  for (const SDVariable& x : inputs) plan_->ir->RootIdOf(x);
  plan_->excepted.insert(plan_->excepted.end(), inputs.begin(), inputs.end());
  return *this;
}

TestCase& TestCase::Mask(const SDVariable& input, const NDArray& mask) {
  RequireMovable(*plan_->ir, input);
  if (mask.dtype() != DataType::kBool) {
    Fail(ErrorCode::kTypeMismatch, "the mask for ", Quoted(input.name()), " must hold bools, not ",
         mask.dtype(), ".");
  }
  plan_->masks.emplace_back(input, mask.To(Device::kCpu));
  return *this;
}

TestCase& TestCase::UpToOrder(int order) {
  RequireCount(order, 0, "the order");
  plan_->method.order = order;
  plan_->asks_for_gradients = true;
  return *this;
}

TestCase& TestCase::MaxElementsPerVariable(int64_t count, Sampling sampling) {
  RequireCount(count, 1, "the size of a sample");
  plan_->method.max_elements = count;
  plan_->method.sampling = sampling;
  return *this;
}

TestCase& TestCase::ByProjection(int directions) {
  RequireCount(directions, 1, "the number of directions");
  plan_->method.directions = directions;
  plan_->asks_for_gradients = true;
  return *this;
}

TestCase& TestCase::FiniteDifferences(const FiniteDifferenceOptions& options) {
  const auto& [relative, absolute] = options.tolerance;
  const double step = options.step.value_or(1);
  if (!(step >= 0x1p-40 && step <= 1 && relative >= 0 && absolute >= 0)) {
    Fail(ErrorCode::kInvalidArgument,
         "finite differences need a step from 1e-12 to 1, and a tolerance that is not negative.");
  }
  plan_->method.differences = options;
  return *this;
}

TestCase& TestCase::Seed(uint64_t seed) {
  plan_->method.seed = seed;
  return *this;
}

TestCase& TestCase::Skip(Stage stage) {
  plan_->method.skipped.insert(stage);
  return *this;
}

}  // namespace cotangent
