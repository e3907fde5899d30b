// A table of numbers and text, whose columns are read on request. docs/array-files.md lists the
// forms that are read. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_CSV_TABLE_H_
#define COTANGENT_SERIALIZATION_ARRAYS_CSV_TABLE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/core/ndarray.h"
#include "cotangent/serialization/arrays/csv/header.h"
#include "cotangent/serialization/arrays/csv/rows.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::csv {

// Positions among the cells of a row.
using Columns = std::vector<size_t>;

// It keeps the text and no cells, so a column that is not asked for costs no memory, and may hold
// anything. Errors give the line but not the file.
class Table {
 public:
  // `header` says whether the first row names the columns, if the user has.
  Table(ByteSource& source, std::optional<bool> header);

  int64_t height() const { return height_; }
  bool has_header() const { return !header_.names.empty(); }
  // Empty for a column that has no name.
  std::string_view NameOf(size_t column) const;

  // All but the row labels. Throws if the first row could be either header or data, which asking
  // for columns by name settles.
  Columns All() const;
  // The column of that name or, failing that, the one whose name differs only in case. Throws if
  // there are several.
  std::optional<size_t> Find(std::string_view name) const;
  // For a list such as "a,b" or "a,first..last". Where no heading is a number, columns also go by
  // their numbers from 1.
  Columns Select(std::string_view list) const;
  // `Its columns are ["a", "b"].`, for errors.
  std::string ListColumns() const;

  // A matrix. A missing cell is NaN, which only floats and strings can hold.
  NDArray Read(const Columns& columns, DataType dtype) const;
  // Whether more of its cells are text than numbers.
  bool IsText(size_t column) const;

  // Each row has a cell for every column.
  void ForEachRow(absl::FunctionRef<void(const Row&)> visit) const;
  // Throws, reading `line 3: column 2 ("age") has "ten"` and then `cause`.
  [[noreturn]] void RefuseCell(const Row& row, size_t column, std::string_view cause,
                               ErrorCode code = ErrorCode::kCorruptData) const;

 private:
  void MeasureRows();
  std::optional<size_t> FindOrCount(std::string_view name) const;
  std::optional<Columns> FindItem(std::string_view item) const;
  char FindDecimalMark(const Columns& columns) const;
  [[noreturn]] void RefuseNumber(const Row& row, size_t column, char mark) const;

  std::string text_;
  char separator_;
  Header header_;
  std::multimap<std::string, size_t> by_lower_case_name_;
  size_t label_columns_ = 0;
  size_t width_ = 0;  // With the row labels.
  int64_t height_ = 0;
  int64_t first_line_ = 0;
  int64_t last_line_ = 0;
};

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_ARRAYS_CSV_TABLE_H_
