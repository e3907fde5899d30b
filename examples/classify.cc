// A model's whole life: build an image classifier, check its gradients, train it, save it, load it
// and test it. Run it with `./dev example`.

#include <cotangent/cotangent.h>

#include <algorithm>
#include <iomanip>
#include <iostream>

#include "cotangent/examples/dataset.h"
#include "cotangent/examples/options.h"

namespace ct = cotangent;

namespace examples {
namespace {

constexpr int64_t kBatchSize = 64;

ct::SDVariable Weights(ct::Graph& graph, const ct::Shape& shape) {
  const uint64_t seed = graph.TrainableVariables().size();
  return graph.Variable("weights", ct::RandomWeights(shape, ct::kLecunNormal, seed));
}

// A layer is a function that adds ops to a graph. Nothing is computed yet, but shapes are known,
// and an op that does not fit throws at once.
ct::SDVariable Dense(ct::Graph& graph, const char* name, const ct::SDVariable& x, int64_t units) {
  const ct::Graph::NameScope scope(graph, name);
  const ct::SDVariable weights = Weights(graph, {x.dim(1).value(), units});
  return Linear(x, weights, graph.Variable("bias", ct::NDArray::Zeros({units})));
}

ct::SDVariable ConvAndPool(ct::Graph& graph, const char* name, const ct::SDVariable& x,
                           int64_t filters, ct::Padding padding) {
  const ct::Graph::NameScope scope(graph, name);
  const ct::SDVariable weights = Weights(graph, {filters, x.dim(1).value(), 5, 5});
  // Not zero, which would put a blank background exactly on the kink of `Relu`.
  const ct::SDVariable bias = graph.Variable("bias", ct::NDArray::Full({filters}, 0.01));
  return MaxPool(Relu(Conv2d(x, weights, bias, {.padding = padding})), {2});
}

// LeNet. The size "batch" is a symbol, so one graph serves batches of any size.
ct::Graph BuildModel(int64_t height, int64_t width, int64_t classes) {
  ct::Graph graph;
  const ct::SDVariable images =
      graph.Placeholder("images", ct::DataType::kFloat32, {"batch", 1, height, width});
  const ct::SDVariable labels = graph.Placeholder("labels", ct::DataType::kInt64, {"batch"});

  // Without padding, the two layers would shrink a small image to nothing.
  const auto padding =
      std::min(height, width) < 16 ? ct::Padding::kSameUpper : ct::Padding::kExplicit;
  ct::SDVariable x = ConvAndPool(graph, "conv1", images, 20, padding);
  x = ConvAndPool(graph, "conv2", x, 50, padding);
  x = Relu(Dense(graph, "dense1", Flatten(x), 500));
  const ct::SDVariable logits = Dense(graph, "dense2", x, classes).Rename("logits");

  SoftmaxCrossEntropy(logits, labels).Rename("loss");
  graph.SetOutputs({ArgMax(logits, 1).Rename("predictions")});
  return graph;
}

ct::Feeds FeedsOf(const Examples& batch) {
  return {{"images", batch.images}, {"labels", batch.labels}};
}

// Compares the gradients with finite differences, at a few elements of each variable.
ct::ValidationReport CheckGradients(const ct::Graph& graph, const Examples& examples,
                                    ct::Device device) {
  return ct::OpValidation::Validate(ct::TestCase(graph)
                                        .On(device)
                                        .Feed(FeedsOf(examples.Slice(0, 2)))
                                        .CheckGradientsOf(graph.Get("loss"))
                                        .WithRespectTo(graph.TrainableVariables())
                                        .MaxElementsPerVariable(3));
}

// The forward pass, the backward pass and Adam compile into one plan, which each step replays.
void Train(ct::Graph& graph, const Examples& examples, int epochs, ct::Device device) {
  const ct::Schedule rate = ByEpoch(ct::CosineDecay{.initial = 0.002, .length = epochs});
  ct::Trainer trainer(graph, graph.Get("loss"), ct::Adam{.learning_rate = rate},
                      {.device = device});
  Fit(trainer, ct::ArrayData(FeedsOf(examples)), {.epochs = epochs, .batch_size = kBatchSize});
}

double Accuracy(const ct::Graph& graph, const Examples& examples, ct::Device device) {
  ct::ClassificationEvaluation classes;
  Evaluate(graph, ct::ArrayData(FeedsOf(examples)),
           {.metrics = {{classes, "logits", "labels"}}, .session = {.device = device}});
  return classes.Accuracy();
}

int Classify(const Options& options) {
  const Dataset data = options.data.empty() ? ReadDigitsCsv(options.digits) : ReadIdx(options.data);
  const int64_t height = data.train.images.dim(2);
  const int64_t width = data.train.images.dim(3);
  std::cout << "data: " << data.train.size() << " training and " << data.test.size()
            << " test images of " << height << 'x' << width << ", in " << data.classes
            << " classes\n";

  const ct::Device device = ct::ParseDevice(options.device);
  ct::Graph graph = BuildModel(height, width, data.classes);

  const ct::ValidationReport report = CheckGradients(graph, data.train, device);
  std::cout << "gradient check: " << report << '\n';
  if (!report.ok()) return 1;

  Train(graph, data.train, options.epochs, device);

  ct::Save(graph, options.model);
  std::cout << "saved the model to " << absolute(options.model).string() << '\n';

  const double accuracy = Accuracy(ct::Load(options.model), data.test, device);
  std::cout << "test accuracy: " << std::fixed << std::setprecision(4) << accuracy << '\n';
  return 0;
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  try {
    return examples::Classify(examples::ParseOptionsOrExit(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "classify: " << error.what() << '\n';
    return 2;
  }
}
