// Integers that do not fit their type are refused, except where a file format says that they wrap.
// Internal.

#ifndef COTANGENT_CORE_INTEGER_OVERFLOW_H_
#define COTANGENT_CORE_INTEGER_OVERFLOW_H_

#include <string>
#include <string_view>

#include "cotangent/core/data_type.h"

namespace cotangent {

// While one lives, this thread builds ops that wrap, and numbers that do not fit convert as by
// `Cast`. Readers of other formats hold one, and so does the decomposition of a saved op.
class ScopedIntegerWrapping {
 public:
  ScopedIntegerWrapping();
  ScopedIntegerWrapping(const ScopedIntegerWrapping&) = delete;
  ScopedIntegerWrapping& operator=(const ScopedIntegerWrapping&) = delete;
  ~ScopedIntegerWrapping();

 private:
  bool previous_;
};

// Whether overflow of that type is to be refused here and now.
bool RefusesOverflow(DataType dtype);

// "<what> does not fit <dtype>.", and the remedy.
std::string OverflowMessage(std::string_view what, DataType dtype);

// Throws if `RefusesOverflow` and the number is beyond the type's range. An infinity stands for the
// end of that range. `what` is the number's role, as in "the last element".
void RequireFits(double number, DataType dtype, std::string_view what);

}  // namespace cotangent

#endif  // COTANGENT_CORE_INTEGER_OVERFLOW_H_
