// The two 16-bit float formats, as storage types. Arithmetic on them is done in float.

#ifndef COTANGENT_CORE_HALF_H_
#define COTANGENT_CORE_HALF_H_

#include <cstdint>

namespace cotangent {

// A binary float of 16 bits: a sign, `kExponentBits` of exponent, and a fraction.
template <int kExponentBits>
class ShortFloat {
 public:
  ShortFloat() = default;
  // Rounds once, to nearest with ties to even. Overflow gives infinity.
  explicit ShortFloat(double value);
  // Exact.
  explicit operator double() const;

  uint16_t bits() const { return bits_; }

 private:
  uint16_t bits_ = 0;
};

// IEEE 754's half, and the upper half of a float.
using Float16 = ShortFloat<5>;
using BFloat16 = ShortFloat<8>;

extern template class ShortFloat<5>;
extern template class ShortFloat<8>;

}  // namespace cotangent

#endif  // COTANGENT_CORE_HALF_H_
