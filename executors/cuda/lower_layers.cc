// Softmax, cross-entropy and the norms, in both directions.

#include <algorithm>

#include "cotangent/executors/cuda/lowering.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::cuda {
namespace {

constexpr const char* kSoftmax = "softmax.cuh";
constexpr const char* kNorms = "normalization.cuh";

void LowerSoftmax(Builder& plan, const NodeView& op) {
  const int64_t axis = op.Get<int64_t>("axis");
  const AxisOrder order = AxisLast(op.input().rank(), axis);
  const Tensor result = plan.Define(op.output(), order);
  const Tensors reads = IsGradient(op)
                            ? Tensors{plan.Dense(plan.Of(GradientView(op).output()), order),
                                      plan.Dense(plan.Of(GradientView(op).cotangent()), order)}
                            : Tensors{DenseInput(plan, op, 0, order)};
  AddOverRows(plan, reads, {result},
              Instance(kSoftmax, IsGradient(op) ? "SoftmaxGradient" : "Softmax", result.dtype,
                       op.IsOneOf({ops::kLogSoftmax, ops::kLogSoftmaxGrad})),
              op.input().dim(axis).value());
}

// The labels as int64, with -1 for those that are ignored or bad.
Tensor CheckedLabels(Builder& plan, const NodeView& op) {
  const int64_t classes = op.input().dim(-1).value();
  const Shape ignored = op.Ints("ignored_labels");
  const Tensor given = DenseInput(plan, op, 1);
  MapStep step(given.shape());
  MapProgram& code = step.program();
  const auto number = [&](int64_t value) {
    return step.Read(plan.Constant(NDArray::Scalar(value)));
  };
  const std::string label = code.Let(DataType::kInt64, step.Read(given));
  const std::string good =
      code.Let(DataType::kBool, Text(label, " >= 0 && ", label, " < ", number(classes)));
  std::string skipped = "false";
  for (const int64_t value : ignored) skipped += Text(" || ", label, " == ", number(value));
  skipped = code.Let(DataType::kBool, skipped);
  code.Require(Text(good, " || ", skipped));
  Tensor labels = plan.New(DataType::kInt64, given.shape());
  step.Write(labels, Text(good, " && !", skipped, " ? ", label, " : -1"));

  plan.AddCheck(std::move(step), [=, node = op.ir().Label(op.node())](const NDArray& checked) {
    const std::vector<int64_t> values = checked.ToVector<int64_t>();
    for (size_t i = 0; i < values.size(); ++i) {
      if ((values[i] >= 0 && values[i] < classes) || std::ranges::count(ignored, values[i]))
        continue;
      Fail(ErrorCode::kOutOfRange, node, ": a label is outside [0, ", classes, "). See element ", i,
           ", which is ", values[i], ".");
    }
  });
  return labels;
}

void LowerCrossEntropy(Builder& plan, const NodeView& op) {
  const SDVariable losses = IsGradient(op) ? GradientView(op).output() : op.output();
  const std::optional<Tensor> kept = plan.KeptWith(losses);
  Tensors reads = {DenseInput(plan, op, 0), kept ? *kept : CheckedLabels(plan, op)};
  plan.Keep(losses, reads[1]);
  if (IsGradient(op)) reads.push_back(plan.Dense(plan.Of(GradientView(op).cotangent())));
  AddOverRows(
      plan, reads, {plan.Define(op.output())},
      Instance(kSoftmax, IsGradient(op) ? "CrossEntropyGradient" : "CrossEntropy", losses.dtype()),
      op.input().dim(-1).value());
}

void LowerLayerNorm(Builder& plan, const NodeView& op) {
  AddOverRows(plan, DenseInputs(plan, op, {0, 1, 2}), {plan.Define(op.output())},
              Instance(kNorms, "LayerNorm", op.input().dtype()), plan.Of(op.input(1)).size(),
              op.Get<double>("epsilon"));
}

void LowerLayerNormGradient(Builder& plan, const NodeView& op) {
  const GradientView norm(op);
  const Tensors in = DenseValues(plan, {norm.input(0), norm.input(1), norm.cotangent()});
  const int64_t columns = in[1].size();
  const int64_t rows = in[0].size() / columns;
  const Tensor moments = plan.New(DataType::kFloat64, {rows, 2});  // Room for either wide type.
  AddOverRows(plan, in, {plan.Define(op.output(0)), moments},
              Instance(kNorms, "LayerNormGradient", in[0].dtype), columns,
              op.Get<double>("epsilon"));
  AddReduction(plan,
               {Instance(kNorms, "LayerNormSums", in[0].dtype),
                {in[0], in[2], moments},
                {plan.Define(op.output(1)), plan.Define(op.output(2))}},
               {{1, rows, columns}});
}

// Over each plane, and then over the examples.
std::vector<Lines> StagesToChannels(const Tensor& x) {
  const auto [batch, channels, plane] = LinesOf(x.shape(), 1, 2);
  if (plane == 1) return {{1, batch, channels}};
  return {{batch * channels, plane, 1}, {1, batch, channels}};
}

std::string ReadPerChannel(MapStep& step, const Tensor& values, const Tensor& x) {
  Shape column(x.rank() - 1, 1);
  column[0] = values.size();
  return step.Read(values.View(Layout::Dense(column)));
}

void LowerBatchNorm(Builder& plan, const NodeView& op) {
  const Tensor x = DenseInput(plan, op, 0);
  const Tensor mean = plan.Define(op.output(1));
  const Tensor inverse_stddev = plan.New(x.dtype, mean.shape());
  AddReduction(plan,
               {Instance(kNorms, "BatchMoments", x.dtype),
                {x},
                {mean, plan.Define(op.output(2)), inverse_stddev},
                ToWords(op.Get<double>("epsilon"))},
               StagesToChannels(x));

  MapStep step(x.shape());
  const std::string element = step.Read(x);
  std::vector<std::string> of;
  for (const Tensor& values :
       {mean, inverse_stddev, DenseInput(plan, op, 1), DenseInput(plan, op, 2)}) {
    of.push_back(ReadPerChannel(step, values, x));
  }
  step.Write(plan.Define(op.output()),
             Text('(', element, " - ", of[0], ") * ", of[1], " * ", of[2], " + ", of[3]));
  plan.AddMap(std::move(step));
}

// With z the standardised x: dx = (g - mean(g) - z mean(g z)) scale / stddev.
void LowerBatchNormGradient(Builder& plan, const NodeView& op) {
  const GradientView norm(op);
  // x, its cotangent g, the mean and the variance.
  const Tensors in =
      DenseValues(plan, {norm.input(), norm.cotangent(), norm.output(1), norm.output(2)});
  const Tensor& x = in[0];
  const Tensors sums = {plan.Define(op.output(1)), plan.Define(op.output(2)),
                        plan.New(x.dtype, in[2].shape())};
  AddReduction(plan,
               {Instance(kNorms, "BatchNormSums", x.dtype), in, sums,
                ToWords(op.Get<double>("epsilon"), in[2].size())},
               StagesToChannels(x));

  MapStep step(x.shape());
  const std::string element = step.Read(x);
  const std::string g = step.Read(in[1]);
  const std::string mean = ReadPerChannel(step, in[2], x);
  const std::string dscale = ReadPerChannel(step, sums[0], x);
  const std::string dbias = ReadPerChannel(step, sums[1], x);
  const std::string inverse_stddev = ReadPerChannel(step, sums[2], x);
  const std::string scale = ReadPerChannel(step, DenseInput(plan, op, 1), x);
  const double per_term = static_cast<double>(in[2].size()) / static_cast<double>(x.size());
  const std::string share = step.Read(plan.Constant(NDArray::Full({}, per_term, x.dtype)));
  const std::string z = Text('(', element, " - ", mean, ") * ", inverse_stddev);
  step.Write(plan.Define(op.output()), Text('(', g, " - (", dbias, " + ", z, " * ", dscale, ") * ",
                                            share, ") * ", scale, " * ", inverse_stddev));
  plan.AddMap(std::move(step));
}

}  // namespace

KernelRules LayerRules() {
  return {
      Rule(ops::kSoftmax, Always, LowerSoftmax),
      Rule(ops::kSoftmaxGrad, Always, LowerSoftmax),
      Rule(ops::kLogSoftmax, Always, LowerSoftmax),
      Rule(ops::kLogSoftmaxGrad, Always, LowerSoftmax),
      Rule(ops::kSoftmaxCrossEntropy, Always, LowerCrossEntropy),
      Rule(ops::kSoftmaxCrossEntropyGrad, Always, LowerCrossEntropy),
      Rule(ops::kLayerNorm, Always, LowerLayerNorm),
      Rule(ops::kLayerNormGrad, Always, LowerLayerNormGradient),
      // Its gradient starts from the saved statistics, for which 16 bits are too few.
      Rule(ops::kBatchNormTraining, IsFloat32Or64, LowerBatchNorm),
      Rule(ops::kBatchNormTrainingGrad, IsFloat32Or64, LowerBatchNormGradient),
  };
}

}  // namespace cotangent::cuda
