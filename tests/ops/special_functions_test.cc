// Tails, poles and higher derivatives of the special functions. Expected values that are not exact
// come from mpmath at 200 digits.

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using In = const std::vector<SDVariable>&;
using Function = std::function<SDVariable(In)>;
using enum DataType;

SDVariable LogGammaOf(In x) { return LogGamma(x[0]); }
SDVariable LogBetaOf(In x) { return LogBeta(x[0], x[1]); }
SDVariable LowerGammaOf(In x) { return LowerIncompleteGamma(x[0], x[1]); }
SDVariable UpperGammaOf(In x) { return UpperIncompleteGamma(x[0], x[1]); }
SDVariable BetaOf(In x) { return IncompleteBeta(x[0], x[1], x[2]); }
SDVariable LogCdfOf(In x) { return LogNormalCdf(x[0]); }
SDVariable SincOf(In x) { return Sinc(x[0]); }
SDVariable PlainSincOf(In x) { return Sinc(x[0], {.normalized = false}); }

class SpecialFunctionsTest : public EverywhereTest {
 protected:
  struct Derivative {
    std::vector<int> by;  // Positions of arguments.
    const char* expected;
  };

  // Holds each element to a relative error of `epsilons`, in both wide types. The derivatives
  // alternate between reverse and forward mode.
  void Expect(const Function& function, double epsilons, const std::vector<const char*>& arguments,
              const std::vector<Derivative>& derivatives) {
    for (const DataType dtype : {kFloat32, kFloat64}) {
      std::vector<SDVariable> x;
      x.reserve(arguments.size());
      for (const char* text : arguments) x.push_back(Fed(text, dtype));
      std::vector<SDVariable> outputs;
      bool forward = dtype == kFloat32;
      for (const Derivative& derivative : derivatives) {
        SDVariable y = function(x);
        for (const int i : derivative.by) {
          y = forward ? Jvp({y}, {x[i]}, {OnesLike(x[i])})[0] : Gradient(y, x[i]);
          forward = !forward;
        }
        outputs.push_back(y);
      }
      const std::vector<NDArray> results = Session(graph, options()).Eval(feeds(), outputs);
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_TRUE(IsClose(results[i], derivatives[i].expected, Within(epsilons, dtype)))
            << dtype << ", by the arguments " << testing::PrintToString(derivatives[i].by);
      }
    }
  }

  void ExpectExponential(const char* matrix, double epsilons, const char* expected) {
    Expect([](In x) { return MatrixExponential(x[0]); }, epsilons, {matrix}, {{{}, expected}});
  }

  // In float64 this includes the rounding of the expected values to 15 digits.
  static Tolerance Within(double epsilons, DataType dtype) {
    return {dtype == kFloat32 ? epsilons * 0x1p-23 : epsilons * 0x1p-52 + 5e-15, 0};
  }
};

COTANGENT_ON_EACH_DEVICE(SpecialFunctionsTest);

TEST_P(SpecialFunctionsTest, LogGammaNearItsZerosAndOnBothSides) {
  Expect(LogGammaOf, 16,
         {"[9.5367431640625e-07, 1.0009765625, 1.9990234375, 5.5, 30, 1048576, -0.25, -20.25]"},
         {{{},
           "[13.8629430607239, -0.000562903179991205, -0.000412567735971489, 3.95781396761872, "
           "71.257038967168, 13487767.9475233, 1.58957531255119, -41.6009619153405]"},
          {{0},
           "[-1048576.5772141, -0.575610429340622, 0.422154323900629, 1.61109314858175, "
           "3.38443813268553, 13.8629431343617, 2.91413912021353, 6.17423563361448]"},
          {{0, 0},
           "[1099511627777.65, 1.64258939215262, 0.645328944903516, 0.199342386989628, "
           "0.0338950603577399, 9.53674771153746e-07, 18.5418796476716, 19.6910253510087]"},
          {{0, 0, 0},
           "[-2.30584300921369e+18, -2.39778391639606, -0.404596591944602, -0.039608947521302, "
           "-0.0011487652037286, -9.0949556913508e-13, 122.697366783662, 124.022785524744]"}});
}

TEST_P(SpecialFunctionsTest, GammaFunctionsHaveThePolesOfSciPy) {
  Expect(LogGammaOf, 0, {"[0, -1, -2, inf, nan]"},
         {{{}, "[inf, inf, inf, inf, nan]"},
          {{0}, "[-inf, nan, nan, inf, nan]"},
          {{0, 0}, "[inf, inf, inf, 0, nan]"},
          {{0, 0, 0}, "[-inf, -inf, -inf, 0, nan]"}});
  Expect(LogGammaOf, 0, {"[1, 2]"}, {{{}, "[0, 0]"}});
  Expect(LogBetaOf, 8, {"[0, -1, -3, inf, nan]", "[2, 2, 2, 2, 2]"},
         {{{}, "[inf, inf, -1.79175946922805, -inf, nan]"}});
}

TEST_P(SpecialFunctionsTest, PolygammaOfAHighOrder) {
  Expect([](In x) { return Polygamma(20, x[0]); }, 32, {"[0.75, 12, -1.25]"},
         {{{}, "[-1.02291157685323e+21, -6.54721193671601e-05, 1.07000161878963e+31]"}});
}

TEST_P(SpecialFunctionsTest, LogBetaOfUnequalArguments) {
  Expect(LogBetaOf, 16, {"[0.0009765625, 16777216, 300, -1.25, 65536]", "[3, 0.5, 700, 4, -0.5]"},
         {{{},
           "[6.9300075575469, -7.74540121634406, -612.618603795092, 2.68297656355009, "
           "6.81068384588921]"},
          {{0},
           "[-1025.49878036877, -2.98023228317845e-08, -1.20514031358417, 2.8952380952381, "
           "7.62948184362956e-06]"},
          {{1},
           "[-0.000385604330923689, -18.5990423594601, -0.356889316387686, 0.437216643456368, "
           "-11.0538496560848]"},
          {{0, 0},
           "[1048577.24780577, 1.77635689233981e-15, 0.00233839489504804, 18.7443083900227, "
           "-1.16417986402852e-10]"},
          {{0, 1},
           "[-0.394783621777826, -5.96046447753906e-08, -0.00100050016666663, -0.437571257648931, "
           "-1.52590218964003e-05]"},
          {{1, 1},
           "[0.000150445070400483, 4.93480214094003, 0.000429092155976511, -0.153748301911815, "
           "8.93478694152278]"}});
}

// The points reach the series, the continued fraction on each side, and the quadrature.
TEST_P(SpecialFunctionsTest, LowerIncompleteGammaInEachRegion) {
  Expect(LowerGammaOf, 128,
         {"[9.5367431640625e-07, 0.5, 3, 3, 20, 1024, 1024]",
          "[0.25, 3, 0.0009765625, 5, 22, 1000, 896]"},
         {{{},
           "[0.999999004094416, 0.98569412156457, 1.55106786661735e-10, 0.875347980516919, "
           "0.693972979437825, 0.227983725699621, 1.5266296476813e-05]"},
          {{0},
           "[-1.0442827534555, -0.0472403264479737, -1.26996016180639e-09, -0.113692838687786, "
           "-0.0777339974584711, -0.00948084828185938, -2.13997516362666e-06]"},
          {{1},
           "[2.97088692531685e-06, 0.0162173911098805, 4.76371724215496e-07, 0.0842243374885683, "
           "0.0735288396603517, 0.00959260734181431, 2.28905733077631e-06]"},
          {{0, 0},
           "[-0.124791016947194, -0.0859898689736857, 1.03539718411494e-08, -0.0586613648719522, "
           "-0.00742358995154235, 0.000224871844970643, 2.85777284497742e-07]"},
          {{0, 1},
           "[3.11519832491506, 0.0496596352036127, -3.74154554017441e-06, 0.0578329426352491, "
           "0.00886158260352296, -0.000222818674696115, -3.04543127483225e-07]"},
          {{1, 1},
           "[-1.485442329355e-05, -0.0189202896281939, 0.00097513291946912, -0.050534602493141, "
           "-0.0100266599536843, 0.000220629968861729, 3.2445343862566e-07]"},
          {{0, 0, 0},
           "[3.91172800251732, -0.062516056470523, -8.4041481557127e-08, 0.00856325873702522, "
           "0.0031939712488174, 3.92574406096679e-06, -3.6073400044135e-08]"}});
}

TEST_P(SpecialFunctionsTest, UpperIncompleteGammaWhereItIsTiny) {
  Expect(
      UpperGammaOf, 64,
      {"[9.3132257461547852e-10, 9.3132257461547852e-10, 2, 1024]", "[0.5, 4, 60, 1070]"},
      {{{},
        "[5.21329785743162e-10, 3.51979622374139e-12, 5.34147156524488e-25, 0.0768043018990936]"},
       {{0}, "[0.559773595322623, 0.00377935242492787, 1.97005355284576e-24, 0.00447203464329506]"},
       {{1},
        "[-1.12975139105161e-09, -4.26444199919404e-12, -5.25390645761791e-25, "
        "-0.00437449078908894]"}});
}

TEST_P(SpecialFunctionsTest, IncompleteBetaInEachRegion) {
  Expect(BetaOf, 128,
         {"[0.5, 2, 3, 4, 512, 1048576, 30]", "[2.5, 9.5367431640625e-07, 2, 6, 1024, 0.5, 40]",
          "[0.125, 0.875, 0.25, 0.75, 0.3125, 0.99999618530273438, 0.0625]"},
         {{{},
           "[0.563411938979618, 1.14864465238578e-06, 0.05078125, 0.990005493164062, "
           "0.0404928096934496, 0.0046777004893308, 2.09500296561014e-18]"},
          {{0},
           "[-0.721106884766885, -4.99681040331985e-07, -0.0586790105256194, -0.00758057468786619, "
           "-0.00320856046155606, -1.9709462700207e-08, -4.08931596300075e-18]"},
          {{1},
           "[0.100614706800744, 1.20444088835995, 0.0445575922100889, 0.0102733277364125, "
           "0.00152958528265889, 0.016565849951371, 1.05336001136308e-18]"},
          {{2},
           "[1.9650605302897, 6.67571334261971e-06, 0.5625, 0.2076416015625, 7.40089730060163, "
           "5417.70489581068, 9.21686828531413e-16]"},
          {{0, 0},
           "[0.680311007776548, 3.77946868813263e-07, 0.0651007443633872, -0.00398099650869642, "
           "0.000209188931236102, 8.45839832993772e-14, 7.94395940806889e-18]"},
          {{0, 1},
           "[0.0613963883693679, -0.523952854902741, -0.0412542316130663, 0.00681513517235928, "
           "-9.82215454313749e-05, -6.60228352231533e-08, -2.02611918096963e-18]"},
          {{1, 1},
           "[-0.0349558670081694, -0.685056677071147, 0.0177651781171543, -0.0101344557788071, "
           "4.60729088850134e-05, 0.0357135206033246, 5.06744315131305e-19]"},
          {{0, 2},
           "[1.58551462923461, -8.91413193458753e-07, -0.451665578129938, 0.147000463227481, "
           "-0.472822583086553, -0.0180835798486804, -1.76566760139642e-15]"},
          {{1, 2},
           "[0.16918444452749, 6.99998558790214, 0.447553834245873, -0.174555872590934, "
           "0.228942785451494, 18148.2516282238, 4.61276130819633e-16]"},
          {{2, 2},
           "[-11.2289173159411, 6.10350424865865e-05, 3.75, -3.322265625, 1089.41208264856, "
           "6391000998.10997, 3.89320516371669e-13]"}});
}

TEST_P(SpecialFunctionsTest, IncompleteGammaAtAndBeyondTheEdges) {
  const std::vector arguments = {"[2, 2, 0, inf, 0, inf, -1, 2, nan]",
                                 "[0, inf, 3, 3, 0, inf, 3, -1, 3]"};
  Expect(LowerGammaOf, 0, arguments, {{{}, "[0, 1, 1, 0, nan, nan, nan, nan, nan]"}});
  Expect(UpperGammaOf, 0, arguments, {{{}, "[1, 0, 0, 1, nan, nan, nan, nan, nan]"}});
  Expect(LowerGammaOf, 0, {"[0.5, 1, 2, 3, 2, -1]", "[0, 0, 0, 0, inf, 1]"},
         {{{0}, "[0, 0, 0, 0, 0, nan]"},
          {{1}, "[inf, 1, 0, 0, 0, nan]"},
          {{1, 1}, "[-inf, -1, 1, 0, 0, nan]"}});
}

TEST_P(SpecialFunctionsTest, IncompleteBetaAtAndBeyondTheEdges) {
  Expect(BetaOf, 0,
         {"[0, 2, inf, 2, 0, -1, 2, 2]", "[2, 0, 2, inf, 0, 2, 2, 2]",
          "[0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 1.5, nan]"},
         {{{}, "[1, 0, 0, 1, nan, nan, nan, nan]"}});
  // I_x(1, 3) = 1 - (1 - x)^3, and I_x(2, 2) = 3 x^2 - 2 x^3.
  Expect(BetaOf, 0, {"[1, 1, 2, 2]", "[3, 3, 2, 2]", "[0, 1, 0, 1]"},
         {{{}, "[0, 1, 0, 1]"},
          {{0}, "[0, 0, 0, 0]"},
          {{2}, "[3, 0, 0, 0]"},
          {{2, 2}, "[-6, 0, 6, -6]"}});
}

// Enough elements to be cut into blocks, the last of which is padded.
TEST_P(SpecialFunctionsTest, LargeArraysBroadcastAndKeepTheirOrder) {
  const SDVariable a = Fed("[[1], [2]]", kFloat64);
  const SDVariable x = Fed(NDArray::Linspace(0.01, 0.5, 8200, kFloat64));
  const SDVariable expected = 1 - Square(1 - x) * Select(Equal(a, 1), 1, 1 + 2 * x);
  const NDArray error = Eval(Max(Abs(IncompleteBeta(a, 2, x) - expected)));
  EXPECT_LT(error.Item<double>(), 4e-15);
}

TEST_P(SpecialFunctionsTest, NormalCdfInTheLowerTail) {
  Expect(
      [](In x) { return NormalCdf(x[0]); }, 128, {"[-10, -1, 0.5, 6]"},
      {{{}, "[7.61985302416053e-24, 0.158655253931457, 0.691462461274013, 0.999999999013412]"},
       {{0}, "[7.69459862670642e-23, 0.241970724519143, 0.352065326764299, 6.07588284982329e-09]"},
       {{0, 0},
        "[7.69459862670642e-22, 0.241970724519143, -0.17603266338215, -3.64552970989397e-08]"}});
}

TEST_P(SpecialFunctionsTest, LogNormalCdfInBothTails) {
  Expect(LogCdfOf, 128, {"[-1048576, -40, -3.5, -1, 0, 3, 9]"},
         {{{},
           "[-549755813902.782, -804.608442013754, -8.36606530834409, -1.84102164500926, "
           "-0.693147180559945, -0.00135080996474819, -1.12858840595384e-19]"},
          {{0},
           "[1048576.00000095, 40.0249688472073, 3.7513912648577, 1.52513527616098, "
           "0.797884560802865, 0.00443783904212566, 1.02797735716689e-18]"},
          {{0, 0},
           "[-0.999999999999091, -0.999377331621409, -0.943066995048703, -0.800902334429651, "
           "-0.636619772367581, -0.0133332115417408, -9.25179621450202e-18]"}});
  Expect(
      LogCdfOf, 128, {"[-1000, -6, 0.5, 6]"},
      {{{0, 0, 0},
        "[1.9999760003e-09, 0.00695353749916431, 0.270990124468708, 2.12655900618113e-07]"},
       {{0, 0, 0, 0},
        "[5.99988000209996e-12, 0.0028992056785575, 0.0881678019291976, -1.20302481460716e-06]"}});
  Expect(LogCdfOf, 0, {"[-inf, inf, nan]"},
         {{{}, "[-inf, 0, nan]"}, {{0}, "[inf, 0, nan]"}, {{0, 0}, "[-1, 0, nan]"}});
}

TEST_P(SpecialFunctionsTest, SincInBothConventions) {
  Expect(SincOf, 16, {"[9.5367431640625e-07, -0.125, 0.75, 2.25, 1000.25]"},
         {{{},
           "[0.999999999998504, 0.974495358404433, 0.300105438719035, 0.100035146239678, "
           "0.000225022823333443]"},
          {{0},
           "[-3.13746274346685e-06, 0.404926607145167, -1.34294962654078, 0.269809615531942, "
           "0.000706705082092691]"},
          {{0, 0},
           "[-3.28986813368759, -3.13905796382687, 0.619277045336495, -1.22713808895247, "
           "-0.00222229930441726]"},
          {{0, 0, 0, 0, 0},
           "[-0.000130978883140317, 16.8266320388154, -43.9499242980771, 3.16889012828875, "
           "0.0687517051754027]"}});
  Expect(
      PlainSincOf, 16, {"[9.5367431640625e-07, -1.25, 4, 20]"},
      {{{}, "[0.999999999999848, 0.759187695484469, -0.189200623826982, 0.0456472625363814]"},
       {{0}, "[-3.17891438802054e-07, 0.35509226647136, -0.116110749259157, 0.0181217399638505]"},
       {{0, 0}, "[-0.333333333333242, -0.191040069130293, 0.247255998456561, -0.0474594365327664]"},
       {{0, 0, 0, 0, 0},
        "[-1.3623918805802e-07, 0.144642959266624, 0.0455510075346776, 0.00832802807603652]"}});
  Expect(SincOf, 0, {"[0, 1, -7, 1e30, inf, nan]"}, {{{}, "[1, 0, 0, 0, 0, nan]"}});
}

TEST_P(SpecialFunctionsTest, SincHasEveryDerivativeAtZero) {
  const SDVariable x = Fed("[0]", kFloat64);
  std::vector<SDVariable> derivatives = {PlainSincOf({x})};
  for (int n = 1; n <= 12; ++n) derivatives.push_back(Gradient(derivatives.back(), x));
  const std::vector<double> values = Eval(Concat(derivatives, 0)).ToVector<double>();
  for (int n = 0; n <= 12; ++n) {
    EXPECT_DOUBLE_EQ(values[n], n % 2 == 1 ? 0 : (n % 4 == 0 ? 1.0 : -1.0) / (n + 1)) << n;
  }
}

TEST_P(SpecialFunctionsTest, MatrixExponentialOfNilpotentAndDefectiveMatrices) {
  ExpectExponential("[[0, 0], [0, 0]]", 0, "[[1, 0], [0, 1]]");
  ExpectExponential("[[0, 1e6, 0], [0, 0, 1e6], [0, 0, 0]]", 2,
                    "[[1, 1e6, 5e11], [0, 1, 1e6], [0, 0, 1]]");
  ExpectExponential("[[512, -512], [512, -512]]", 0, "[[513, -512], [512, -511]]");
  ExpectExponential("[[2, 1], [0, 2]]", 8,
                    "[[7.38905609893065, 7.38905609893065], [0, 7.38905609893065]]");
}

TEST_P(SpecialFunctionsTest, MatrixExponentialOfLargeNorms) {
  ExpectExponential("[[-16777216, 1], [0, -1]]", 8,
                    "[[0, 2.19273247181634e-08], [0, 0.367879441171442]]");
  ExpectExponential("[[-40, 1], [2, -41]]", 64,
                    "[[7.89046685748698e-18, 3.65775731552881e-18], [7.31551463105762e-18, "
                    "4.23270954195817e-18]]");
  ExpectExponential(
      "[[0, 50], [-50, 0]]", 128,
      "[[0.964966028492113, -0.262374853703929], [0.262374853703929, 0.964966028492113]]");
}

TEST_P(SpecialFunctionsTest, MatrixExponentialTreatsEachMatrixAlone) {
  ExpectExponential(
      "[[[nan, 0], [0, 1]], [[-1e30, 0], [0, 0]], [[1, inf], [0, 1]], [[1, 0], [0, 0]]]", 2,
      "[[[nan, nan], [nan, nan]], [[0, 0], [0, 1]], [[nan, nan], [nan, nan]], [[2.71828182845905, "
      "0], [0, 1]]]");
  for (const Shape& shape : {Shape{0, 2, 2}, Shape{2, 0, 0}}) {
    EXPECT_EQ(Eval(MatrixExponential(Fed(NDArray::Zeros(shape)))).shape(), shape);
  }
}

TEST_P(SpecialFunctionsTest, MatrixExponentialToSecondOrder) {
  const SDVariable a = Fed("[[[1, 3], [-2, 0.5]]]", kFloat64);
  const SDVariable e = EnsureShape(Fed("[[[0.5, -1], [2, 0.25]]]", kFloat64), a.shape());
  const SDVariable tangent = Jvp({MatrixExponential(a)}, {a}, {e})[0];
  const SDVariable gradient = Vjp({MatrixExponential(a)}, {e}, {a})[0];
  const Tolerance tolerance = Within(64, kFloat64);
  EXPECT_TRUE(IsClose(
      Eval(tangent).At(0),
      "[[2.15706765864755, 4.50134993986131], [-2.25031235231042, 1.17228404129657]]", tolerance));
  EXPECT_TRUE(IsClose(
      Eval(Jvp({tangent}, {a}, {e})[0]).At(0),
      "[[7.21620601254449, 2.40628531118288], [2.89740147748621, 5.40841105913647]]", tolerance));
  EXPECT_TRUE(IsClose(
      Eval(gradient).At(0),
      "[[-2.75196164209384, 1.55665759465694], [-2.05351603913649, -2.3627972434296]]", tolerance));
  EXPECT_TRUE(
      IsClose(Eval(Vjp({gradient}, {e}, {a})[0]).At(0),
              "[[-3.78282453006405, -3.43828042935675], [3.88187078460687, -3.84754527477019]]",
              tolerance));
}

TEST_P(SpecialFunctionsTest, ShortFloatsAreRoundedOnce) {
  const Function exponential = [](In x) { return MatrixExponential(Reshape(x[0], {1, 1})); };
  for (const Function& function : {Function(LogBetaOf), Function(LowerGammaOf),
                                   Function(UpperGammaOf), Function(BetaOf), exponential}) {
    const auto at = [&](DataType dtype) {
      return function({Fed("[2.5]", dtype), Fed("[3]", dtype), Fed("[0.25]", dtype)});
    };
    const std::vector<SDVariable> outputs = {at(kFloat32), at(kFloat16), at(kBFloat16)};
    const std::vector<NDArray> y = Session(graph, options()).Eval(feeds(), outputs);
    EXPECT_TRUE(Identical(y[1], y[0].Cast(kFloat16)));
    EXPECT_TRUE(Identical(y[2], y[0].Cast(kBFloat16)));
  }
}

TEST_P(SpecialFunctionsTest, RefusesWhatItCannotDo) {
  const SDVariable x = Fed("[0.5]");
  EXPECT_REFUSED(LogGamma(Ints("[1]")), kTypeMismatch, "needs floats");
  EXPECT_REFUSED(Polygamma(-1, x), kInvalidArgument, "0 or more");
  EXPECT_REFUSED(Gradient(Polygamma(100, x), x), kUnsupported, "beyond order 100");
  EXPECT_REFUSED(IncompleteBeta(x, Fed("[1]", kFloat64), 0.5), kTypeMismatch, "types differ");
  EXPECT_REFUSED(MatrixExponential(Fed("[[[1, 2]]]")), kShapeMismatch, "square");
}

}  // namespace
}  // namespace cotangent
