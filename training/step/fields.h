// Moves structs of settings to and from the flat attributes that a graph records. One description
// of a struct's fields serves to write it, to read it and to check it. Internal.

#ifndef COTANGENT_TRAINING_STEP_FIELDS_H_
#define COTANGENT_TRAINING_STEP_FIELDS_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "cotangent/core/message.h"
#include "cotangent/graph/attributes.h"

namespace cotangent {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// What a number may be, and how an error says so.
struct Domain {
  bool (*contains)(double x);
  std::string_view description;
};

inline constexpr Domain kFinite = {[](double x) { return x > -kUnbounded && x < kUnbounded; },
                                   "finite"};
inline constexpr Domain kNotNegative = {[](double x) { return x >= 0 && x < kUnbounded; },
                                        "finite and at least 0"};
inline constexpr Domain kPositive = {[](double x) { return x > 0 && x < kUnbounded; },
                                     "finite and above 0"};
inline constexpr Domain kLimit = {[](double x) { return x > 0; }, "above 0"};
inline constexpr Domain kCount = {[](double x) { return x >= 1; }, "at least 1"};
inline constexpr Domain kFraction = {[](double x) { return x >= 0 && x < 1; },
                                     "at least 0 and below 1"};

// Throws unless the setting of that name lies in its domain.
void CheckSetting(std::string_view name, double value, Domain domain);

// A name for each alternative of a variant.
template <typename Variant>
using KindNames = std::array<std::string_view, std::variant_size_v<Variant>>;

// The alternative of that name, with its defaults. `what` names the variant for the error.
template <typename Variant>
Variant KindNamed(std::string_view name, const KindNames<Variant>& names, std::string_view what) {
  const size_t index = std::ranges::find(names, name) - names.begin();
  if (index == names.size()) {
    Fail(ErrorCode::kUnsupported, "there is no ", what, " named ", Quoted(name), ". There are ",
         Bracketed(names), ".");
  }
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{Variant(std::in_place_index<kIndex>)...}[index];
  }(std::make_index_sequence<std::variant_size_v<Variant>>());
}

// One place in the record. Its attributes are named by their paths: "updater/beta1".
class Fields {
 public:
  enum class Direction : uint8_t { kWrite, kRead };

  Fields(Attributes& record, Direction direction, std::string path = "")
      : record_(record), direction_(direction), path_(std::move(path)) {}

  Fields operator[](std::string_view field) const;
  bool reading() const { return direction_ == Direction::kRead; }
  const std::string& path() const { return path_; }

  // Stores `value` here, or replaces it with what is here.
  template <typename T>
  void Item(T& value) const {
    if (!reading()) record_[path_] = value;
    const auto found = record_.find(path_);
    if (found == record_.end() || !std::holds_alternative<T>(found->second)) {
      Fail(ErrorCode::kCorruptData, "the training configuration lacks ", Quoted(path_), ".");
    }
    value = std::get<T>(found->second);
  }

  template <typename T>
  void Number(T& value, Domain domain) const {
    Item(value);
    CheckSetting(path_, static_cast<double>(value), domain);
  }

  // The rest return whether there is a value, or how many. The caller then describes those.
  template <typename T>
  bool Optional(std::optional<T>& value) const {
    bool is_set = value.has_value();
    (*this)["is_set"].Item(is_set);
    if (is_set && !value) value.emplace();
    return is_set;
  }

  template <typename List>
  size_t Resize(List& list) const {
    int64_t count = std::ssize(list);
    (*this)["count"].Number(count, kNotNegative);
    if (reading() && count > std::ssize(record_)) {
      Fail(ErrorCode::kCorruptData, "the training configuration lacks items of ", Quoted(path_),
           ".");
    }
    list.resize(count);
    return list.size();
  }

 private:
  Attributes& record_;
  Direction direction_;
  std::string path_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_FIELDS_H_
