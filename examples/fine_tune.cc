// Gives an ONNX classifier a new head, trains only that, and exports the result.
//
//   fine_tune CLASSIFIER.onnx DATA.npz TUNED.onnx
//
// DATA has "inputs", as the classifier takes them, and "labels", which count from 0.

#include <cotangent/cotangent.h>

#include <algorithm>
#include <iostream>
#include <stdexcept>

namespace ct = cotangent;

namespace {

constexpr int kEpochs = 8;

void FineTune(const char* classifier, const char* data_file, const char* tuned) {
  ct::Graph original = ct::Load(classifier);
  const ct::NamedArrays data = ct::LoadArrays(data_file);
  if (!data.contains("inputs") || !data.contains("labels")) {
    throw std::invalid_argument("the data must have arrays named inputs and labels.");
  }
  const ct::SDVariable input = original.Variables(ct::VariableKind::kPlaceholder).at(0);
  const ct::NDArray inputs = data.at("inputs").Cast(input.dtype());
  const ct::NDArray labels = data.at("labels").Cast(ct::DataType::kInt64);
  if (labels.size() == 0 || labels.shape() != ct::Shape{inputs.dim(0)}) {
    throw std::invalid_argument("the data must have one label for each input.");
  }

  original.Freeze();
  ct::Graph graph = WithNewHead(original, std::ranges::max(labels.ToVector<int64_t>()) + 1);
  const ct::SDVariable logits = graph.Outputs().front();
  const ct::SDVariable label = graph.Placeholder("new_labels", labels.dtype(), {logits.dim(0)});
  ct::Trainer trainer(graph, SoftmaxCrossEntropy(logits, label), ct::Adam{.learning_rate = 0.003});
  Fit(trainer, ct::ArrayData({{input.name(), inputs}, {label.name(), labels}}),
      {.epochs = kEpochs});

  ct::SaveOnnx(graph, tuned);
  std::cout << "wrote " << tuned << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::invalid_argument("give CLASSIFIER.onnx DATA.npz TUNED.onnx");
    FineTune(argv[1], argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::cerr << "fine_tune: " << error.what() << '\n';
    return 2;
  }
}
