// The table of op cases, and how its rows are written. Internal.

#ifndef COTANGENT_VALIDATION_OP_CASE_H_
#define COTANGENT_VALIDATION_OP_CASE_H_

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "cotangent/core/error.h"
#include "cotangent/graph/variable.h"
#include "cotangent/validation/sample.h"

namespace cotangent {

// The placeholders for a row's inputs.
using In = const std::vector<SDVariable>&;

// A lambda without captures, from a row's inputs to its output or outputs.
class Builder {
 public:
  template <typename Lambda>
  Builder(Lambda lambda) : function_(+lambda) {}

  std::vector<SDVariable> operator()(In inputs) const;

 private:
  std::variant<SDVariable (*)(In), std::vector<SDVariable> (*)(In)> function_;
};

inline constexpr std::array kEveryType = [] {
  std::array<DataType, kArithmeticDataTypes.size() + 1> types = {DataType::kString};
  std::ranges::copy(kArithmeticDataTypes, types.begin() + 1);
  return types;
}();

// Runs of that list.
using TypeSet = std::span<const DataType>;
inline constexpr TypeSet kAnyType = kEveryType;
inline constexpr TypeSet kCastableTypes = kArithmeticDataTypes;
inline constexpr TypeSet kBools = kCastableTypes.first(1);
inline constexpr TypeSet kNumbers = kCastableTypes.subspan(1);
inline constexpr TypeSet kIntegers = kNumbers.first(8);
inline constexpr TypeSet kSignedIntegers = kIntegers.first(4);
inline constexpr TypeSet kFloats = kCastableTypes.last(4);
inline constexpr TypeSet kWideFloats = kCastableTypes.last(2);

struct OpCase {
  struct Refusal {
    ErrorCode code;
    std::string text;  // Part of the message.
  };

  std::string op;
  std::string name;
  std::vector<Sample> inputs;
  Builder build;
  // From the op's definition, NumPy or PyTorch, to 7 digits. A large row has none: it holds the
  // tuned executor to the reference one, which the small rows hold to these.
  std::vector<Sample> outputs;
  std::optional<Refusal> refusal;
  std::vector<DataType> types;
  int order = 2;
};

class CaseTable {
 public:
  void Add(const char* op, const char* name, std::initializer_list<Sample> inputs, Builder build,
           std::initializer_list<Sample> outputs, TypeSet types = kFloats, TypeSet more_types = {});
  // Without gradients: for inputs that are not finite, or lie on the edge of the op's domain.
  void AddForward(const char* op, const char* name, std::initializer_list<Sample> inputs,
                  Builder build, std::initializer_list<Sample> outputs, TypeSet types = kFloats);
  // The same two, with the inputs and outputs that validation/golden has under that op and name.
  void AddGolden(const char* op, const char* name, Builder build, TypeSet types = kFloats,
                 TypeSet more_types = {});
  void AddGoldenForward(const char* op, const char* name, Builder build, TypeSet types = kFloats);

  // For float32 and float64, with sizes that reach vector tails, tiles and threads.
  void AddLarge(const char* op, const char* name, std::initializer_list<Sample> inputs,
                Builder build);
  // With float32 inputs, building or else running the graph must throw this.
  void Refuse(const char* op, const char* name, std::initializer_list<Sample> inputs, Builder build,
              ErrorCode code, const char* text);

  const std::vector<OpCase>& rows() const { return rows_; }

 private:
  std::vector<OpCase> rows_;
};

// One of these at namespace scope registers a file's rows.
struct CaseFamily {
  explicit CaseFamily(void (*add)(CaseTable& table));
};

// Ordered by op, then by name.
const std::vector<OpCase>& AllOpCases();

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_OP_CASE_H_
