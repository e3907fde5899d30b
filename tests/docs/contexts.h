// What the code on each page of the manual takes for granted.

#ifndef COTANGENT_TESTS_DOCS_CONTEXTS_H_
#define COTANGENT_TESTS_DOCS_CONTEXTS_H_

#include <cmath>
#include <functional>
#include <iostream>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/validation/op_case.h"
#include "gmock/gmock.h"

namespace cotangent::docs {

struct Model {
  Graph graph;
  SDVariable loss;
  Session session;
  Trainer trainer;
  Feeds batch, feeds;
  ArrayData data;
  NDArray images, labels;
};

struct Variables : Model {
  SDVariable x, w;
};

struct ReadmePage {};
using ArrayFilesPage = Model;
using CustomOpsPage = Variables;
using DistributedPage = Model;
using FineTuningPage = Model;
using OnnxPage = Model;
using PerformancePage = Model;
using ReliabilityPage = Model;
using TrainingPage = Model;

struct ArraysPage {
  NDArray x, w, b, a, m, column, p, q, out, matrix, mean, total;
  std::vector<NDArray> batches;
};

struct CudaPage : Model {
  std::vector<Feeds> batches;
};

struct GradientsPage : Variables {
  using State = std::vector<SDVariable>;
  using Block = std::function<SDVariable(SDVariable)>;

  static SDVariable Energy(const SDVariable& point);

  SDVariable target, points;
  std::vector<Block> blocks;
};

struct GraphsPage : Variables {
  SDVariable query, keys, values;
};

struct LayersPage {
  Graph graph;
  SDVariable x, images, tokens, lengths, mask, loss, source, target;
  NDArray pretrained;
};

using NarrowTypesPage = Variables;

struct NumericalSolversPage : Variables {
  SDVariable eccentricity, mean_anomaly, damping, start, times, observed, features, targets,
      penalty;
};

struct COutputPage : Variables {
  SDVariable y;
};

struct SparseDerivativesPage : Model {
  SDVariable z, defects, cost, multipliers;
};

struct RunningPage : Variables {};

struct SamediffPage {
  SDVariable in, w, b;
  NDArray x, y;
};

struct ValidationPage : Model {
  static NDArray MyCode(const NDArray& array);

  SDVariable y;
  NDArray x, expected, values;
  CaseTable table;
};

}  // namespace cotangent::docs

#endif  // COTANGENT_TESTS_DOCS_CONTEXTS_H_
