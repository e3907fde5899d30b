// The floating-point types of cuBLAS and cuDNN. The stand-ins compute all of them in double.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_MATH_ELEMENTS_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_MATH_ELEMENTS_H_

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace cotangent::stand_in {

enum class Element { kHalf, kBFloat16, kFloat, kDouble };

inline size_t SizeOf(Element type) {
  return type == Element::kDouble ? 8 : type == Element::kFloat ? 4 : 2;
}

// To nearest, with ties to even.
inline float KeepMantissaBits(float value, int kept) {
  if (std::isnan(value)) return NAN;
  const int dropped = 23 - kept;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return std::bit_cast<float>(rounded >> dropped << dropped);
}

inline double RoundToTf32(double value) { return KeepMantissaBits(value, 10); }

// The narrow types round by way of float, which is their compute type.
inline double RoundTo(Element type, double value) {
  if (type == Element::kDouble) return value;
  const auto single = static_cast<float>(value);
  if (type == Element::kHalf) return static_cast<_Float16>(single);
  return type == Element::kFloat ? single : KeepMantissaBits(single, 7);
}

template <typename T>
T LoadAs(const void* data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(data) + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void StoreAs(std::byte* data, int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

inline double Load(Element type, const void* data, int64_t index) {
  if (type == Element::kFloat) return LoadAs<float>(data, index);
  if (type == Element::kDouble) return LoadAs<double>(data, index);
  if (type == Element::kHalf) return LoadAs<_Float16>(data, index);
  return std::bit_cast<float>(uint32_t{LoadAs<uint16_t>(data, index)} << 16);
}

inline void Store(Element type, std::byte* data, int64_t index, double value) {
  if (type == Element::kDouble) return StoreAs(data, index, value);
  const auto single = static_cast<float>(value);
  if (type == Element::kFloat) return StoreAs(data, index, single);
  if (type == Element::kHalf) return StoreAs(data, index, static_cast<_Float16>(single));
  StoreAs<uint16_t>(data, index, std::bit_cast<uint32_t>(KeepMantissaBits(single, 7)) >> 16);
}

// result = alpha * sum + beta * result, where the old result is not read if beta is 0.
struct Scaling {
  // Reads the host's scalars, which are double for double data, and otherwise float.
  static Scaling Read(Element type, const void* alpha, const void* beta) {
    const Element scalar = type == Element::kDouble ? type : Element::kFloat;
    return {Load(scalar, alpha, 0), Load(scalar, beta, 0)};
  }

  void Blend(Element type, std::byte* data, int64_t index, double sum) const {
    Store(type, data, index, alpha * sum + (beta == 0 ? 0 : beta * Load(type, data, index)));
  }

  double alpha;
  double beta;
};

// y += a x
inline void AddScaled(double a, const double* x, double* y, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) y[i] += a * x[i];
}

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_MATH_ELEMENTS_H_
