// The body of a C function, and loops over strided arrays within it. Internal.

#ifndef COTANGENT_CODEGEN_PRINTING_STATEMENTS_H_
#define COTANGENT_CODEGEN_PRINTING_STATEMENTS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "cotangent/core/data_type.h"
#include "cotangent/core/storage/layout.h"

namespace cotangent::codegen {

// An expression for the position along each axis. An empty one is 0, and so is any that is missing
// at the end.
using Position = std::vector<std::string>;

// A view of what a pointer points to.
struct Array {
  Array View(Layout view) const { return {name, dtype, std::move(view)}; }
  // The offset of an element, plus `more`; and the element.
  std::string Offset(const Position& position, std::string_view more = "") const;
  std::string At(const Position& position, std::string_view more = "") const {
    return absl::StrCat(name, "[", Offset(position, more), "]");
  }

  std::string name;
  DataType dtype;
  Layout layout;
};

// `variable * factor`, or "" if that is 0.
std::string Times(std::string_view variable, int64_t factor);

class Statements {
 public:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    text_.append(2 * depth_, ' ');
    absl::StrAppend(&text_, parts..., "\n");
  }
  // The first prints its parts and a brace, and indents what follows.
  template <typename... Parts>
  void Open(const Parts&... parts) {
    Line(parts..., sizeof...(parts) > 0 ? " {" : "{");
    ++depth_;
  }
  void Else();
  void Close();

  // Prints a loop for each axis of more than one position, the last innermost, around what `body`
  // prints. That always has a scope of its own. For an empty shape, nothing is printed.
  void ForEach(const Shape& shape, absl::FunctionRef<void(const Position&)> body);
  // The same for views of one shape, with as few loops as the order of the last one allows. `body`
  // is given the element of each.
  void ForEachElement(std::vector<Array> arrays,
                      absl::FunctionRef<void(const std::vector<std::string>&)> body);

  void Copy(const Array& from, const Array& to);
  // With 0, whose bits are the same in every type.
  void Clear(const Array& array);

  // Whether the identifier occurs in the statements.
  bool Mentions(std::string_view identifier) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t depth_ = 1;
  int loops_ = 0;
};

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_PRINTING_STATEMENTS_H_
