#include "cotangent/serialization/onnx/import/form.h"

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent::onnx {
namespace {

Form FormOfElements(const Variables& elements) {
  Form form{.is_sequence = true, .layout = std::vector<int>()};
  if (elements.empty()) return form;
  form.dtype = elements.front().dtype();
  form.element = elements.front().shape();
  for (const SDVariable& x : elements) {
    RequireSameType(elements.front(), x);
    form.ranks.insert(x.rank());
    form.layout->push_back(x.rank());
    if (form.element != x.shape()) form.element.reset();
  }
  return form;
}

bool IsKnownBefore(const Ir& ir, const Dims& shape, ValueId first_inner) {
  SymbolSet symbols;
  CollectSymbols(shape, symbols);
  return std::ranges::all_of(symbols, [&](const std::string& symbol) {
    const SymbolSource* source = ir.FindSymbol(symbol);
    return source && (source->value < first_inner ||
                      ir.value(source->value).kind == VariableKind::kPlaceholder);
  });
}

SDVariable Flat(const SDVariable& x) { return Reshape(x, {Product(x.shape())}); }

// A row of `List::shapes`.
Dims RowFor(const Dims& shape, const Form& form) {
  return Joined(PaddedTo(shape, form.highest_rank()), {shape.size()});
}

Variables PackElements(Ir& ir, const Variables& elements, const Form& form) {
  if (form.layout) return elements;
  if (form.element) {
    return {elements.empty() ? Full(ir, {form.dtype, Joined({0}, *form.element)}, 0)
                             : Stack(elements)};
  }
  Variables flat;
  Dims rows;
  for (const SDVariable& x : elements) {
    flat.push_back(Flat(x));
    rows = Joined(std::move(rows), RowFor(x.shape(), form));
  }
  return {flat.empty()       ? Full(ir, {form.dtype, {0}}, 0)
          : flat.size() == 1 ? flat.front()
                             : Concat(flat, 0),
          Reshape(DimValues(ir, rows, DataType::kInt64), {flat.size(), form.highest_rank() + 1})};
}

Variables PackList(Ir& ir, const List& list, const Form& form) {
  if (form.element) return {list.data};
  if (!list.shapes.valid()) {
    const Dims row = RowFor(Part(list.data.shape(), 1), form);
    return {Flat(list.data),
            BroadcastTo(DimValues(ir, row, DataType::kInt64), {list.data.dim(0), row.size()})};
  }
  const int added = form.highest_rank() - *list.ranks.rbegin();
  return {list.data, added == 0 ? list.shapes : Pad(list.shapes, {0, added}, {0, 0}, 1)};
}

}  // namespace

size_t Form::part_count() const {
  if (layout) return layout->size();
  return (is_sequence ? element.has_value() : ranks.size() == 1) ? 1 : 2;
}

Form FormOf(const Item& item) {
  if (const auto* elements = std::get_if<Variables>(&item)) return FormOfElements(*elements);
  if (const auto* list = std::get_if<List>(&item)) {
    Form form{.is_sequence = true, .ranks = list->ranks, .dtype = list->data.dtype()};
    if (!list->shapes.valid()) form.element = Part(list->data.shape(), 1);
    return form;
  }
  const auto& x = std::get<SDVariable>(item);
  if (!x.valid()) {
    Fail(ErrorCode::kUnsupported, "a value that is left out cannot pass a branch or a loop.");
  }
  return {.ranks = {x.rank()}, .dtype = x.dtype()};
}

Form Common(const Ir& ir, const Form& a, const Form& b, ValueId first_inner) {
  if (a.is_sequence != b.is_sequence) {
    Fail(ErrorCode::kTypeMismatch, "one value is both a tensor and a sequence.");
  }
  if (a.ranks.empty() && !b.ranks.empty()) return Common(ir, b, a, first_inner);
  Form form = a;
  if (a.layout != b.layout) form.layout.reset();
  if (b.ranks.empty()) {
    if (a.element && !IsKnownBefore(ir, *a.element, first_inner)) form.element.reset();
    return form;
  }
  if (a.dtype != b.dtype) {
    Fail(ErrorCode::kTypeMismatch, "one value is both ", a.dtype, " and ", b.dtype, ".");
  }
  if (a.element != b.element) form.element.reset();
  form.ranks.insert(b.ranks.begin(), b.ranks.end());
  return form;
}

Variables Pack(Ir& ir, const Item& item, const Form& form) {
  if (const auto* elements = std::get_if<Variables>(&item)) {
    return PackElements(ir, *elements, form);
  }
  if (const auto* list = std::get_if<List>(&item)) return PackList(ir, *list, form);
  const auto& x = std::get<SDVariable>(item);
  if (form.ranks.size() == 1) return {x};
  return {Reshape(x, PaddedTo(x.shape(), form.highest_rank())),
          Literal(ir, NDArray::Scalar<int64_t>(x.rank()))};
}

Item UnpackSequence(const Variables& parts, const Form& form) {
  if (form.layout) return parts;
  return List{parts[0], form.element ? SDVariable() : parts[1], form.ranks};
}

Dims PaddedTo(const Dims& shape, int rank) { return Joined(Dims(rank - shape.size(), 1), shape); }

}  // namespace cotangent::onnx
