// What the two files look like, and what is refused.

#include <gmock/gmock.h>

#include "cotangent/tests/codegen/toolchain.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/validation/awkward_names.h"

namespace cotangent {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using Values = std::vector<SDVariable>;

class CFilesTest : public FileFixture {
 protected:
  Graph graph;
  SDVariable input = graph.Placeholder("x", DataType::kFloat32, {"batch", 3});
};

TEST_F(CFilesTest, TheHeaderHasTheInputsInOrderAndThenTheOutputs) {
  graph.Placeholder("labels", DataType::kInt64, {"other"});
  const SDVariable w = graph.Variable("w", NDArray::Ones({3}));
  const Values outputs = {Sum(input * w).Rename("total"), (input > 0).Rename("is/positive")};
  const CFunction function =
      SaveC(graph, Path("my-net.c"), {.outputs = outputs, .sizes = {{"batch", 2}}});
  EXPECT_THAT(
      Read(Path("my-net.h")),
      AllOf(HasSubstr("int my_net(const float* in_x, const int64_t* in_labels, float* out_total, "
                      "bool* out_is_positive, void* work);"),
            HasSubstr("#define MY_NET_WORK_BYTES " + std::to_string(function.work_bytes) + "\n"),
            HasSubstr("#define MY_NET_IN_X_COUNT 6\n")));
  EXPECT_THAT(Read(Path("my-net.c")), testing::StartsWith("#include \"my-net.h\"\n"));
  EXPECT_THAT(CheckC(graph, {{"x", NDArray::Ones({2, 3})}},
                     {.outputs = outputs, .inputs = Values{w, input}}, TestToolchain()),
              IsEmpty());
}

TEST_F(CFilesTest, ItNeedsOnlyLibmAndHasNoMutableGlobals) {
  const nn::Sequential net{nn::Dense(300), Tanh, nn::Dense(2)};
  SaveC(graph, Path("net.c"),
        {.outputs = {Gradient(Softmax(net(input)), input)}, .sizes = {{"batch", 4}}});
  const std::string tools = COTANGENT_C_COMPILER;
  const std::string commands = "cd " + folder().string() + " && " + tools +
                               " -O1 -fno-pic -c net.c && " + tools.substr(0, tools.rfind('-')) +
                               "-nm net.o | grep -v ' [rtT] ' > symbols";
  ASSERT_EQ(std::system(commands.c_str()), 0);  // NOLINT
  EXPECT_THAT(Read(Path("symbols")), testing::MatchesRegex("( +U (expf|tanhf)\n)+"));
}

TEST_F(CFilesTest, TheSourceDoesNotGrowWithTheArrays) {
  const SDVariable y = Softmax(MatMul(input, Transpose(Sin(input))) + Eye(graph, input.dim(0)));
  const Values outputs = {y, Gradient(CumSum(y, 0), input)};
  const auto size_at = [&](int64_t batch) {
    return ToC(graph, "f", {.outputs = outputs, .sizes = {{"batch", batch}}}).source.size();
  };
  EXPECT_LT(size_at(64'000), 1.1 * size_at(6'400));
  EXPECT_LT(size_at(6'400), 20'000);
}

TEST_F(CFilesTest, ALongSumDoesNotKeepAllItsTerms) {
  const auto work_bytes = [](int64_t count) {
    Graph own;
    const SDVariable x = own.Placeholder("x", DataType::kFloat64, {count});
    std::vector<SDVariable> squares;
    squares.reserve(count);
    for (int64_t i = 0; i < count; ++i) squares.push_back(Square(At(x, i)));
    return ToC(own, "f", {.outputs = {Gradient(Sum(Sin(Stack(squares))), x)}}).work_bytes;
  };
  EXPECT_LT(work_bytes(1200), 2.5 * work_bytes(600));
}

TEST_F(CFilesTest, LongCodeIsUnrolledLess) {
  Graph own;
  const SDVariable x = own.Placeholder("x", DataType::kFloat64, {12, 2, 2});
  const SDVariable hessian = SparseHessian(Sum(Sin(MatrixExponential(x))), x).values;
  EXPECT_LT(ToC(own, "f", {.outputs = {hessian}}).source.size(), 500'000);
}

TEST_F(CFilesTest, NamesStayText) {
  Feeds feeds;
  Values outputs;
  for (const std::string& name : AwkwardNames()) {
    const SDVariable index = graph.Placeholder(name, DataType::kInt32, {});
    const SDVariable table =
        graph.Constant(name + "\xE2\x80\xAE", NDArray::Linspace(0, std::ssize(outputs) + 1, 600));
    outputs.push_back(Gather(table, index).Rename("/*" + name + "é"));
    feeds[name] = NDArray::Scalar<int32_t>(1);
  }
  feeds["*/"].Fill(600);
  const CFunction function = ToC(graph, "f", {.outputs = outputs});
  EXPECT_THAT(function.header, HasSubstr("inté"));
  EXPECT_THAT(RunC({{function, feeds}}, TestToolchain())[0].failure.value_or(""),
              HasSubstr("\"/**/é\""));
}

TEST_F(CFilesTest, OneErrorListsAllThatCannotBeWritten) {
  static const CustomOp kOpaque(
      {.name = "codegen_test_opaque", .kernel = [](const KernelCall&) {}});
  const SDVariable words = graph.Placeholder("words", DataType::kString, {2});
  const Values outputs = {kOpaque(kOpaque(input)), Eig(input).values,
                          NonZero(input).Rename("found"), Equal(words, words)};
  const std::string message =
      Refusal([&] { SaveC(graph, Path("f.c"), {.outputs = outputs, .sizes = {{"batch", 3}}}); });
  EXPECT_THAT(message, AllOf(HasSubstr("codegen_test_opaque \"codegen_test_opaque\" and 1 more"),
                             HasSubstr("\n  eig "), HasSubstr("depends on data"),
                             HasSubstr("\"words\": C has no arrays of strings")));
  EXPECT_TRUE(std::filesystem::is_empty(folder()));
}

TEST_F(CFilesTest, BadRequestsNameTheirCause) {
  const Values y = {Sin(input)};
  EXPECT_REFUSED(ToC(graph, "f"), kInvalidArgument, "there is none for [batch]");
  EXPECT_REFUSED(ToC(graph, "f", {.sizes = {{"bach", 1}}}), kNotFound, "Did you mean \"batch\"?");
  EXPECT_REFUSED(ToC(graph, "f", {.outputs = y, .inputs = Values()}), kInvalidArgument,
                 "not among the inputs");
  EXPECT_REFUSED(ToC(graph, "f", {.training_step = true}), kInvalidArgument, "records no training");
  for (const char* name : {"expf.c", "main.c", "3d.c"})
    EXPECT_REFUSED(SaveC(graph, Path(name)), kInvalidArgument,
                   "cannot be the name of a C function");
  EXPECT_REFUSED(SaveC(graph, Path("f.cc")), kInvalidArgument, "ends in .c");
}

}  // namespace
}  // namespace cotangent
