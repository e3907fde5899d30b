#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// A small row with the function's values, and a large one over its domain.
void AddFunction(CaseTable& table, const char* op, Builder build, const char* x, const char* y,
                 NDArray::Uniform domain) {
  table.Add(op, "values", {x}, build, {y});
  table.AddLarge(op, "a long vector", {Random({1031}, domain)}, build);
  table.Refuse(op, "integers", {Int64s("[1]")}, build, ErrorCode::kTypeMismatch, "needs floats");
}

void AddSmoothFunctions(CaseTable& table) {
  const char* const reals = "[-2, -0.5, 0.25, 1.5]";
  const char* const positives = "[0.25, 0.5, 2, 3]";
  AddFunction(table, "sqrt", [](In x) { return Sqrt(x[0]); }, positives,
              "[0.5, 0.7071068, 1.414214, 1.732051]", {0.1, 9});
  AddFunction(table, "rsqrt", [](In x) { return Rsqrt(x[0]); }, positives,
              "[2, 1.414214, 0.7071068, 0.5773503]", {0.1, 9});
  AddFunction(table, "log", [](In x) { return Log(x[0]); }, positives,
              "[-1.386294, -0.6931472, 0.6931472, 1.098612]", {0.1, 9});
  AddFunction(table, "log1p", [](In x) { return Log1p(x[0]); }, positives,
              "[0.2231436, 0.4054651, 1.098612, 1.386294]", {-0.9, 9});
  AddFunction(table, "exp", [](In x) { return Exp(x[0]); }, reals,
              "[0.1353353, 0.6065307, 1.284025, 4.481689]", {-6, 3});
  AddFunction(table, "expm1", [](In x) { return Expm1(x[0]); }, reals,
              "[-0.8646647, -0.3934693, 0.2840254, 3.481689]", {-6, 3});
  AddFunction(table, "sin", [](In x) { return Sin(x[0]); }, reals,
              "[-0.9092974, -0.4794255, 0.247404, 0.997495]", {-40, 40});
  AddFunction(table, "cos", [](In x) { return Cos(x[0]); }, reals,
              "[-0.4161468, 0.8775826, 0.9689124, 0.0707372]", {-40, 40});
  AddFunction(table, "tanh", [](In x) { return Tanh(x[0]); }, reals,
              "[-0.9640276, -0.4621172, 0.2449187, 0.9051483]", {-12, 12});
  AddFunction(table, "sigmoid", [](In x) { return Sigmoid(x[0]); }, reals,
              "[0.1192029, 0.3775407, 0.5621765, 0.8175745]", {-20, 20});
  AddFunction(table, "erf", [](In x) { return Erf(x[0]); }, reals,
              "[-0.9953223, -0.5204999, 0.2763264, 0.9661051]", {-6, 6});
  AddFunction(table, "gelu", [](In x) { return Gelu(x[0]); }, reals,
              "[-0.04550026, -0.1542688, 0.1496766, 1.399789]", {-8, 8});
  AddFunction(table, "softplus", [](In x) { return Softplus(x[0]); }, reals,
              "[0.126928, 0.474077, 0.8259394, 1.701413]", {-20, 20});
}

void AddSpecialPoints(CaseTable& table) {
  const char* const ends = "[-inf, -1000, 0, 1000, inf, nan]";
  const char* const edge = "[-1, 0, inf, nan]";
  const auto add = [&](const char* op, const char* x, Builder build, const char* y) {
    table.AddForward(op, "special points", {x}, build, {y});
  };
  add("sqrt", edge, [](In x) { return Sqrt(x[0]); }, "[nan, 0, inf, nan]");
  add("rsqrt", edge, [](In x) { return Rsqrt(x[0]); }, "[nan, inf, 0, nan]");
  add("log", edge, [](In x) { return Log(x[0]); }, "[nan, -inf, inf, nan]");
  add("log1p", edge, [](In x) { return Log1p(x[0]); }, "[-inf, 0, inf, nan]");
  add("exp", ends, [](In x) { return Exp(x[0]); }, "[0, 0, 1, inf, inf, nan]");
  add("expm1", ends, [](In x) { return Expm1(x[0]); }, "[-1, -1, 0, inf, inf, nan]");
  add("sin", "[0, inf, nan]", [](In x) { return Sin(x[0]); }, "[0, nan, nan]");
  add("cos", "[0, inf, nan]", [](In x) { return Cos(x[0]); }, "[1, nan, nan]");
  add("tanh", ends, [](In x) { return Tanh(x[0]); }, "[-1, -1, 0, 1, 1, nan]");
  add("sigmoid", ends, [](In x) { return Sigmoid(x[0]); }, "[0, 0, 0.5, 1, 1, nan]");
  add("erf", ends, [](In x) { return Erf(x[0]); }, "[-1, -1, 0, 1, 1, nan]");
  add("relu", ends, [](In x) { return Relu(x[0]); }, "[0, 0, 0, 1000, inf, nan]");
  add("softplus", ends, [](In x) { return Softplus(x[0]); }, "[0, 0, 0.6931472, 1000, inf, nan]");
  add("sign", ends, [](In x) { return Sign(x[0]); }, "[-1, -1, 0, 1, 1, nan]");
  add("round", ends, [](In x) { return Round(x[0]); }, ends);
}

void AddUnaryCases(CaseTable& table) {
  AddSmoothFunctions(table);
  AddSpecialPoints(table);
  table.AddForward(
      "expm1", "near zero", {"1e-10"}, [](In x) { return Expm1(x[0]) * 1e10; }, {"1"}, kWideFloats);
  table.AddForward(
      "log1p", "near zero", {"1e-10"}, [](In x) { return Log1p(x[0]) * 1e10; }, {"1"}, kWideFloats);
  table.AddForward(
      "tanh", "near zero", {"1e-10"}, [](In x) { return Tanh(x[0]) * 1e10; }, {"1"}, kWideFloats);
  table.Add("tanh", "no elements", {Counting({2, 0})}, [](In x) { return Tanh(x[0]); },
            {Counting({2, 0})});

  const char* const halves = "[-1.5, -0.5, 0, 0.75, 2.5]";
  AddFunction(table, "relu", [](In x) { return Relu(x[0]); }, halves, "[0, 0, 0, 0.75, 2.5]",
              {-2, 2});
  AddFunction(table, "floor", [](In x) { return Floor(x[0]); }, halves, "[-2, -1, 0, 0, 2]",
              {-9, 9});
  AddFunction(table, "ceil", [](In x) { return Ceil(x[0]); }, halves, "[-1, 0, 0, 1, 3]", {-9, 9});
  AddFunction(table, "round", [](In x) { return Round(x[0]); }, halves, "[-2, 0, 0, 1, 2]",
              {-9, 9});

  const auto polar = [](In x) { return std::vector{Abs(x[0]), Sign(x[0])}; };
  table.Add("abs", "both signs", {"[-3, 0, 2]"}, polar, {"[3, 0, 2]", "[-1, 0, 1]"},
            kSignedIntegers, kFloats);
  table.Add("sign", "every integer type", {"[0, 100]"}, polar, {"[0, 100]", "[0, 1]"}, kIntegers);
  table.AddLarge("abs", "a long vector", {Random({1031})}, polar);
  table.Add(
      "square", "both signs", {"[-3, 0, 2]"}, [](In x) { return Square(x[0]); }, {"[9, 0, 4]"},
      kNumbers);

  table.Add(
      "identity", "any type", {"[0, 3]"}, [](In x) { return Identity(x[0]); }, {"[0, 3]"},
      kCastableTypes);
  table.Add("stop_gradient", "one of two factors", {"[2, -3]"},
            [](In x) { return x[0] * StopGradient(Square(x[0])); }, {"[8, -27]"});

  table.Add(
      "cast", "to float32", {"[0, 1]"}, [](In x) { return Cast(x[0], DataType::kFloat32); },
      {Sample("[0, 1]").As(DataType::kFloat32)}, kCastableTypes);
  table.Add(
      "cast", "to bool", {"[0, 2, -1]"}, [](In x) { return Cast(x[0], DataType::kBool); },
      {Bools("[0, 1, 1]")}, kCastableTypes);
  table.Add("cast", "to an integer", {"[-1.75, 2.5, 512, -inf, nan]"},
            [](In x) { return Cast(x[0], DataType::kInt8); },
            {Sample("[-1, 2, 127, -128, 0]").As(DataType::kInt8)});
  table.AddForward(
      "cast", "through float16", {"[1.000244140625, 70000]"},
      [](In x) { return Cast(Cast(x[0], DataType::kFloat16), x[0].dtype()); }, {"[1, inf]"},
      kWideFloats);
}

const CaseFamily kCases(AddUnaryCases);

}  // namespace
}  // namespace cotangent
