#include "cotangent/codegen/lowering/routine.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/core/lists.h"

namespace cotangent::codegen {
namespace {

// What the vectors of most processors need, and little waste for a small one.
constexpr int64_t kBufferAlignment = 16;

// The bytes that a view touches, from the start of its base.
std::pair<int64_t, int64_t> ExtentOf(const Tensor& tensor, const Argument& argument) {
  int64_t first = 0;
  int64_t last = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t reach = (tensor.shape()[axis] - 1) * tensor.layout.strides[axis];
    (reach < 0 ? first : last) += reach;
  }
  const int64_t width = SizeOf(tensor.dtype);
  return {argument.offset + first * width, argument.offset + (last + 1) * width};
}

// Whether something that the step writes is also another of its operands.
bool WritesInPlace(const Tensors& operands, size_t read_count,
                   const std::vector<const Argument*>& arguments) {
  for (size_t i = read_count; i < operands.size(); ++i) {
    const auto [begin, end] = ExtentOf(operands[i], *arguments[i]);
    for (size_t j = 0; j < i; ++j) {
      if (arguments[j]->base != arguments[i]->base) continue;
      const auto [other_begin, other_end] = ExtentOf(operands[j], *arguments[j]);
      if (begin < other_end && other_begin < end) return true;
    }
  }
  return false;
}

}  // namespace

void Body::Fail(std::string_view status) {
  may_fail_ = true;
  Line("return ", status, ";");
}

void Body::Call(std::string_view function, const std::vector<std::string>& arguments,
                bool may_fail) {
  const std::string call = absl::StrCat(function, "(", absl::StrJoin(arguments, ", "), ")");
  if (!may_fail) return Line(call, ";");
  may_fail_ = true;
  Line("if ((status = ", call, ") != 0) return status;");
}

std::string Body::Definition(const std::vector<Parameter>& parameters, bool always_returns) const {
  const bool returns = may_fail_ || always_returns;
  std::vector<std::string> declared;
  std::string preamble = Mentions("status") ? "  int status;\n" : "";
  for (const auto& [type, name] : parameters) {
    declared.push_back(absl::StrCat(type, " ", name));
    if (!Mentions(name)) absl::StrAppend(&preamble, "  (void)", name, ";\n");
  }
  return absl::StrCat(returns ? "int" : "void", " $N(",
                      declared.empty() ? "void" : absl::StrJoin(declared, ", "), ") {\n", preamble,
                      text(), returns ? "  return 0;\n}\n" : "}\n");
}

CBuilder::CBuilder(Context& shared, const Function& function)
    : PlanBuilder(function, {.alignment = kBufferAlignment}), context(shared) {}

Kernel CBuilder::MakeCopy(const Tensor& from, const Tensor& to) {
  Routine routine(*this, "copy");
  const Array source = routine.Read(from);
  routine.Copy(source, routine.Write(to));
  return std::move(routine).ToKernel();
}

Routine::Routine(PlanBuilder& plan, std::string_view stem)
    : plan_(dynamic_cast<CBuilder&>(plan)), stem_(stem) {}

Array Routine::Read(const Tensor& tensor) {
  reads_.push_back(tensor);
  return {absl::StrCat("x", reads_.size() - 1), tensor.dtype, tensor.layout};
}

Array Routine::Write(const Tensor& tensor) {
  writes_.push_back(tensor);
  return {absl::StrCat("y", writes_.size() - 1), tensor.dtype, tensor.layout};
}

void Routine::FailIf(std::string_view condition, const NodeView& op, std::string_view message) {
  Open("if (", condition, ")");
  Fail(absl::StrCat(file().Failure(absl::StrCat(op.ir().Label(op.node()), ": ", message))));
  Close();
}

// Only once the buffers are placed is it known whether the pointers may be `restrict`, without
// which a C compiler leaves most loops scalar.
Kernel Routine::ToKernel() && {
  return [&context = context(), body = Body(*this), stem = stem_, reads = reads_.size(),
          tensors = Joined(reads_, writes_)](std::span<void* const> operands) {
    std::vector<const Argument*> arguments;
    arguments.reserve(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i)
      arguments.push_back(static_cast<const Argument*>(operands[i]));
    const char* const pointer = WritesInPlace(tensors, reads, arguments) ? "*" : "* restrict";
    std::vector<Parameter> parameters;
    std::vector<std::string> pointers;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const std::string type = StorageType(tensors[i].dtype) + pointer;
      parameters.push_back(i < reads ? Parameter{"const " + type, absl::StrCat("x", i)}
                                     : Parameter{type, absl::StrCat("y", i - reads)});
      pointers.push_back(arguments[i]->pointer);
    }
    const std::string name = context.file.Function(stem, "static " + body.Definition(parameters));
    context.calls->Call(name, pointers, body.may_fail());
  };
}

void Routine::Finish() && { plan_.AddStep(reads_, writes_, std::move(*this).ToKernel()); }

void Routine::FinishElementwise() && {
  plan_.AddElementwiseStep(reads_, writes_, plan_.Scratch(0), std::move(*this).ToKernel());
}

}  // namespace cotangent::codegen
