#include "cotangent/validation/sample.h"

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

Sample Tabulated(const Shape& shape, double (*element)(int64_t position)) {
  std::vector<double> values(ElementCount(shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = element(i);
  return Sample(NDArray::From(shape, values));
}

// Each number as text. As in padding, 0 is the empty string.
NDArray Spelt(const NDArray& numbers) {
  std::vector<std::string> strings;
  for (const double x : numbers.ToVector<double>()) strings.push_back(x == 0 ? "" : Text(x));
  return NDArray::FromStrings(numbers.shape(), strings);
}

}  // namespace

NDArray ParseArray(std::string_view text) {
  const auto refuse = [&] { Fail(ErrorCode::kInvalidArgument, text, " is not an array."); };
  Shape shape(std::min(text.find_first_not_of('['), text.size()), -1);
  Shape open;  // How many items each unclosed list has so far.
  std::vector<double> values;
  for (const char *next = text.begin(), *end = text.end(); next != end;) {
    if (*next == ' ' || *next == ',') {
      ++next;
    } else if (*next == ']') {
      if (open.empty() || open.size() > shape.size()) refuse();
      int64_t& size = shape[open.size() - 1];
      if (size != -1 && size != open.back()) refuse();
      size = open.back();
      open.pop_back();
      ++next;
    } else {
      if (!open.empty()) ++open.back();
      if (*next == '[') {
        open.push_back(0);
        ++next;
        continue;
      }
      const auto [rest, error] = std::from_chars(next, end, values.emplace_back());
      if (error != std::errc()) refuse();
      next = rest;
    }
  }
  return NDArray::From(shape, values);
}

Sample::Sample(const char* text) : values_(ParseArray(text)) {}
Sample::Sample(NDArray values) : values_(std::move(values)) {}
Sample::Sample(Shape shape, NDArray::Uniform domain) : shape_(std::move(shape)), domain_(domain) {}

Sample Sample::As(DataType dtype) const {
  Sample typed = *this;
  typed.dtype_ = dtype;
  return typed;
}

Sample Sample::AsSetting() const {
  Sample setting = As(DataType::kInt64);
  setting.is_setting_ = true;
  return setting;
}

NDArray Sample::Make(DataType row_type, uint64_t seed) const {
  const DataType dtype = dtype_.value_or(row_type);
  if (dtype == DataType::kString) return Spelt(Make(DataType::kFloat64, seed));
  if (domain_) return NDArray::RandomUniform(shape_, seed, *domain_, dtype);
  // By way of int64, so that a value out of range wraps as integer arithmetic does.
  return (IsInteger(dtype) ? values_.Cast(DataType::kInt64) : values_).Cast(dtype);
}

Sample Counting(const Shape& shape) {
  return Tabulated(shape, [](int64_t i) { return static_cast<double>(i + 1); });
}

Sample Pattern(const Shape& shape) {
  return Tabulated(shape, [](int64_t i) { return static_cast<double>(7 * i % 11 - 5) / 4; });
}

Sample Random(Shape shape, NDArray::Uniform domain) { return {std::move(shape), domain}; }

Sample Bools(const Sample& sample) { return sample.As(DataType::kBool); }
Sample Int64s(const Sample& sample) { return sample.As(DataType::kInt64); }
Sample Setting(const Sample& sample) { return sample.AsSetting(); }

}  // namespace cotangent
