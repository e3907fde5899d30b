// Losses, the training configuration and the updater's state. SameDiff's formulas are restated here
// for a single number.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/samediff/graph_file.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/training/trainer.h"

namespace cotangent::samediff {
namespace {

constexpr double kStart = 0.8;
// The loss is x w^2, so these make its gradient swell, shrink and change sign.
constexpr std::array kInputs = {3.0, -0.5, 0.1, 1.0, -2.0, 0.25};

std::string Object(std::string_view java_class, std::string_view fields) {
  return Text(R"({"@class": "org.nd4j.linalg.)", java_class, '"', fields.empty() ? "" : ", ",
              fields, '}');
}

std::string Updater(std::string_view name, std::string_view fields) {
  return Object(Text("learning.config.", name), fields);
}

std::string Schedule(std::string_view name, std::string_view fields,
                     std::string_view type = "ITERATION") {
  return Object(Text("schedule.", name, "Schedule"),
                Text(R"("scheduleType": ")", type, "\", ", fields));
}

std::string Scheduled(const std::string& schedule) {
  return Updater("Sgd", R"("learningRate": "NaN", "learningRateSchedule": )" + schedule);
}

struct Config {
  std::string updater = Updater("Sgd", R"("learningRate": 0.1)");
  std::string regularization;
  bool minimize = true;
  int iteration = 0;
  int epoch = 0;
  std::string losses = "null";
};

GraphFile Model(const Config& config) {
  GraphFile file;
  file.Placeholder("x", Shape{-1});
  file.Add({"square", {file.Weight("w", NDArray::Full({1}, kStart, DataType::kFloat64))}, {"w2"}});
  file.losses = {file.Add({"multiply", {"x", "w2"}, {"loss"}})};
  file.training_config =
      Text("{\r\n\"updater\": ", config.updater, R"(, "regularization": [)", config.regularization,
           R"(], "minimize": )", config.minimize ? "true" : "false", R"(, "lossVariables": )",
           config.losses, R"(, "iterationCount": )", config.iteration, R"(, "epochCount": )",
           config.epoch, R"(, "dataSetFeatureMapping": ["x"], "trainEvaluations": {}})");
  return file;
}

Feeds Batch(double x) { return {{"x", NDArray::Full({1}, x, DataType::kFloat64)}}; }
double WeightOf(const Graph& graph) { return graph.Get("w").value().Item(); }

// What is taken from the weight `w`, given its gradient, at step t = 1, 2, ...
using Change = std::function<double(double w, double g, int t)>;

// Follows `change` step by step, and goes through a .ctg file half way.
void ExpectSteps(const GraphFile& file, const Change& change) {
  SCOPED_TRACE(file.training_config);
  Graph graph = file.Load();
  Trainer trainer(graph);
  double w = kStart;
  for (int t = 1; const double x : kInputs) {
    if (t == 4) trainer = Trainer(graph = Deserialize(Serialize(graph)));
    EXPECT_NEAR(trainer.Step(Batch(x)), x * w * w, 1e-12);
    w -= change(w, 2 * x * w, t);
    ASSERT_NEAR(WeightOf(graph), w, 1e-12) << "step " << t;
    ++t;
  }
}

constexpr std::string_view kAdamFields =
    R"("learningRate": 0.1, "beta1": 0.8, "beta2": 0.6, "epsilon": 0.01)";

double Toward(double& mean, double decay, double x) {
  return mean = decay * mean + (1 - decay) * x;
}

double AdamChange(double m, double v, int t) {
  return 0.1 * std::sqrt(1 - std::pow(0.6, t)) / (1 - std::pow(0.8, t)) * m / (std::sqrt(v) + 0.01);
}

using State = std::array<double, 3>;

struct Formula {
  std::string_view name;
  std::string_view fields;
  Names keys;
  double (*change)(State& s, double g, int t);
  double initial = 0;
};

const std::vector<Formula> kFormulas = {
    {"NoOp", "", {}, [](State&, double g, int) { return g; }},
    {"Sgd", R"("learningRate": 0.1)", {}, [](State&, double g, int) { return 0.1 * g; }},
    {"Nesterovs",
     R"("learningRate": 0.1, "momentum": 0.7)",
     {"V"},
     [](State& s, double g, int) {
       const double before = std::exchange(s[0], 0.7 * s[0] - 0.1 * g);
       return 0.7 * before - 1.7 * s[0];
     }},
    {"Adam",
     kAdamFields,
     {"M", "V"},
     [](State& s, double g, int t) {
       return AdamChange(Toward(s[0], 0.8, g), Toward(s[1], 0.6, g * g), t);
     }},
    {"AMSGrad",
     kAdamFields,
     {"M", "V", "V_HAT"},
     [](State& s, double g, int t) {
       s[2] = std::max(s[2], Toward(s[1], 0.6, g * g));
       return AdamChange(Toward(s[0], 0.8, g), s[2], t);
     }},
    {"AdaBelief",
     kAdamFields,
     {"M", "S"},
     [](State& s, double g, int t) {
       s[1] = 0.6 * s[1] + 0.4 * std::pow(g - Toward(s[0], 0.8, g), 2) + 0.01;
       return AdamChange(s[0], s[1], t);
     }},
    {"AdaMax",
     kAdamFields,
     {"M", "V"},
     [](State& s, double g, int t) {
       s[1] = std::max(0.6 * s[1], std::abs(g));
       return 0.1 * Toward(s[0], 0.8, g) / ((1 - std::pow(0.8, t)) * s[1]);
     }},
    {"Nadam",
     kAdamFields,
     {"M", "V"},
     [](State& s, double g, int t) {
       return 0.1 * (0.8 * Toward(s[0], 0.8, g) + 0.2 * g) /
              ((1 - std::pow(0.8, t)) * (std::sqrt(Toward(s[1], 0.6, g * g)) + 0.01));
     }},
    {"AdaGrad",
     R"("learningRate": 0.1, "epsilon": 0.01)",
     {"grad"},
     [](State& s, double g, int) { return 0.1 * g / (std::sqrt(s[0] += g * g) + 0.01); },
     0.01},
    {"RmsProp",
     R"("learningRate": 0.1, "rmsDecay": 0.7, "epsilon": 0.01)",
     {"G"},
     [](State& s, double g, int) { return 0.1 * g / (std::sqrt(Toward(s[0], 0.7, g * g)) + 0.01); },
     0.01},
    {"AdaDelta",
     R"("rho": 0.7, "epsilon": 0.01)",
     {"msg", "msdx"},
     [](State& s, double g, int) {
       const double change = g * std::sqrt((s[1] + 0.01) / (Toward(s[0], 0.7, g * g) + 0.01));
       Toward(s[1], 0.7, change * change);
       return change;
     }},
};

TEST(SameDiffTrainingTest, EachUpdaterFollowsItsFormula) {
  for (const Formula& formula : kFormulas) {
    State state = {formula.initial, 0, 0};
    ExpectSteps(Model({Updater(formula.name, formula.fields)}),
                [&](double, double g, int t) { return formula.change(state, g, t); });
  }
}

TEST(SameDiffTrainingTest, EachUpdaterGoesOnFromItsSavedStateAndCount) {
  for (const Formula& formula : kFormulas) {
    GraphFile file = Model({.updater = Updater(formula.name, formula.fields), .iteration = 2});
    State state = {0.3, 0.5, 12};
    for (size_t i = 0; i < formula.keys.size(); ++i) {
      // SameDiff keeps the state as one row.
      file.updater_state["w"][formula.keys[i]] =
          NDArray::Full({1, 1}, state[i], DataType::kFloat64);
    }
    ExpectSteps(file, [&](double, double g, int t) { return formula.change(state, g, t + 2); });
  }
}

TEST(SameDiffTrainingTest, EachScheduleGivesItsRates) {
  const auto logistic = [](double x) { return 0.1 / (1 + std::exp(-x)); };
  const std::string fixed = Object("schedule.FixedSchedule", R"("value": 0.2)");
  const std::vector<std::pair<std::string, std::array<double, kInputs.size()>>> schedules = {
      {fixed, {0.2, 0.2, 0.2, 0.2, 0.2, 0.2}},
      {Schedule("Exponential", R"("initialValue": 0.32, "gamma": 0.5)"),
       {0.32, 0.16, 0.08, 0.04, 0.02, 0.01}},
      {Schedule("Inverse", R"("initialValue": 0.1, "gamma": 2, "power": 2)"),
       {0.1, 0.1 / 9, 0.1 / 25, 0.1 / 49, 0.1 / 81, 0.1 / 121}},
      {Schedule("Step", R"("initialValue": 0.1, "decayRate": 0.5, "step": 2)"),
       {0.1, 0.1, 0.05, 0.05, 0.025, 0.025}},
      {Schedule("Sigmoid", R"("initialValue": 0.1, "gamma": 2, "stepSize": 1)"),
       {logistic(-2), logistic(0), logistic(2), logistic(4), logistic(6), logistic(8)}},
      {Schedule("Poly", R"("initialValue": 0.16, "power": 2, "maxIter": 4)"),
       {0.16, 0.25, 0.36, 0.49, 0, 0}},
      {Schedule("Map", R"("values": {"0": 0.3, "10": 0.5, "2": 0.2, "5": 0.1})"),
       {0.3, 0.3, 0.2, 0.2, 0.2, 0.1}},
      {Object("schedule.RampSchedule", R"("numIter": 4, "baseSchedule": )" + fixed),
       {0.05, 0.1, 0.15, 0.2, 0.2, 0.2}},
      {Schedule("Cycle", R"("initialLearningRate": 0.1, "maxLearningRate": 0.3, "cycleLength": 4,
                            "annealingLength": 2, "annealingDecay": 0.5)"),
       {0.1, 0.3, 0.1, 0.05, 0.1, 0.3}},
  };
  for (const auto& row : schedules) {
    ExpectSteps(Model({Scheduled(row.first)}),
                [&](double, double g, int t) { return row.second.at(t - 1) * g; });
  }
}

TEST(SameDiffTrainingTest, MomentumMayHaveASchedule) {
  const std::string halving = Schedule("Exponential", R"("initialValue": 0.8, "gamma": 0.5)");
  const std::string fields = R"("learningRate": 0.1, "momentum": "NaN", "momentumISchedule": )";
  double v = 0;
  ExpectSteps(Model({Updater("Nesterovs", fields + halving)}), [&](double, double g, int t) {
    const double momentum = 1.6 / (1 << t);
    const double before = std::exchange(v, momentum * v - 0.1 * g);
    return momentum * before - (1 + momentum) * v;
  });
}

TEST(SameDiffTrainingTest, AScheduleByEpochMovesWhenAnEpochEnds) {
  const auto halving = Schedule("Exponential", R"("initialValue": 0.2, "gamma": 0.5)", "EPOCH");
  Graph graph = Model({.updater = Scheduled(halving), .iteration = 7, .epoch = 1}).Load();
  Trainer trainer(graph);
  trainer.Step(Batch(1));
  trainer.Step(Batch(1));
  EXPECT_NEAR(WeightOf(graph), kStart * 0.8 * 0.8, 1e-12);
  trainer.EndEpoch();
  EXPECT_EQ(trainer.steps_taken(), 9);
  Graph saved = Deserialize(Serialize(graph));
  trainer.Step(Batch(1));
  Trainer(saved).Step(Batch(1));
  EXPECT_NEAR(WeightOf(graph), kStart * 0.8 * 0.8 * 0.9, 1e-12);
  EXPECT_EQ(WeightOf(saved), WeightOf(graph));
}

TEST(SameDiffTrainingTest, L1AndL2ComeBeforeTheUpdaterAndWeightDecayAfterIt) {
  const auto term = [](std::string_view name, std::string_view field, double value) {
    return Object(Text("learning.regularization.", name),
                  Text(field, Object("schedule.FixedSchedule", Text(R"("value": )", value))));
  };
  for (const bool by_rate : {false, true}) {
    const std::string terms =
        Text(term("WeightDecay",
                  Text(R"("applyLR": )", by_rate ? "true" : "false", R"(, "coeff": )"), 0.2),
             ',', term("L1Regularization", R"("l1": )", 0.3), ',',
             term("L2Regularization", R"("l2": )", 0.4));
    State s = {};
    ExpectSteps(Model({Updater("Adam", kAdamFields), terms}), [&](double w, double g, int t) {
      g += std::copysign(0.3, w) + 0.4 * w;
      const double change = AdamChange(Toward(s[0], 0.8, g), Toward(s[1], 0.6, g * g), t);
      return change + 0.2 * w * (by_rate ? 0.1 : 1);
    });
  }
}

TEST(SameDiffTrainingTest, ANewRateReplacesTheScheduleAndKeepsTheFormulas) {
  const auto halving = Schedule("Exponential", R"("initialValue": 0.2, "gamma": 0.5)");
  Graph graph = Model({.updater = Scheduled(halving), .minimize = false, .iteration = 2}).Load();
  Trainer trainer(graph);
  EXPECT_DOUBLE_EQ(trainer.learning_rate(), 0.05);
  EXPECT_REFUSED(trainer.SetLearningRate(WithWarmup(2, 0.25)), kUnsupported, "cannot take");
  trainer.SetLearningRate(0.25);
  trainer.Step(Batch(1));
  EXPECT_NEAR(WeightOf(graph), kStart * 1.5, 1e-12);
}

TEST(SameDiffTrainingTest, AConfigurationMayMaximise) {
  ExpectSteps(Model({.minimize = false}), [](double, double g, int) { return -0.1 * g; });
}

TEST(SameDiffTrainingTest, TheLossesAreTheGraphsOrElseTheConfigurationsOrElseTheOnlyOutput) {
  const auto first_loss = [](const GraphFile& file) {
    Graph graph = Deserialize(Serialize(file.Load()));
    return Trainer(graph).Step(Batch(3));
  };
  GraphFile file = Model({.losses = R"(["w2"])"});
  file.losses = {"loss", "w2"};
  EXPECT_NEAR(first_loss(file), 4 * kStart * kStart, 1e-12);
  file.losses = {};
  EXPECT_NEAR(first_loss(file), kStart * kStart, 1e-12);
  file.training_config = Model({}).training_config;
  EXPECT_NEAR(first_loss(file), 3 * kStart * kStart, 1e-12);
  file.Add({"tanh", {"w"}});
  EXPECT_REFUSED(first_loss(file), kInvalidArgument, "records no loss");
}

TEST(SameDiffTrainingTest, AnotherUpdaterMayTakeOverAndIsThenTheOneRecorded) {
  Graph graph = Model({.updater = Updater("Adam", kAdamFields), .iteration = 7}).Load();
  Trainer(graph, graph.Get("loss"), Sgd{.learning_rate = 0.25}).Step(Batch(1));
  Graph saved = Deserialize(Serialize(graph));
  Trainer trainer(saved);
  trainer.Step(Batch(1));
  EXPECT_NEAR(WeightOf(saved), kStart / 4, 1e-12);
  EXPECT_EQ(trainer.steps_taken(), 2);
}

TEST(SameDiffTrainingTest, AGraphThatCannotBeTrainedAsConfiguredStillLoads) {
  const auto train = [](const Config& config) {
    Graph graph = Model(config).Load();
    EXPECT_EQ(Session(graph).Eval(Batch(0), graph.Get("loss")).Item(), 0);
    Trainer trainer(graph);
  };
  EXPECT_REFUSED(train({Updater("Homemade", "")}), kUnsupported, R"(updater "Homemade")");
  EXPECT_REFUSED(train({Scheduled(Schedule("Lunar", R"("initialValue": 1)"))}), kUnsupported,
                 R"(schedule "LunarSchedule")");
  EXPECT_REFUSED(train({.regularization = Object("Lasso", "")}), kUnsupported, R"("Lasso")");
  EXPECT_REFUSED(train({Updater("Sgd", "")}), kCorruptData, "updater/learningRate");

  GraphFile file = Model({});
  file.training_config = "";
  Graph bare = file.Load();
  EXPECT_REFUSED(Trainer(bare), kInvalidArgument, "records no updater");
}

TEST(SameDiffTrainingTest, ADamagedConfigurationOrStateIsRefused) {
  GraphFile file = Model({Updater("Adam", kAdamFields)});
  file.updater_state["w"]["M"] = Numbers("[1, 2]");
  EXPECT_REFUSED(file.Load(), kCorruptData, R"(the updater's state "M" is float64[2])");
  EXPECT_REFUSED(Model({.iteration = -1}).Load(), kCorruptData, "count of iterations");
  file.training_config.pop_back();
  EXPECT_REFUSED(file.Load(), kCorruptData, "not a JSON object");
  file.training_config = "{}";
  EXPECT_REFUSED(file.Load(), kCorruptData, "names no updater");
  file.training_config = R"({"a": )" + std::string(100000, '[') + std::string(100000, ']') + '}';
  EXPECT_REFUSED(file.Load(), kCorruptData, "nested too deeply");
}

}  // namespace
}  // namespace cotangent::samediff
