// The arrays that an argument names.

#ifndef COTANGENT_CLI_ARRAY_SOURCE_H_
#define COTANGENT_CLI_ARRAY_SOURCE_H_

#include <optional>
#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/serialization/arrays/csv/table.h"

namespace cotangent::cli {

// FILE, or FILE:KEY for one of the arrays of a file or for columns of a table. Both may hold ':',
// so the files that exist decide where FILE ends.
class ArraySource {
 public:
  explicit ArraySource(const std::string& argument);

  const std::string& path() const { return path_; }
  // For a table, the list of its columns. Its stem is the name of the whole table, as of any file
  // with one array, unless a column has that name.
  std::optional<std::string> ColumnList(const csv::Table& table) const;

  bool IsTable() const;
  csv::Table ReadTable(std::optional<bool> header) const;

  // These two are for the other formats.
  NamedArrays ReadAll() const;
  // Throws unless there is just one array, and the type holds its values.
  NDArray ReadOne(DataType dtype) const;

 private:
  std::string path_;
  std::optional<std::string> key_;
};

// The first few, in quotes and brackets.
std::string ListNames(std::vector<std::string> names);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_ARRAY_SOURCE_H_
