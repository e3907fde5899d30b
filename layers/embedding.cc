#include "cotangent/layers/embedding.h"

#include "cotangent/core/message.h"
#include "cotangent/layers/application.h"
#include "cotangent/layers/parts.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/linalg/matmul.h"

namespace cotangent::nn {
namespace {

constexpr NDArray::Normal kStandardNormal = {0, 1};

SDVariable LookUp(const Context& layer, const Input& indices, int64_t count, int64_t width,
                  const EmbeddingOptions& options) {
  RequireCount(layer, "the number of rows", count);
  RequireCount(layer, "the width", width);
  if (!IsInteger(indices.dtype()))
    layer.Refuse(ErrorCode::kTypeMismatch, Text("it takes integers, but ", indices, "."));
  const std::optional<int64_t> padding = options.padding_index;
  if (padding && (*padding < -count || *padding >= count)) {
    layer.Refuse(ErrorCode::kOutOfRange,
                 Text("the padding index ", *padding, " is not among its ", count, " rows."));
  }
  const auto first_values = [&](const WeightRequest& request) {
    NDArray table = options.initializer.Or(kStandardNormal)(request);
    if (!padding) return table;
    table = table.Dup();  // It may be the user's own array.
    table.At(*padding).Fill(0);
    return table;
  };
  const SDVariable table =
      layer.Weight("weights", {count, width}, first_values, {.dtype = options.dtype});
  SDVariable rows = Gather({table, indices.location()}, indices);
  if (!padding) return rows;

  // A row has two indices, since a negative one counts from the end.
  const int64_t row = (*padding + count) % count;
  const SDVariable wide = ExpandDims(Cast(indices, DataType::kInt64), {-1});
  return Select(Or(Equal(wide, row), Equal(wide, row - count)), StopGradient(rows), rows);
}

SDVariable ScoreRows(const Context& layer, const Input& x, const Embedding& embedding, bool bias) {
  RequireInput(layer, x, "[..., features]", 1);
  if (embedding.weights().empty()) {
    layer.Refuse(ErrorCode::kInvalidArgument,
                 "its embedding has no table yet.\nApply the embedding first.");
  }
  const SDVariable table = embedding.weight("weights");
  if (&table.ir() != &x.ir()) {
    layer.Refuse(ErrorCode::kInvalidArgument,
                 Text("its embedding is in another graph than ", Quoted(x.name()), "."));
  }
  if (layer.Size(x, -1) != table.dim(1)) {
    layer.Refuse(
        ErrorCode::kShapeMismatch,
        Text("it takes as many features as the embedding gives, but ", x, " and ", table, "."));
  }
  const SDVariable matrix = Transpose(table);
  SDVariable scores =
      bias ? Linear(x, matrix, layer.Weight("bias", {table.dim(0).value()}, 0)) : MatMul(x, matrix);
  layer.application().Use(table);
  return scores;
}

SDVariable AddPositions(const Context& layer, const Input& x, int64_t max_length,
                        const Initializer& initializer) {
  RequireCount(layer, "the greatest length", max_length);
  RequireInput(layer, x, "[..., tokens, features]", 2);
  const Dim& tokens = x.dim(-2);
  if (tokens.is_constant() && tokens.value() > max_length) {
    layer.Refuse(ErrorCode::kShapeMismatch,
                 Text("it has ", max_length, " positions, but ", x, "."));
  }
  const SDVariable table =
      layer.Weight("weights", {max_length, layer.Size(x, -1)}, initializer.Or(kStandardNormal));
  // Unlike a slice, a gather refuses a run that has too many tokens.
  return x + (tokens == max_length ? table : Gather(table, Arange(layer.graph(), tokens)));
}

}  // namespace

Embedding::Embedding(int64_t count, int64_t width, const EmbeddingOptions& options)
    : Layer("embedding", options.name, [=](const Context& layer, const Input& x) {
        return LookUp(layer, x, count, width, options);
      }) {}

TiedDense::TiedDense(const Embedding& embedding, const TiedDenseOptions& options)
    : Layer("tied_dense", options.name, [=](const Context& layer, const Input& x) {
        return ScoreRows(layer, x, embedding, options.bias);
      }) {}

PositionEmbedding::PositionEmbedding(int64_t max_length, const PositionEmbeddingOptions& options)
    : Layer("position_embedding", options.name, [=](const Context& layer, const Input& x) {
        return AddPositions(layer, x, max_length, options.initializer);
      }) {}

}  // namespace cotangent::nn
