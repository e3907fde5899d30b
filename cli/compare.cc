#include <algorithm>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cotangent/cli/commands.h"
#include "cotangent/cli/output.h"
#include "cotangent/validation/intermediates.h"

namespace cotangent::cli {

ExitStatus Compare(const Arguments& arguments) {
  const std::vector<ArrayComparison> arrays = CompareArrayFiles(
      arguments.sides[0], arguments.sides[1], arguments.tolerance, arguments.header);
  const auto differing = std::ranges::count(arrays, false, &ArrayComparison::same);
  if (arguments.json) {
    Json list = Json::array();
    for (const ArrayComparison& array : arrays) {
      list.push_back({{"name", array.name},
                      {"same", array.same},
                      {"differing_elements", array.differing_elements},
                      {"largest_difference", array.largest_difference},
                      {"detail", array.detail}});
    }
    PrintJson({{"compared", arrays.size()}, {"differing", differing}, {"arrays", list}});
  } else {
    for (const ArrayComparison& array : arrays) std::cout << array << '\n';
    std::cout << arrays.size() << " arrays, " << differing << " differ\n";
  }
  return differing == 0 ? ExitStatus::kDone : ExitStatus::kCheckFailed;
}

}  // namespace cotangent::cli
