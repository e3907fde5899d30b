// Splitting text into rows of cells. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_CSV_ROWS_H_
#define COTANGENT_SERIALIZATION_ARRAYS_CSV_ROWS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cotangent::csv {

struct Cell {
  std::string_view text;  // Without its quotes and the spaces around it.
  bool quoted = false;
};

struct Row {
  int64_t line = 0;
  std::vector<Cell> cells;   // A blank line has one, which is empty.
  std::string_view comment;  // The text of a comment on the line above.

  // The number of cells up to the last one that is not empty.
  size_t filled() const;
  // Whether the line has nothing but separators and spaces.
  bool is_bare() const { return filled() == 0 && !cells.front().quoted; }
};

// Throws, reading `line 3: cause`.
[[noreturn]] void Refuse(int64_t line, const std::string& cause);

// A cell as an error shows it: in quotes, escaped, and cut short.
std::string Shown(std::string_view cell);

// The separator that Excel's first line `sep=;` names, or 0.
char DeclaredSeparator(std::string_view text);

class RowReader {
 public:
  // Lines end in "\n". As a separator, a space stands for any run of spaces.
  RowReader(std::string_view text, char separator);

  // Passes over comments, which start with "# ". Returns false at the end of the text.
  bool Next(Row& row);

 private:
  Cell TakeCell();
  std::string_view TakeUntil(char stop);
  void TakeLineEnd();
  void SkipSpaces();

  std::string_view rest_;
  int64_t line_ = 1;
  char separator_;
};

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_ARRAYS_CSV_ROWS_H_
