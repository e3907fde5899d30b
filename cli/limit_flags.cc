#include "cotangent/cli/limit_flags.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "cotangent/core/message.h"

namespace cotangent::cli {
namespace {

// A number, which a unit may follow: "4096", "512M", "1.5GiB". Units are powers of 1,024.
int64_t ParseBytes(const std::string& text) {
  double number = -1;
  const char* const rest = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const std::string unit = absl::AsciiStrToUpper(rest);
  const size_t power = std::string_view("KMGT").find(unit[0]) + 1;
  const std::string ending = unit.substr(power > 0 ? 1 : 0);
  const double bytes = std::ldexp(number, static_cast<int>(10 * power));
  const bool is_unit = ending.empty() || ending == "B" || (power > 0 && ending == "IB");
  if (is_unit && bytes >= 0 && bytes < 0x1p63) return static_cast<int64_t>(bytes);
  Fail(ErrorCode::kInvalidArgument, "--max-memory takes a number of bytes, such as 4096, 512M or ",
       "2G, and not ", Quoted(text), ".");
}

}  // namespace

void AddLimitFlags(CLI::App& app, RunLimits& limits) {
  app.add_option_function<std::string>(
         "--max-memory",
         [&limits](const std::string& text) { limits.memory_bytes = ParseBytes(text); },
         "The most that a run's values may take, such as 512M or 2G")
      ->type_name("BYTES");
  app.add_option("--max-iterations", limits.loop_iterations,
                 "The most steps that a run's loops may take together")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""))
      ->type_name("N");
}

}  // namespace cotangent::cli
