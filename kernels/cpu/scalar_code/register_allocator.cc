// One pass in the order of the code, which evicts the value whose next use is furthest away. A
// value never changes, so one store at its definition serves every later eviction. Where two paths
// meet, the first decides what the registers hold, and the second moves its values into line.

#include "cotangent/kernels/cpu/scalar_code/register_allocator.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <ranges>
#include <utility>

#include "cotangent/kernels/cpu/scalar_code/value_uses.h"

namespace cotangent::cpu {
namespace {

using enum ScalarCode::Kind;
using Value = ScalarCode::Value;
constexpr Value kNone = ScalarCode::kNone;

// The value in each register, or `kNone`.
using Registers = std::vector<Value>;

// The state of the machine after a marker that two paths reach.
struct Join {
  Value marker;
  Registers registers;  // A phi that is in none of them arrives at its home.
};

class Allocator {
 public:
  Allocator(const ScalarCode& code, const std::vector<bool>& calls, int register_count)
      : code_(code),
        calls_(calls),
        partners_(code.Partners()),
        uses_(code, partners_),
        registers_(register_count, kNone),
        register_of_(code.size(), -1),
        homes_(code.size()) {}

  Allocation Run() && {
    Walk(0, code_.size());
    AssignSlots();
    return std::move(allocation_);
  }

 private:
  // The first and the last position at which a value's home is in use.
  struct HomeRange {
    Value first = kNone;
    Value last = kNone;
  };

  auto Usable() const {
    return std::views::iota(Allocation::kFirstRegister, static_cast<int>(registers_.size()));
  }

  void Put(int index, Value value) {
    if (registers_[index] != kNone) register_of_[registers_[index]] = -1;
    registers_[index] = value;
    if (value != kNone) register_of_[value] = index;
  }

  void Restore(const Registers& registers) {
    for (const int index : Usable()) Put(index, kNone);
    for (const int index : Usable()) Put(index, registers[index]);
  }

  Place HomeOf(Value value) {
    HomeRange& range = homes_[value];
    if (range.first == kNone) range.first = std::min(value, at_);
    range.last = std::max(at_, uses_.Last(value));
    return Place::Home(value);
  }

  Place PlaceOf(Value value) {
    if (value == kNone) return {};
    return register_of_[value] >= 0 ? Place::Register(register_of_[value]) : HomeOf(value);
  }

  // A free register, or else the one whose value is needed last; and when that value is needed.
  std::pair<int, Value> LeastNeeded(Value from) {
    std::pair<int, Value> best = {-1, kNone};
    for (const int index : Usable()) {
      const Value value = registers_[index];
      const Value next = value == kNone ? ValueUses::kNever : uses_.Next(value, from);
      if (next == ValueUses::kNever) return {index, next};
      if (next > best.second) best = {index, next};
    }
    return best;
  }

  void Move(Place to, Place from) { allocation_.steps.push_back({kNone, to, {from}}); }

  // An operand in memory is read from there, unless it is soon needed again.
  void ReloadIfWorthwhile(Value value) {
    if (value == kNone || register_of_[value] >= 0) return;
    const Value again = uses_.After(value, at_);
    if (again == ValueUses::kNever) return;
    const auto [index, next] = LeastNeeded(at_);
    if (next <= again) return;
    Move(Place::Register(index), HomeOf(value));
    Put(index, value);
  }

  // The register of an operand that dies here comes first, which spares a multiply-add a move.
  int ResultRegister() {
    for (const Value operand : std::views::reverse(code_[at_].operands)) {
      if (operand != kNone && register_of_[operand] >= 0 && uses_.Last(operand) <= at_)
        return register_of_[operand];
    }
    return LeastNeeded(at_ + 1).first;
  }

  void AddInstruction(Value position, bool has_result) {
    at_ = position;
    const auto [a, b, c] = code_[at_].operands;
    if (!calls_[at_]) {
      for (const Value operand : {a, b, c}) ReloadIfWorthwhile(operand);
    }
    Allocation::Step step = {at_, {}, {PlaceOf(a), PlaceOf(b), PlaceOf(c)}};
    if (calls_[at_]) Restore(Registers(registers_.size(), kNone));
    if (has_result) {
      step.result = Place::Register(ResultRegister());
      Put(step.result.index, at_);
    }
    allocation_.steps.push_back(step);
  }

  void AddMarker(Value position) { allocation_.steps.push_back({position}); }

  // Makes the moves as if all at once. `sources` has the source of each destination.
  void MoveAll(std::map<Place, Place> sources) {
    std::erase_if(sources, [](const auto& move) { return move.first == move.second; });
    std::map<Place, int> readers;
    for (const auto& [to, from] : sources) ++readers[from];
    std::vector<Place> ready;
    for (const auto& [to, from] : sources) {
      if (!readers.contains(to)) ready.push_back(to);
    }
    const Place spare = Place::Register(Allocation::kFirstRegister - 1);
    Place saved;
    while (!sources.empty()) {
      if (ready.empty()) {  // Only cycles remain.
        saved = sources.begin()->first;
        Move(spare, saved);
        ready.push_back(saved);
      }
      const auto move = sources.extract(ready.back());
      ready.pop_back();
      const Place from = move.mapped();
      Move(move.key(), from == saved ? spare : from);
      if (--readers[from] == 0 && sources.contains(from)) ready.push_back(from);
    }
  }

  auto PhisAfter(Value marker) const {
    return std::views::iota(marker + 1, marker + 1 + code_.PhisAfter(marker));
  }

  // Keeps the registers whose values `stays` accepts, and gives the others to the phis. Each phi
  // takes over the register of its first operand if it can.
  Join PlanJoin(Value marker, const std::function<bool(Value)>& stays) {
    Join join = {marker, registers_};
    for (Value& value : join.registers) {
      if (value != kNone && !stays(value)) value = kNone;
    }
    std::vector<Value> others;
    for (const Value phi : PhisAfter(marker)) {
      const int index = register_of_[code_[phi].operands[0]];
      if (index >= 0 && join.registers[index] == kNone) {
        join.registers[index] = phi;
      } else {
        others.push_back(phi);
      }
    }
    auto next = others.begin();
    for (const int index : Usable()) {
      if (join.registers[index] == kNone && next != others.end()) join.registers[index] = *next++;
    }
    return join;
  }

  // Moves the values to where the join has them. Each phi gets that operand.
  void Reach(const Join& join, int operand) {
    const auto phis = PhisAfter(join.marker);
    std::map<Place, Place> sources;
    for (const int index : Usable()) {
      Value value = join.registers[index];
      if (value == kNone) continue;
      if (value > join.marker) value = code_[value].operands[operand];
      sources[Place::Register(index)] = PlaceOf(value);
    }
    for (const Value phi : phis) {
      if (std::ranges::count(join.registers, phi) == 0)
        sources[HomeOf(phi)] = PlaceOf(code_[phi].operands[operand]);
    }
    MoveAll(std::move(sources));
  }

  void Enter(const Join& join) {
    Restore(join.registers);
    for (const Value phi : PhisAfter(join.marker)) {
      if (register_of_[phi] >= 0) allocation_.steps.push_back({phi, PlaceOf(phi)});
    }
  }

  // These two return the last marker of their construct.
  Value AddBranches(Value start) {
    const Value middle = partners_[start];
    const Value end = partners_[middle];
    AddInstruction(start, /*has_result=*/false);
    const Registers before = registers_;
    Walk(start + 1, middle);
    at_ = middle;
    const Join join = PlanJoin(end, [&](Value value) { return uses_.Last(value) > end; });
    Reach(join, 0);
    AddMarker(middle);
    Restore(before);
    Walk(middle + 1, end);
    at_ = end;
    Reach(join, 1);
    AddMarker(end);
    Enter(join);
    return end;
  }

  Value AddLoop(Value start) {
    const Value test = partners_[start];
    const Value end = partners_[test];
    at_ = start;
    const Join header =
        PlanJoin(start, [&](Value value) { return uses_.Next(value, start + 1) <= end; });
    Reach(header, 0);
    AddMarker(start);
    Enter(header);
    Walk(start + 1, test);
    AddInstruction(test, /*has_result=*/false);
    const Registers at_exit = registers_;
    Walk(test + 1, end);
    at_ = end;
    Reach(header, 1);
    AddMarker(end);
    Restore(at_exit);
    const Join exit = PlanJoin(end, [&](Value value) { return uses_.Last(value) > end; });
    Reach(exit, 0);
    Enter(exit);
    return end;
  }

  void Walk(Value begin, Value end) {
    for (Value position = begin; position < end; ++position) {
      const ScalarCode::Kind kind = code_[position].kind;
      if (kind == kIf) {
        position = AddBranches(position);
      } else if (kind == kLoop) {
        position = AddLoop(position);
      } else if (kind != kConstant && kind != kPhi) {
        AddInstruction(position, kind != kStore && kind != kCheck);
      }
    }
  }

  void AssignSlots() {
    std::vector<Value> spilled;
    for (Value value = 0; value < code_.size(); ++value) {
      if (homes_[value].first != kNone && code_[value].kind != kConstant) spilled.push_back(value);
    }
    std::ranges::stable_sort(spilled, {}, [&](Value value) { return homes_[value].first; });
    allocation_.slots.assign(code_.size(), -1);
    using Lease = std::pair<Value, int>;  // The last use of a slot, and the slot.
    std::priority_queue<Lease, std::vector<Lease>, std::greater<>> leases;
    for (const Value value : spilled) {
      int& slot = allocation_.slots[value];
      if (!leases.empty() && leases.top().first < homes_[value].first) {
        slot = leases.top().second;
        leases.pop();
      } else {
        slot = allocation_.slot_count++;
      }
      leases.emplace(homes_[value].last, slot);
    }
  }

  const ScalarCode& code_;
  const std::vector<bool>& calls_;
  std::vector<Value> partners_;
  ValueUses uses_;
  Value at_ = 0;
  Registers registers_;
  std::vector<int> register_of_;  // By value, or -1.
  std::vector<HomeRange> homes_;  // By value.
  Allocation allocation_;
};

}  // namespace

Allocation AllocateRegisters(const ScalarCode& code, const std::vector<bool>& calls,
                             int register_count) {
  return Allocator(code, calls, register_count).Run();
}

}  // namespace cotangent::cpu
