#include "cotangent/validation/checks/sampling.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "cotangent/core/error.h"
#include "cotangent/core/philox.h"

namespace cotangent {
namespace {

std::vector<int64_t> MovablePositions(const TestRequest& request, size_t input,
                                      const NDArray& value) {
  std::vector<bool> allowed(value.size(), true);
  if (const auto mask = request.masks.find(request.inputs[input]); mask != request.masks.end()) {
    try {
      allowed = mask->second.BroadcastTo(value.shape()).ToVector<bool>();
    } catch (const Error& error) {
      throw error.In("the mask for " + request.inputs[input]);
    }
  }
  std::vector<int64_t> positions;
  const double* elements = value.data<double>();
  for (int64_t i = 0; i < std::ssize(allowed); ++i) {
    if (allowed[i] && std::isfinite(elements[i])) positions.push_back(i);
  }
  return positions;
}

// Half are drawn from where the gradient is not zero, which in an embedding table is hardly
// anywhere.
void MoveSampleToFront(std::vector<int64_t>& positions, const double* gradient, int64_t count,
                       uint64_t seed) {
  const int64_t live =
      std::ranges::stable_partition(positions, [&](int64_t i) { return gradient[i] != 0; })
          .begin() -
      positions.begin();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t end = i < std::min(live, count / 2) ? live : std::ssize(positions);
    const double share = UniformPair(seed, i)[0];
    std::swap(positions[i],
              positions[i + static_cast<int64_t>(share * static_cast<double>(end - i))]);
  }
}

}  // namespace

NDArray RandomDirection(const TestRequest& request, size_t input, const NDArray& value,
                        int number) {
  NDArray direction = NDArray::Zeros(value.shape(), DataType::kFloat64);
  auto* entries = direction.data<double>();
  const uint64_t seed = ~request.seed - (input << 32) - number - 1;
  for (const int64_t i : MovablePositions(request, input, value)) {
    const auto [size, sign] = UniformPair(seed, i);
    entries[i] = std::copysign(0.5 + size, sign - 0.5);
  }
  return direction;
}

std::vector<Probe> ChooseProbes(const TestRequest& request, size_t input, const NDArray& value,
                                const NDArray& gradient) {
  std::vector<int64_t> positions = MovablePositions(request, input, value);
  const int64_t movable = std::ssize(positions);
  std::vector<Probe> probes;
  if (request.directions > 0 && movable > request.directions) {
    // Between a unit step in each element, which crosses many kinks, and one in all together, whose
    // effect drowns in rounding.
    const double scale = std::pow(static_cast<double>(movable), -0.25);
    for (int i = 0; i < request.directions; ++i) {
      const NDArray direction = RandomDirection(request, input, value, i);
      for (double& entry : std::span(direction.data<double>(), direction.size())) entry *= scale;
      probes.push_back({input, 0, direction});
    }
    return probes;
  }

  const int64_t count = std::min(movable, request.max_elements);
  const bool spaced = request.sampling == TestCase::Sampling::kEvenlySpaced;
  if (count < movable && !spaced)
    MoveSampleToFront(positions, gradient.data<double>(), count, request.seed + input);
  probes.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    probes.push_back({input, positions[spaced ? i * movable / count : i]});
  return probes;
}

}  // namespace cotangent
