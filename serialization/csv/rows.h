// Splitting text into rows of cells. Internal.

#ifndef COTANGENT_SERIALIZATION_CSV_ROWS_H_
#define COTANGENT_SERIALIZATION_CSV_ROWS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cotangent::csv {

struct Row {
  int64_t line = 0;
  // Without their quotes and the spaces around them. The last is not empty.
  std::vector<std::string_view> cells;
};

// Throws, reading `line 3: cause`.
[[noreturn]] void Refuse(int64_t line, const std::string& cause);

// A cell as an error shows it: in quotes, escaped, and cut short.
std::string Shown(std::string_view cell);

class RowReader {
 public:
  // Lines end in "\n". The separator is the one that Excel's first line `sep=;` names, or else the
  // one that the last line of numbers has. A space stands for any run of spaces.
  explicit RowReader(std::string_view text);

  char separator() const { return separator_; }
  bool separator_is_declared() const { return declared_; }

  // Passes over comments, and rows that are blank or have only separators. False at the end.
  bool Next(Row& row);

 private:
  std::string_view TakeCell();
  std::string_view TakeUntil(char stop);
  void SkipSpaces();

  std::string_view rest_;
  int64_t line_ = 1;
  bool declared_ = false;
  char separator_;
};

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_CSV_ROWS_H_
