// A model's whole life: build an image classifier, check its gradients, train it, save it, load it
// and test it. Run it with `./dev example`.

#include <cotangent/cotangent.h>

#include <algorithm>
#include <iomanip>
#include <iostream>

#include "cotangent/examples/dataset.h"
#include "cotangent/examples/options.h"

namespace ct = cotangent;
namespace nn = cotangent::nn;

namespace examples {
namespace {

constexpr int64_t kBatchSize = 64;

// LeNet. The size "batch" is a symbol, so one graph serves batches of any size.
ct::Graph BuildModel(int64_t height, int64_t width, int64_t classes) {
  ct::Graph graph;
  const ct::SDVariable images =
      graph.Placeholder("images", ct::DataType::kFloat32, {"batch", 1, height, width});
  const ct::SDVariable labels = graph.Placeholder("labels", ct::DataType::kInt64, {"batch"});

  // Without padding, the two layers would shrink a small image to nothing.
  const auto padding =
      std::min(height, width) < 16 ? ct::Padding::kSameUpper : ct::Padding::kExplicit;
  // He's scheme suits `Relu`, and learns faster here than the layers' default.
  const nn::ConvOptions conv = {.padding = padding, .initializer = ct::kHeUniform};
  const nn::Sequential features{nn::Conv(20, 5, conv), ct::Relu, nn::MaxPool(2),
                                nn::Conv(50, 5, conv), ct::Relu, nn::MaxPool(2),
                                nn::Flatten()};
  const nn::Dense hidden(500, {.name = "dense1", .initializer = ct::kHeUniform});
  const nn::Dense head(classes, {.name = "dense2", .initializer = ct::kHeUniform});

  // Applying a layer makes its weights and adds its ops to the graph. Nothing is computed yet, but
  // shapes are known, and a layer that does not fit throws at once.
  const ct::SDVariable logits = head(Relu(hidden(features(images)))).Rename("logits");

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
