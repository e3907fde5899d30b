// The positions in scalar code at which each value is needed.

#ifndef COTANGENT_KERNELS_CPU_SCALAR_CODE_VALUE_USES_H_
#define COTANGENT_KERNELS_CPU_SCALAR_CODE_VALUE_USES_H_

#include <limits>
#include <vector>

#include "cotangent/kernels/scalar_code/code.h"

namespace cotangent::cpu {

// A phi uses each operand at the marker from which control brings it. A value that a loop reads
// from outside is also used at the end of that loop, so that it lasts for the next iteration.
class ValueUses {
 public:
  using Value = ScalarCode::Value;
  static constexpr Value kNever = std::numeric_limits<Value>::max();

  ValueUses(const ScalarCode& code, const std::vector<Value>& partners);

  // The first use at `position` or after it. For each value, `position` may only grow.
  Value Next(Value value, Value position) {
    int& cursor = cursors_[value];
    while (positions_[cursor] < position) ++cursor;
    return positions_[cursor];
  }
  // The first use after `position`, which still counts as the current one.
  Value After(Value value, Value position);
  // The last use, or -1.
  Value Last(Value value) const { return last_[value]; }

 private:
  std::vector<Value> positions_;  // For each value in turn: its uses in order, and `kNever`.
  std::vector<int> cursors_;
  std::vector<Value> last_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_SCALAR_CODE_VALUE_USES_H_
