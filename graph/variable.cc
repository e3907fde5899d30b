#include "cotangent/graph/variable.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <ostream>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/weights/weight_store.h"

namespace cotangent {
namespace {

void RequireHolder(const SDVariable& x, std::string_view to_be) {
  if (!x.ir().value(x.id()).array) {
    Fail(ErrorCode::kInvalidArgument, Quoted(x.name()), " cannot be ", to_be,
         ", since it holds no array: its kind is ", NameOf(x.kind()), ".");
  }
}

// An importer's reason for training a weight or not, and its doubt, give way to the user's word.
void SettleTraining(const SDVariable& x, const char* reason) {
  Attributes& annotations = x.ir().annotations(x.id());
  if (!annotations.contains("training/reason")) return;
  annotations["training/reason"] = std::string(reason);
  annotations.erase("training/doubtful");
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const TensorType& type) {
  return out << type.dtype << Bracketed(type.shape);
}

std::string_view NameOf(VariableKind kind) {
  constexpr std::array kNames = {"variable", "constant", "placeholder", "computed"};
  return kNames[static_cast<size_t>(kind)];
}

Ir& SDVariable::ir() const {
  if (!valid()) {
    Fail(ErrorCode::kInvalidArgument, "this SDVariable is empty. Assign it before using it.");
  }
  const std::shared_ptr<Ir> ir = ir_.lock();
  if (!ir) Fail(ErrorCode::kInvalidArgument, "this SDVariable's graph has been destroyed.");
  return *ir;
}

const std::string& SDVariable::name() const { return ir().value(id_).name; }

std::string SDVariable::path() const {
  const std::vector<const ModulePath*> paths = ir().record().paths.Of(id_);
  return paths.empty() ? name() : paths.front()->path;
}

VariableKind SDVariable::kind() const { return ir().value(id_).kind; }
const TensorType& SDVariable::type() const { return ir().value(id_).type; }
bool SDVariable::trainable() const { return ir().value(id_).trainable; }

void SDVariable::Freeze() const {
  RequireHolder(*this, "frozen");
  if (ir().annotations(id_).emplace(kFrozenByUser, true).second || trainable())
    ir().SetKind(id_, kind(), /*trainable=*/false);
  SettleTraining(*this, "it was frozen on request");
}

void SDVariable::Unfreeze() const {
  if (kind() != VariableKind::kVariable) {
    Fail(ErrorCode::kInvalidArgument, "only a variable can be unfrozen, and the kind of ",
         Quoted(name()), " is ", NameOf(kind()), ".");
  }
  const bool is_statistic = ir().record().PendingValue(id_) != id_;
  if (is_statistic && ir().annotations(id_).erase(kFrozenByUser) > 0) {
    ir().SetKind(id_, kind(), /*trainable=*/false);
  } else {
    ConvertToVariable();
  }
}

void SDVariable::ConvertToConstant() const {
  RequireHolder(*this, "made a constant");
  if (trainable()) Freeze();
  if (kind() != VariableKind::kConstant) ir().SetKind(id_, VariableKind::kConstant, false);
  SettleTraining(*this, "it was made a constant on request");
}

void SDVariable::ConvertToVariable() const {
  RequireHolder(*this, "trained");
  if (!IsFloat(dtype())) Fail(ErrorCode::kTypeMismatch, *this, ", and only floats can be trained.");
  if (ir().record().PendingValue(id_) != id_) {
    Fail(ErrorCode::kInvalidArgument, Quoted(name()),
         " is updated on each step, and so cannot be trained as well.");
  }
  ir().annotations(id_).erase(kFrozenByUser);
  if (!trainable()) ir().SetKind(id_, VariableKind::kVariable, /*trainable=*/true);
  SettleTraining(*this, "it was unfrozen on request");
}

std::string_view SDVariable::op() const {
  const NodeId producer = ir().value(id_).producer;
  return producer == kNoNode ? std::string_view() : ir().node(producer).op->name;
}

Variables SDVariable::inputs() const {
  const NodeId producer = ir().value(id_).producer;
  return producer == kNoNode ? Variables() : ir().Handles(ir().node(producer).inputs);
}

SDVariable SDVariable::Rename(std::string_view name) const {
  ir().Rename(id_, name);
  return *this;
}

NDArray SDVariable::value() const {
  const Value& source = ir().value(id_);
  if (!source.array) {
    Fail(ErrorCode::kInvalidArgument, Quoted(name()), " holds no array: its kind is ",
         NameOf(kind()), ". Ask a Session for it.");
  }
  const std::shared_lock lock(ir().weights().mutex());
  ir().weights().device_copies().BringToHost(*source.array);
  return source.array->Dup();
}

void SDVariable::SetValue(const NDArray& value) const {
  if (kind() != VariableKind::kVariable) {
    Fail(ErrorCode::kInvalidArgument, "only a variable can be set, and the kind of ",
         Quoted(name()), " is ", NameOf(kind()), ".");
  }
  if (TypeOf(value) != type()) {
    Fail(value.dtype() != dtype() ? ErrorCode::kTypeMismatch : ErrorCode::kShapeMismatch, *this,
         ", so it cannot be set to a ", TypeOf(value), " array.");
  }
  const std::unique_lock lock(ir().weights().mutex());
  const NDArray& array = *ir().value(id_).array;
  array.Assign(value);
  ir().weights().device_copies().WrittenOnHost(array);
}

bool SDVariable::Is(const SDVariable& other) const {
  return id_ == other.id_ && !ir_.owner_before(other.ir_) && !other.ir_.owner_before(ir_);
}

std::ostream& operator<<(std::ostream& out, const SDVariable& variable) {
  return out << variable.name() << " is " << variable.type();
}

}  // namespace cotangent
