#include <iostream>
#include <nlohmann/json.hpp>

#include "cotangent/cli/commands.h"
#include "cotangent/cli/output.h"
#include "cotangent/core/parallel.h"
#include "cotangent/validation/junit.h"
#include "cotangent/validation/op_suite.h"

namespace cotangent::cli {

ExitStatus Validate(const Arguments& arguments) {
  const ScopedThreadCount threads(arguments.session.threads);
  const bool on_gpu = arguments.session.device == Device::kCuda;
  const OpSuiteResult result = RunOpSuite(arguments.ops, on_gpu ? Device::kCuda : Device::kCpu);
  WriteText(ToJUnitXml(result), arguments.junit);
  if (arguments.json) {
    Json failures = Json::array();
    for (const auto& [op, name, message, seconds] : result.failures) {
      failures.push_back({{"op", op}, {"case", name}, {"message", message}});
    }
    PrintJson({{"cases", result.cases.size()},
               {"failed", result.failures.size()},
               {"failures", failures},
               {"uncovered", result.uncovered}});
  } else {
    if (arguments.coverage) std::cout << result.coverage << '\n';
    std::cout << result << '\n';
  }
  return result.ok() ? ExitStatus::kDone : ExitStatus::kCheckFailed;
}

}  // namespace cotangent::cli
