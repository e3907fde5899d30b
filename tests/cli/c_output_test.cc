// `convert` to a .c file, and `check --c`.

#include "cotangent/tests/cli/command_fixture.h"
#include "cotangent/tests/codegen/toolchain.h"
#include "cotangent/tests/onnx/onnx_tools.h"

namespace cotangent {
namespace {

using testing::HasSubstr;

class COutputTest : public CommandFixture {
 protected:
  COutputTest() {
    Write("net.onnx", OnnxBytes(R"(
        g (float[n, 2] x, float[n, 1] target) => (float[n, 1] y, float loss) <float[2, 1] w = {0.5, -2}> {
          product = MatMul(x, w)
          y = Tanh(product)
          error = Sub(y, target)
          loss = ReduceSumSquare<keepdims = 0>(error)
        })"));
  }
};

TEST_F(COutputTest, TheArgumentsAreTheInputsTheOutputsAndThenTheGradients) {
  EXPECT_THAT(Printed("convert net.onnx net.c -o y --loss loss --wrt w --wrt x --size n=3"),
              HasSubstr("net works in 64 bytes"));
  EXPECT_THAT(Read(Path("net.h")),
              HasSubstr("int net(const float* in_x, const float* in_target, float* out_y, "
                        "float* out_w_grad, float* out_x_grad, void* work);"));
  Printed("convert net.onnx net.c -o y --size n=3 --weight-input 'w*'");
  EXPECT_THAT(Read(Path("net.h")), HasSubstr("const float* in_w, float* out_y"));
}

TEST_F(COutputTest, AStoredTrainingBecomesAStep) {
  SaveNpz({{"x", NDArray::Ones({4, 2})}, {"target", NDArray::Ones({4, 1})}}, Path("data.npz"));
  ExpectRefused("convert net.onnx step.c --training-step --size n=4", "records no training");
  ASSERT_EQ(Command("train net.onnx -i data.npz --loss loss --out net.ctg").status, 0);
  Printed("convert net.ctg step.c --training-step --size n=4");
  EXPECT_THAT(Read(Path("step.h")), HasSubstr("float* out_loss, step_state* state, void* work);"));
  EXPECT_THAT(Read(Path("step.h")), HasSubstr("float of_w[2];"));
}

TEST_F(COutputTest, CheckFindsCThatIsWrong) {
  const std::string check = "check net.onnx --c --loss loss --cc '" + TestToolchain().compiler;
  EXPECT_THAT(Printed(check + "'"),
              HasSubstr("the C agrees with the reference executor, in 3 outputs"));
  const Outcome wrong = Command(check + " -Dtanhf=sinf'");
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, HasSubstr("\"y\": 3 of 3 elements differ"));
  ExpectRefused("check net.onnx --c --cc no-such-compiler --json", "no-such-compiler");
}

TEST_F(COutputTest, BadFlagsAreRefused) {
  ExpectRefused("convert net.onnx net.c", "--size n=1");
  ExpectRefused("convert net.onnx net.c --size n=two", "a whole number");
  ExpectRefused("convert net.onnx net.ctg --size n=1", "are for writing a .c file");
  copy(Path("net.onnx"), Path("model.h"));
  ExpectRefused("convert model.h model.c --size n=1", "the header beside OUT");
  EXPECT_FALSE(exists(Path("net.c")));
}

}  // namespace
}  // namespace cotangent
