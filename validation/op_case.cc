#include "cotangent/validation/op_case.h"

#include <algorithm>
#include <tuple>

#include "cotangent/graph/ir.h"
#include "cotangent/validation/golden/golden_cases.h"

namespace cotangent {
namespace {

auto& Families() {
  static auto& families = *new std::vector<void (*)(CaseTable&)>;
  return families;
}

}  // namespace

Variables Builder::operator()(In inputs) const {
  return std::visit([&](auto* function) { return Variables{function(inputs)}; }, function_);
}

void CaseTable::Add(const char* op, const char* name, std::initializer_list<Sample> inputs,
                    Builder build, std::initializer_list<Sample> outputs, TypeSet types,
                    TypeSet more_types) {
  std::vector<DataType>& all = rows_.emplace_back(OpCase{op, name, inputs, build, outputs}).types;
  for (const TypeSet set : {types, more_types}) all.insert(all.end(), set.begin(), set.end());
}

void CaseTable::AddForward(const char* op, const char* name, std::initializer_list<Sample> inputs,
                           Builder build, std::initializer_list<Sample> outputs, TypeSet types) {
  Add(op, name, inputs, build, outputs, types);
  rows_.back().order = 0;
}

void CaseTable::AddGolden(const char* op, const char* name, Builder build, TypeSet types,
                          TypeSet more_types) {
  Add(op, name, {}, build, {}, types, more_types);
  const GoldenCase& golden = FindGoldenCase(op, name);
  rows_.back().inputs = golden.inputs;
  rows_.back().outputs = golden.outputs;
}

void CaseTable::AddGoldenForward(const char* op, const char* name, Builder build, TypeSet types) {
  AddGolden(op, name, build, types);
  rows_.back().order = 0;
}

void CaseTable::AddLarge(const char* op, const char* name, std::initializer_list<Sample> inputs,
                         Builder build) {
  Add(op, name, inputs, build, {}, kWideFloats);
}

void CaseTable::Refuse(const char* op, const char* name, std::initializer_list<Sample> inputs,
                       Builder build, ErrorCode code, const char* text) {
  Add(op, name, inputs, build, {}, std::array{DataType::kFloat32});
  rows_.back().refusal = {code, text};
}

CaseFamily::CaseFamily(void (*add)(CaseTable&)) { Families().push_back(add); }

const std::vector<OpCase>& AllOpCases() {
  static const auto* const kRows = [] {
    CaseTable table;
    for (const auto add : Families()) add(table);
    auto* rows = new std::vector<OpCase>(table.rows());
    std::ranges::stable_sort(*rows, {},
                             [](const OpCase& row) { return std::tie(row.op, row.name); });
    return rows;
  }();
  return *kRows;
}

}  // namespace cotangent
