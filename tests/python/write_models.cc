// Writes the models that the Python tests load, into the current folder.

#include "cotangent/cotangent.h"

namespace ct = cotangent;

int main() {
  ct::Graph graph;
  const ct::SDVariable x = graph.Placeholder("x", ct::DataType::kFloat32, {"batch", 3});
  const ct::SDVariable y = graph.Placeholder("y", ct::DataType::kFloat32, {"batch", 8});
  const ct::SDVariable w = graph.Variable("w", ct::NDArray::RandomNormal({3, 8}, 1, {0, 0.1}));
  const ct::SDVariable out = Tanh(MatMul(x, w)).Rename("out");
  graph.SetOutputs({out});
  graph.SetLosses({Mean(Square(out - y)).Rename("loss")});
  Save(graph, "regression.ctg");
  Save(graph.WithFloatType(ct::DataType::kBFloat16), "bfloat16.ctg");

  ct::Graph noisy;
  const ct::SDVariable scale = noisy.Variable("scale", ct::NDArray::Ones({16}));
  (scale * RandomUniform(noisy, {16})).Rename("draws");
  SetRandomSeed(noisy, 5);
  Save(noisy, "noisy.ctg");

  ct::Graph deep;
  ct::SDVariable h = deep.Placeholder("x", ct::DataType::kFloat32, {"batch", 3});
  h = Tanh(MatMul(h, deep.Variable("body/w", ct::NDArray::RandomNormal({3, 64}, 1)))).Rename("h");
  h = MatMul(Dropout(h, 0.1), deep.Variable("head/w", ct::NDArray::Zeros({64, 2}))).Rename("out");
  Save(deep, "deep.ctg");

  // It stands for the example's classifier, in the manual's code.
  ct::Graph classifier;
  const ct::SDVariable images =
      classifier.Placeholder("images", ct::DataType::kFloat32, {"batch", 4});
  const ct::SDVariable labels = classifier.Placeholder("labels", ct::DataType::kInt64, {"batch"});
  const ct::SDVariable head = classifier.Variable("head", ct::NDArray::RandomNormal({4, 3}, 1));
  classifier.SetLosses({SoftmaxCrossEntropy(MatMul(images, head).Rename("logits"), labels)});
  Save(classifier, "classify.ctg");
}
