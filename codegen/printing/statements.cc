#include "cotangent/codegen/printing/statements.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace cotangent::codegen {

std::string Times(std::string_view variable, int64_t factor) {
  if (variable.empty() || factor == 0) return "";
  return factor == 1 ? std::string(variable) : absl::StrCat(variable, " * ", factor);
}

std::string Array::Offset(const Position& position, std::string_view more) const {
  std::vector<std::string> terms;
  terms.reserve(position.size());
  for (size_t axis = 0; axis < position.size(); ++axis)
    terms.push_back(Times(position[axis], layout.strides[axis]));
  terms.emplace_back(more);
  if (layout.offset != 0) terms.push_back(absl::StrCat(layout.offset));
  std::erase(terms, "");
  return terms.empty() ? "0" : absl::StrJoin(terms, " + ");
}

void Statements::Else() {
  --depth_;
  Open("} else");
}

void Statements::Close() {
  --depth_;
  Line("}");
}

void Statements::ForEach(const Shape& shape, absl::FunctionRef<void(const Position&)> body) {
  if (ElementCount(shape) == 0) return;
  const size_t depth = depth_;
  const int loops = loops_;
  Position position(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const std::string& i = position[axis] = absl::StrCat("i", loops_++);
    Open("for (ptrdiff_t ", i, " = 0; ", i, " < ", shape[axis], "; ++", i, ")");
  }
  if (depth_ == depth) Open();
  body(position);
  while (depth_ > depth) Close();
  loops_ = loops;
}

void Statements::ForEachElement(std::vector<Array> arrays,
                                absl::FunctionRef<void(const std::vector<std::string>&)> body) {
  if (arrays.back().layout.size() == 0) return;
  const AxisOrder order = arrays.back().layout.MemoryOrder();
  std::vector<Layout> layouts;
  layouts.reserve(arrays.size());
  for (const Array& array : arrays) layouts.push_back(array.layout.Permuted(order));
  Coalesce(layouts);
  ForEach(layouts.back().shape, [&](const Position& position) {
    std::vector<std::string> elements;
    for (size_t i = 0; i < arrays.size(); ++i) {
      layouts[i].offset = arrays[i].layout.offset;
      elements.push_back(arrays[i].View(layouts[i]).At(position));
    }
    body(elements);
  });
}

void Statements::Copy(const Array& from, const Array& to) {
  ForEachElement({from, to}, [&](const auto& at) { Line(at[1], " = ", at[0], ";"); });
}

void Statements::Clear(const Array& array) {
  ForEachElement({array}, [&](const auto& at) { Line(at[0], " = 0;"); });
}

bool Statements::Mentions(std::string_view identifier) const {
  const auto continues = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  for (size_t at = 0; (at = text_.find(identifier, at + 1)) != std::string::npos;) {
    if (!continues(text_[at - 1]) && !continues(text_[at + identifier.size()])) return true;
  }
  return false;
}

}  // namespace cotangent::codegen
