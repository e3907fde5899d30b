// Which steps of a plan may run side by side.

#ifndef COTANGENT_COMPILER_PLAN_STEP_ORDER_H_
#define COTANGENT_COMPILER_PLAN_STEP_ORDER_H_

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "cotangent/compiler/plan/plan.h"

namespace cotangent {

// Is shown the steps in the order of the plan, and finds their conflicts over memory.
class StepOrder {
 public:
  struct Access {
    Address start;
    int64_t bytes;
    bool writes;
  };

  // The earlier steps that the next one has to wait for, in ascending order.
  std::vector<int> Add(std::span<const Access> accesses);

 private:
  using Place = std::tuple<Address::Space, int, int64_t>;

  // Of the bytes from one place up to the next.
  struct History {
    int writer = -1;
    std::vector<int> readers;  // Since that write.
  };

  std::map<Place, History>::iterator SplitAt(const Address& start, int64_t bytes);

  std::map<Place, History> histories_;
  int next_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PLAN_STEP_ORDER_H_
