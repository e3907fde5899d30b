// Runs each line of data/*.txt as a graph of one node. cases/table.py describes the lines.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "cotangent/serialization/samediff/converters/converter.h"
#include "cotangent/tests/samediff/graph_file.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent::samediff {
namespace {

const Names kFamilies = {"unary",      "binary", "reductions", "shapes",  "indexing",
                         "generators", "linalg", "layers",     "windows", "images"};

struct Case {
  std::string place;
  GraphFile::Node node;
  std::vector<NDArray> inputs;
  std::vector<NDArray> outputs;
  std::set<std::string> flags;
  std::vector<double> moments;
};

Names Parts(const std::string& text, char separator) {
  Names parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

template <typename T>
std::vector<T> List(const std::string& text) {
  std::vector<T> numbers;
  for (const std::string& part : Parts(text, ',')) numbers.push_back(std::stod(part));
  return numbers;
}

// "type:sizes:elements", where one element may stand for all.
NDArray ParseTyped(const std::string& text) {
  const Names parts = Parts(text + ':', ':');
  const Shape shape = List<int64_t>(parts.at(1));
  std::vector<double> values = List<double>(parts.at(2));
  if (values.size() == 1) values.resize(ElementCount(shape), values.front());
  return NDArray::From(shape, values).Cast(ParseDataType(parts[0]));
}

Case ParseCase(const std::string& line) {
  const Names words = Parts(line, ' ');
  Case parsed = {.node = {.op = words.front()}};
  for (const std::string& word : std::span(words).subspan(1)) {
    const std::string key = word.substr(0, word.find('='));
    const std::string value = word.substr(word.find('=') + 1);
    if (key == word) {
      parsed.flags.insert(word);
    } else if (key == "in" || key == "out") {
      (key == "in" ? parsed.inputs : parsed.outputs).push_back(ParseTyped(value));
    } else if (key == "i") {
      parsed.node.integers = List<int64_t>(value);
    } else if (key == "t") {
      parsed.node.floats = List<double>(value);
    } else if (key == "b") {
      parsed.node.bools = List<uint8_t>(value);
    } else if (key == "s") {
      parsed.node.strings = {value};
    } else if (key == "axes") {
      parsed.node.axes = List<int32_t>(value);
    } else if (key == "scalar") {
      parsed.node.scalar = ParseTyped(value);
    } else {
      (key == "moments" ? parsed.moments : parsed.node.properties[key]) = List<double>(value);
    }
  }
  return parsed;
}

std::vector<Case> CasesOf(const std::string& family) {
  std::vector<Case> cases;
  std::ifstream in("tests/samediff/data/" + family + ".txt");
  int number = 0;
  for (std::string line; std::getline(in, line);) {
    ++number;
    if (line.starts_with('#')) continue;
    cases.push_back(ParseCase(line));
    cases.back().place = Text(family, ".txt:", number, ": ", cases.back().node.op);
  }
  return cases;
}

bool HoldsFloats(const NDArray& array) { return IsFloat(array.dtype()); }
bool HoldsIntegers(const NDArray& array) { return IsInteger(array.dtype()); }

// Within five standard errors, for distributions whose kurtosis is no greater than the
// exponential's.
TestCase::Judge HasMoments(const Case& row) {
  return [&row](const NDArray& drawn) -> std::optional<std::string> {
    if (drawn.shape() != row.outputs[0].shape()) return "its shape is " + Bracketed(drawn.shape());
    const double count = drawn.size();
    double mean = 0;
    double variance = 0;
    for (const double x : drawn.ToVector<double>()) {
      mean += x / count;
      variance += std::pow(x - row.moments[0], 2) / count;
    }
    if (std::abs(mean - row.moments[0]) < 5 * std::sqrt(row.moments[1] / count) &&
        std::abs(variance / row.moments[1] - 1) < 5 * std::sqrt(8 / count)) {
      return std::nullopt;
    }
    return Text("its mean is ", mean, " and its variance ", variance);
  };
}

// The first floats are fed, with an unknown first size, and the others are weights.
GraphFile FileOf(const Case& row, bool feed_integers, Feeds& feeds) {
  GraphFile file;
  GraphFile::Node node = row.node;
  const auto first_floats = std::ranges::find_if(row.inputs, HoldsFloats);
  for (auto input = row.inputs.begin(); input != row.inputs.end(); ++input) {
    const std::string& name = node.inputs.emplace_back(Text("in", input - row.inputs.begin()));
    Shape shape = input->shape();
    if (input == first_floats && !shape.empty() && !row.flags.contains("fixed")) shape[0] = -1;
    if (input == first_floats || (feed_integers && HoldsIntegers(*input))) {
      feeds[file.Placeholder(name, shape, input->dtype())] = *input;
    } else {
      HoldsFloats(*input) ? file.Weight(name, *input) : file.Constant(*input, name);
    }
  }
  for (const NDArray& output : row.outputs) {
    node.outputs.push_back(Text("out", node.types.size()));
    node.types.push_back(output.dtype());
  }
  file.Add(node);
  return file;
}

void Check(const Case& row, bool feed_integers) {
  Feeds feeds;
  const Graph graph = FileOf(row, feed_integers, feeds).Load();
  TestCase test(graph);
  test.Feed(feeds).MaxElementsPerVariable(4);
  const bool smooth = std::ranges::any_of(row.inputs, HoldsFloats) && !row.flags.contains("rough");
  for (size_t i = 0; i < row.outputs.size(); ++i) {
    const SDVariable output = graph.Get(Text("out", i));
    if (!row.moments.empty()) {
      test.Expect(output, HasMoments(row));
      continue;
    }
    test.Expect(output, row.outputs[i], {.relative = 1e-9, .absolute = 1e-10});
    if (smooth && !feed_integers && HoldsFloats(row.outputs[i])) test.CheckGradientsOf(output);
  }
  const ValidationReport report = OpValidation::Validate(test);
  EXPECT_TRUE(report.ok()) << row.place << ": " << report;
}

// The row with one input or argument missing, misshapen or out of range.
std::vector<Case> Spoilt(const Case& row) {
  std::vector<Case> rows;
  const auto copy = [&]() -> Case& { return rows.emplace_back(row); };
  for (size_t i = 0; i < row.inputs.size(); ++i) {
    copy().inputs.resize(i);
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{1, 2, 1, 2, 1, 2}}) {
      copy().inputs[i] = NDArray::Zeros(shape, row.inputs[i].dtype());
    }
  }
  for (size_t i = 0; i < row.node.integers.size(); ++i) {
    copy().node.integers.resize(i);
    for (const int64_t value : {int64_t{0}, int64_t{-7}, INT64_MAX, INT64_MIN}) {
      copy().node.integers[i] = value;
    }
  }
  for (size_t i = 0; i < row.node.floats.size(); ++i) copy().node.floats[i] = std::nan("");
  copy().outputs.emplace_back();
  return rows;
}

class ConvertersTest : public testing::TestWithParam<std::string> {};

TEST_P(ConvertersTest, GiveTheValuesOfNumPyAndTrueGradientsBeforeAndAfterASave) {
  const std::vector<Case> cases = CasesOf(GetParam());
  ASSERT_FALSE(cases.empty());
  for (const Case& row : cases) {
    EXPECT_NO_THROW(Check(row, false)) << row.place;
    if (std::ranges::any_of(row.inputs, HoldsIntegers) && !row.flags.contains("known")) {
      EXPECT_NO_THROW(Check(row, true)) << row.place << ", with its integers fed";
    }
  }
}

TEST_P(ConvertersTest, BuildOrRefuseNodesThatMakeNoSense) {
  size_t refused = 0;
  const std::vector<Case> cases = CasesOf(GetParam());
  for (const Case& row : cases) {
    SCOPED_TRACE(row.place);
    for (const Case& spoilt : Spoilt(row)) {
      try {
        Feeds feeds;
        FileOf(spoilt, false, feeds).Load();
      } catch (const Error& error) {
        EXPECT_NE(error.code(), ErrorCode::kInternal) << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, cases.size());
}

INSTANTIATE_TEST_SUITE_P(Of, ConvertersTest, testing::ValuesIn(kFamilies),
                         [](const auto& family) { return family.param; });

// The ops on tensor arrays need more than one node, and have tests of their own.
TEST(ConverterTableTest, EveryNameHasOneConverterAndACase) {
  std::set<std::string, std::less<>> tested;
  for (const std::string& family : kFamilies) {
    for (const Case& row : CasesOf(family)) tested.insert(row.node.op);
  }
  for (const Converter& converter : ListConverters()) {
    for (const std::string_view name : converter.Names()) tested.emplace(name);
  }
  std::set<std::string_view> seen;
  for (const Converter& converter : AllConverters()) {
    for (const std::string_view name : converter.Names()) {
      EXPECT_TRUE(tested.contains(name)) << name << " has no case";
      EXPECT_TRUE(seen.insert(name).second) << name << " has two converters";
    }
  }
}

}  // namespace
}  // namespace cotangent::samediff
