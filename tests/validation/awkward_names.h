// Names that would be markup, code or a path if they were not escaped.

#ifndef COTANGENT_TESTS_VALIDATION_AWKWARD_NAMES_H_
#define COTANGENT_TESTS_VALIDATION_AWKWARD_NAMES_H_

#include <string>
#include <vector>

namespace cotangent {

inline std::vector<std::string> AwkwardNames() {
  return {"]]><x/>",
          "\"'&<>",
          "*/",
          ")\"",
          "ends in \\",
          "?\?/",
          "?\?\?/",
          "two\n#error lines",
          std::string("nul\0007", 5),
          "\x01\r\x1b",
          "int",
          "graph",
          "\xff\xc0\xaf\xed\xa0\x80\xe2\x82",
          "..",
          "../outside",
          std::string(63, 'a') + "\\\"" + std::string(300, '?')};
}

}  // namespace cotangent

#endif  // COTANGENT_TESTS_VALIDATION_AWKWARD_NAMES_H_
