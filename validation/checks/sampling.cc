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

// A unit step moves each element by about its own size, or by 1 if that is more.
Probe Projection(const TestRequest& request, size_t input, const NDArray& value, int number) {
  const NDArray direction = RandomDirection(request, input, value, number);
  const double* x = value.data<double>();
  for (double& entry : std::span(direction.data<double>(), direction.size())) {
    if (entry != 0) entry *= std::max(std::abs(*x), 1.0);
    ++x;
  }
  return {input, 0, direction};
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

Probes ChooseProbes(const TestRequest& request, size_t input, const NDArray& value,
                    const NDArray& gradient) {
  std::vector<int64_t> positions = MovablePositions(request, input, value);
  const int64_t movable = std::ssize(positions);
  Probes probes;
  if (request.directions > 0 && movable > request.directions) {
    for (int i = 0; i < request.directions; ++i)
      probes.asked_for.push_back(Projection(request, input, value, i));
    return probes;
  }

  const int64_t count = std::min(movable, request.max_elements);
  const bool spaced = request.sampling == TestCase::Sampling::kEvenlySpaced;
  if (count < movable && !spaced)
    MoveSampleToFront(positions, gradient.data<double>(), count, request.seed + input);
  for (int64_t i = 0; i < count; ++i)
    probes.asked_for.push_back({input, positions[spaced ? i * movable / count : i]});
  if (count < movable) probes.projection = Projection(request, input, value, 0);
  return probes;
}

std::vector<Probe> Halves(const Probe& probe) {
  const double* entries = probe.direction->data<double>();
  std::vector<int64_t> moving;
  for (int64_t i = 0; i < probe.direction->size(); ++i) {
    if (entries[i] != 0) moving.push_back(i);
  }
  const size_t middle = moving.size() / 2;
  std::vector<Probe> halves;
  for (const auto half : {std::span(moving).first(middle), std::span(moving).subspan(middle)}) {
    if (half.empty()) continue;
    Probe& part = halves.emplace_back(probe.input, half.front());
    if (half.size() == 1) continue;
    part.direction = NDArray::Zeros(probe.direction->shape(), DataType::kFloat64);
    for (const int64_t i : half) part.direction->data<double>()[i] = entries[i];
  }
  return halves;
}

}  // namespace cotangent
