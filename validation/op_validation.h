// Checking a graph: its values, its derivatives, its saved form and the tuned executor.
//
//   ValidationReport report =
//       OpValidation::Validate(TestCase(graph).Feed(batch).CheckGradientsOf(loss));

#ifndef COTANGENT_VALIDATION_OP_VALIDATION_H_
#define COTANGENT_VALIDATION_OP_VALIDATION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/compare.h"
#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/ops/custom.h"
#include "cotangent/validation/report.h"

namespace cotangent {

struct TestPlan;

struct FiniteDifferenceOptions {
  // Times max(|x|, 1): the step to start from, of which none below about a 256th is tried. By
  // default each element gets the least step at which differences converge.
  std::optional<double> step;
  // A gradient passes within this of the finite differences, plus their measured uncertainty.
  Tolerance tolerance = {.relative = 1e-5, .absolute = 0};
};

// What to check. With neither an expectation nor a loss, it checks the graph's losses, or failing
// those its outputs. It keeps the graph alive.
class TestCase {
 public:
  // The checks that `Skip` can leave out.
  enum class Stage : uint8_t { kFiniteDifferences, kRoundTrip, kTunedExecutor, kForwardMode };
  // How `MaxElementsPerVariable` picks its elements.
  enum class Sampling : uint8_t { kRandom, kEvenlySpaced };

  // What is wrong with a result, or nothing.
  using Judge = std::function<std::optional<std::string>(const NDArray& result)>;

  explicit TestCase(const Graph& graph);
  TestCase(const TestCase& other);
  TestCase& operator=(const TestCase& other);
  ~TestCase();

  // Adds to the feeds, replacing those of the same names.
  TestCase& Feed(const Feeds& feeds);

  // Whether to run the graph as a training step would, so that dropout drops. By default it runs as
  // in a `Session`.
  TestCase& InTraining(bool training = true);

  // Which device plays the tuned executor: `kCpu`, the default, or `kCuda`.
  TestCase& On(Device device);

  // On each executor, `variable` must have the type and shape of `value`, and elements close to it.
  TestCase& Expect(const SDVariable& variable, NDArray value, Tolerance tolerance = {});
  TestCase& Expect(const SDVariable& variable, Judge judge);

  // Adds a loss. Unless there is just one scalar, each element gets a random weight.
  TestCase& CheckGradientsOf(const SDVariable& loss);

  // Float variables, placeholders and computed values. By default, all variables and placeholders
  // that the losses are computed from, less those named in `Except`.
  TestCase& WithRespectTo(const std::vector<SDVariable>& inputs);
  TestCase& Except(const std::vector<SDVariable>& inputs);

  // Finite differences move only those elements of `input` where these bools, broadcast, are true.
  TestCase& Mask(const SDVariable& input, const NDArray& mask);

  // 2 also checks the gradients of the gradients, and so on. The default is 1.
  TestCase& UpToOrder(int order);

  // Finite differences take a sample of larger variables. The default is 24.
  TestCase& MaxElementsPerVariable(int64_t count, Sampling sampling = Sampling::kRandom);

  // For large graphs: moves all elements of a variable at once, along that many random directions,
  // on the tuned executor. Each costs two runs, and every element takes part.
  TestCase& ByProjection(int directions = 1);

  // Replaces the step and the tolerance of the gradient check.
  TestCase& FiniteDifferences(const FiniteDifferenceOptions& options);

  // Chooses the samples, the directions, and the weights of the losses.
  TestCase& Seed(uint64_t seed);

  // Leaves out one of the checks.
  TestCase& Skip(Stage stage);

 private:
  friend class OpValidation;
  std::unique_ptr<TestPlan> plan_;
};

// For one op's example. The fields are those of `TestCase::Expect`, `UpToOrder` and `On`.
struct OpExampleOptions {
  Tolerance tolerance;
  int order = 1;
  Device device = Device::kCpu;
};

// Runs the checks.
class OpValidation {
 public:
  // Works on copies, so the graph, its weights and the feeds stay as they are. It throws only if
  // the test cannot be run: for a missing feed, say, or an op without a gradient.
  static ValidationReport Validate(const TestCase& test);

  // One op, by its name, with no graph to build: its outputs' number, types, shapes and values, and
  // then every other check.
  static ValidationReport Validate(std::string_view op, const OpExample& example,
                                   const OpExampleOptions& options = {});
};

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_OP_VALIDATION_H_
