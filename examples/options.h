// The classifier's command line.

#ifndef COTANGENT_EXAMPLES_OPTIONS_H_
#define COTANGENT_EXAMPLES_OPTIONS_H_

#include <filesystem>
#include <string>

namespace examples {

struct Options {
  std::filesystem::path digits = "examples/data/digits.csv.gz";
  std::filesystem::path data;  // If given, it takes the place of `digits`.
  std::filesystem::path model = "classify.ctg";
  int epochs = 0;
  std::string device = "cpu";
};

// Exits with status 0 after `--help`, and with 2 after bad usage.
Options ParseOptionsOrExit(int argc, char** argv);

}  // namespace examples

#endif  // COTANGENT_EXAMPLES_OPTIONS_H_
