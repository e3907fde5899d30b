// The places of values and sizes in a `Frame`, and sizes as functions of those. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_STAGES_SLOTS_H_
#define COTANGENT_EXECUTORS_RUNTIME_STAGES_SLOTS_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

// Numbers the values and the symbols of a program as its stages ask for them.
class Slots {
 public:
  int Of(ValueId id) { return values_.try_emplace(id, values_.size()).first->second; }
  int Of(std::string_view symbol) {
    return symbols_.try_emplace(std::string(symbol), symbols_.size()).first->second;
  }
  std::vector<int> Of(std::span<const ValueId> ids);

  size_t value_count() const { return values_.size(); }
  size_t symbol_count() const { return symbols_.size(); }

 private:
  absl::flat_hash_map<ValueId, int> values_;
  absl::flat_hash_map<std::string, int> symbols_;
};

using SmallShape = absl::InlinedVector<int64_t, 8>;

// Works out some `Dim`s from the sizes of a frame, without allocating.
class SizeFormula {
 public:
  SizeFormula(const Dims& dims, Slots& slots);

  SmallShape operator()(std::span<const int64_t> sizes) const;

 private:
  struct Term {
    int64_t coefficient;
    std::vector<size_t> atoms;
  };
  struct Polynomial {
    int64_t constant;
    std::vector<Term> terms;
  };
  struct Atom {
    DimFunction function;
    int slot;  // Of a symbol.
    std::vector<Polynomial> arguments;
  };
  using Numbers = std::map<const DimAtom*, size_t>;

  Polynomial Add(const Dim& dim, Slots& slots, Numbers& numbers);
  static int64_t Evaluate(const Polynomial& polynomial, std::span<const int64_t> atoms);

  std::vector<Atom> atoms_;  // Each comes after those in its arguments.
  std::vector<Polynomial> dims_;
};

// The bytes of a dense array. Throws if a size is negative, or the array is beyond any memory.
int64_t BytesOf(DataType dtype, std::span<const int64_t> shape);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_STAGES_SLOTS_H_
