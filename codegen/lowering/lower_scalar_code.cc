// Scalar code, with a variable for each of its values. Where that pays, a speculative copy runs
// first, and the exact code only if the copy has met a value that is not finite.

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/codegen/printing/arithmetic.h"
#include "cotangent/codegen/printing/spelling.h"

namespace cotangent::codegen {
namespace {

using enum ScalarCode::Kind;
using Instruction = ScalarCode::Instruction;
using Value = ScalarCode::Value;

constexpr Helper kSpeculates = {"speculates", R"(
#ifdef __OPTIMIZE_SIZE__
#define $N 0
#else
#define $N 1
#endif)"};

// Several sums let the additions overlap.
constexpr int kProbes = 4;

// The order in which to print the instructions. They come as whole arrays, one op after another,
// and a C compiler keeps that order and so spills most values. Here each is put off until a store
// or a marker needs it. Calls of libm go first, since no register outlives one.
std::vector<Value> DepthFirst(const ScalarCode& code, size_t buffers) {
  std::vector<Value> order;
  std::vector<bool> is_placed(code.size());
  const auto place = [&](Value root) {
    for (std::vector<Value> path = {root}; !path.empty() && !is_placed[root];) {
      const Instruction& x = code[path.back()];
      const auto* const missing = std::ranges::find_if(x.operands, [&](Value operand) {
        return operand != ScalarCode::kNone && !is_placed[operand];
      });
      if (missing != x.operands.end() && x.kind != kPhi) {
        path.push_back(*missing);
      } else {
        is_placed[order.emplace_back(path.back())] = true;
        path.pop_back();
      }
    }
  };
  std::vector<bool> is_written(code.buffers.size());
  for (const Instruction& x : code.instructions) {
    if (x.kind == kStore) is_written[x.buffer] = true;
  }
  // A load of what the code stores keeps its place, as markers and checks do.
  const auto may_move = [&](const Instruction& x) {
    return x.kind == kLoad ? !is_written[x.buffer] : x.kind <= kMultiplyAdd || x.kind == kStore;
  };
  for (Value begin = 0, end = 0; begin < code.size(); begin = ++end) {
    while (end < code.size() && may_move(code[end])) ++end;
    for (Value i = begin; i < end; ++i) {
      if (code[i].kind == kCompute && LibraryFunctionOf(code[i].op)) place(i);
    }
    for (Value i = begin; i < end; ++i) {
      if (code[i].kind == kStore && std::cmp_less(code[i].buffer, buffers)) place(i);
    }
    for (Value i = begin; i <= end && i < code.size(); ++i) place(i);
  }
  return order;
}

class CodePrinter {
 public:
  // `is_watched` is empty for exact code. The rows of a batch are the caller's business.
  CodePrinter(SourceFile& file, const ScalarCode& code, const std::vector<Array>& buffers,
              std::vector<bool> is_watched, Body& body)
      : file_(file),
        code_(code),
        buffers_(buffers),
        body_(body),
        partners_(code.Partners()),
        is_watched_(std::move(is_watched)) {}

  void Print() {
    if (!is_watched_.empty()) {
      const bool is_wide =
          std::ranges::count(code_.instructions, DataType::kFloat64, &Instruction::dtype) > 0;
      body_.Line(is_wide ? "double" : "float", " probes[", kProbes, "] = {0};");
    }
    for (const Value value : DepthFirst(code_, buffers_.size())) {
      Print(value, code_[value]);
      if (!is_watched_.empty() && is_watched_[value])
        body_.Line("probes[", watched_++ % kProbes, "] += ", Name(value), ";");
    }
    GiveUpUnlessFinite();
  }

 private:
  std::string Name(Value value) const {
    const Instruction& x = code_[value];
    return x.kind == kConstant ? Number(x.immediate, x.dtype) : absl::StrCat("v", value);
  }

  void Define(Value value, const std::string& expression) {
    body_.Line("const ", ValueType(code_[value].dtype), " ", Name(value), " = ", expression, ";");
  }

  // Also before such a value could keep a loop going. A failed check is left to the exact code.
  void GiveUpUnlessFinite() {
    if (is_watched_.empty()) return;
    body_.Open("if (!isfinite(probes[0] + probes[1] + (probes[2] + probes[3])))");
    body_.Fail("-1");
    body_.Close();
  }

  std::string Element(const Instruction& x) const {
    const std::string index = x.operands[0] == ScalarCode::kNone ? "" : Name(x.operands[0]);
    return buffers_[x.buffer].View({{}, {x.stride}, x.immediate}).At({index});
  }

  std::string Expression(const Instruction& x) {
    std::vector<std::string> operands;
    DataType from = x.dtype;
    for (const Value operand : x.operands) {
      if (operand == ScalarCode::kNone) continue;
      operands.push_back(Name(operand));
      from = code_[operand].dtype;
    }
    return x.op == ScalarOp::kCast ? Converted(file_, operands[0], from, x.dtype)
                                   : Computed(file_, x.op, from, operands);
  }

  // Each phi after the marker is a variable.
  void Declare(Value marker, bool from_first_operand) {
    for (Value phi = marker + 1; phi <= marker + code_.PhisAfter(marker); ++phi) {
      body_.Line(ValueType(code_[phi].dtype), " ", Name(phi), " = ",
                 from_first_operand ? Name(code_[phi].operands[0]) : "0", ";");
    }
  }

  void Assign(Value marker, int operand) {
    for (Value phi = marker + 1; phi <= marker + code_.PhisAfter(marker); ++phi)
      body_.Line(Name(phi), " = ", Name(code_[phi].operands[operand]), ";");
  }

  // The phis of a loop all read before any of them writes.
  void GoRound(Value loop) {
    const Value end = loop + code_.PhisAfter(loop);
    for (Value phi = loop + 1; phi <= end; ++phi) {
      body_.Line("const ", ValueType(code_[phi].dtype), " next_", Name(phi), " = ",
                 Name(code_[phi].operands[1]), ";");
    }
    for (Value phi = loop + 1; phi <= end; ++phi) body_.Line(Name(phi), " = next_", Name(phi), ";");
  }

  void PrintCheck(const Instruction& x) {
    const ScalarCode::Failure& failure = code_.failures[x.immediate];
    // A status has no room for the detail, such as the index that is out of range.
    const std::string message =
        absl::StrCat(failure.label, ": ", failure.before, "N", failure.after);
    const std::string status =
        absl::StrCat(file_.Failure(absl::StrReplaceAll(message, {{" See element N.", ""}})));
    body_.Open("if (!", Name(x.operands[0]), ")");
    if (code_[x.operands[1]].kind != kConstant) body_.Line("(void)", Name(x.operands[1]), ";");
    body_.Fail(is_watched_.empty() ? status : "-1");
    body_.Close();
  }

  void Print(Value value, const Instruction& x) {
    const auto [a, b, c] = x.operands;
    switch (x.kind) {
      case kConstant:
      case kPhi:
        return;
      case kCompute:
        return Define(value, Expression(x));
      case kMultiplyAdd:
        return Define(value, absl::StrCat(Name(a), " * ", Name(b), " + ", Name(c)));
      case kLoad:
        return Define(value, Element(x));
      case kStore:
        if (x.buffer < std::ssize(buffers_)) body_.Line(Element(x), " = ", Name(b), ";");
        return;
      case kCheck:
        return PrintCheck(x);
      case kIf:
        Declare(partners_[partners_[value]], false);
        return body_.Open("if (", Name(a), ")");
      case kElse:
        Assign(partners_[value], 0);
        return body_.Else();
      case kEndIf:
        Assign(value, 1);
        return body_.Close();
      case kLoop:
        Declare(partners_[partners_[value]], false);
        Declare(value, true);
        return body_.Open("for (;;)");
      case kWhile:
        GiveUpUnlessFinite();
        body_.Open("if (!", Name(a), ")");
        Assign(partners_[value], 0);
        body_.Line("break;");
        return body_.Close();
      case kEndLoop:
        GoRound(partners_[value]);
        return body_.Close();
    }
  }

  SourceFile& file_;
  const ScalarCode& code_;
  const std::vector<Array>& buffers_;
  Body& body_;
  std::vector<Value> partners_;
  std::vector<bool> is_watched_;
  int watched_ = 0;
};

// Prints each version as a function of its own, and the calls of both. A compiler that is to make
// small code drops the speculative one.
void PrintBothVersions(Routine& routine, const ScalarCodeStep& step, const Speculation& speculation,
                       const std::vector<Array>& buffers) {
  std::vector<Body::Parameter> parameters;
  std::vector<std::string> pointers;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const char* const qualifier = i < step.reads.size() ? "const " : "";
    parameters.push_back({qualifier + StorageType(buffers[i].dtype) + "*", buffers[i].name});
    pointers.push_back(buffers[i].name);
  }
  SourceFile& file = routine.file();
  Body fast;
  CodePrinter(file, speculation.code, buffers, speculation.is_watched, fast).Print();
  Body exact;
  CodePrinter(file, step.code, buffers, {}, exact).Print();
  routine.Open("if (!", file.Use(kSpeculates), " || ",
               file.Function("if_finite", "static " + fast.Definition(parameters)), "(",
               absl::StrJoin(pointers, ", "), ") != 0)");
  routine.Call(file.Function("exact", "static " + exact.Definition(parameters)), pointers,
               exact.may_fail());
  routine.Close();
}

}  // namespace

void LowerScalarCode(PlanBuilder& plan, ScalarCodeStep step) {
  const ScalarCode& code = step.code;
  Routine routine(plan, code.rows > 1 ? "rows" : "scalars");
  std::vector<Array> buffers;
  for (const Tensor& tensor : step.reads) buffers.push_back(routine.Read(tensor));
  for (const Tensor& tensor : step.writes) buffers.push_back(routine.Write(tensor));
  routine.ForEach({code.rows}, [&](const Position& row) {
    for (size_t i = 0; i < buffers.size(); ++i) {
      const std::string offset = Times(row[0], code.buffers[i].row_stride);
      if (offset.empty()) continue;
      const std::string whole = std::exchange(buffers[i].name, "row_" + buffers[i].name);
      routine.Line(i < step.reads.size() ? "const " : "", StorageType(buffers[i].dtype), "* const ",
                   buffers[i].name, " = ", whole, " + ", offset, ";");
    }
    const Speculation speculation = Speculate(code, !routine.context().keeps_signs_of_zeros);
    if (speculation.pays) {
      PrintBothVersions(routine, step, speculation, buffers);
    } else {
      CodePrinter(routine.file(), code, buffers, {}, routine).Print();
    }
  });
  std::move(routine).Finish();
}

}  // namespace cotangent::codegen
