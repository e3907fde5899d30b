// Properties of random views and graphs. RC_PARAMS fixes the seed; another one tries other cases.

#include <rapidcheck.h>

#include <numeric>

#include "cotangent/tests/cpu/random_graph.h"
#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

int64_t Draw(int64_t low, int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

// A view as a plain list: for each of its elements in C order, which of the original's it is.
struct PlainView {
  // `source` maps an index of the result to one of this view.
  PlainView Mapped(const Shape& to, const std::function<Shape(Shape)>& source) const {
    PlainView result = {to, std::vector<int64_t>(ElementCount(to))};
    for (int64_t i = 0; i < std::ssize(result.elements); ++i) {
      Shape index(to.size());
      for (int64_t axis = std::ssize(to) - 1, rest = i; axis >= 0; rest /= to[axis--])
        index[axis] = rest % to[axis];
      int64_t position = 0;
      index = source(index);
      for (size_t axis = 0; axis < shape.size(); ++axis)
        position = position * shape[axis] + index[axis];
      result.elements[i] = elements[position];
    }
    return result;
  }

  Shape shape;
  std::vector<int64_t> elements;
};

// Applies one random operation to both.
void TakeAView(NDArray& array, PlainView& plain) {
  Shape to = plain.shape;
  const int64_t choice = to.empty() ? 0 : Draw(0, 3);
  const int64_t axis = Draw(0, std::ssize(to) - (choice > 0));
  if (choice == 0) {
    array = array.ExpandDims(axis);
    plain.shape.insert(plain.shape.begin() + axis, 1);
  } else if (choice == 1) {
    Shape axes(to.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes[axis], axes[0]);
    std::swap(to[axis], to[0]);
    array = array.Permute(axes);
    plain = plain.Mapped(to, [&](Shape i) { return std::swap(i[axis], i[0]), i; });
  } else if (choice == 2 && to[axis] > 0) {
    const int64_t at = Draw(0, to[axis] - 1);
    array = array.At(Draw(0, 1) ? at : at - to[axis], axis);
    to.erase(to.begin() + axis);
    plain = plain.Mapped(to, [&](Shape i) { return i.insert(i.begin() + axis, at), i; });
  } else if (to[axis] > 0) {
    const int64_t start = Draw(0, to[axis] - 1);
    const int64_t stop = Draw(0, to[axis] + 1);
    const int64_t step = Draw(1, 3) * (stop < start ? -1 : 1);
    array = array.Slice(axis, {start, stop, step});
    int64_t count = 0;
    for (int64_t i = start; step > 0 ? i < std::min(stop, to[axis]) : i > stop; i += step) ++count;
    to[axis] = count;
    plain = plain.Mapped(to, [&](Shape i) { return i[axis] = start + step * i[axis], i; });
  }
}

TEST(PropertiesTest, ViewsReadAndWriteWhatAPlainModelSays) {
  EXPECT_TRUE(rc::check([] {
    Shape shape(Draw(0, 4));
    for (int64_t& size : shape) size = Draw(1, 6);
    const NDArray original =
        NDArray::Arange(ElementCount(shape)).Reshape(shape).Dup(Draw(0, 1) ? Order::kC : Order::kF);
    NDArray view = original;
    PlainView plain = {shape, original.ToVector<int64_t>()};
    for (int64_t steps = Draw(1, 5); steps > 0; --steps) TakeAView(view, plain);

    RC_ASSERT(view.shape() == plain.shape);
    for (const NDArray& same : {view, view.Dup(Order::kF), view.Reshape({view.size()}), view + 0}) {
      RC_ASSERT(same.ToVector<int64_t>() == plain.elements);
    }
    std::vector<int64_t> expected = original.ToVector<int64_t>();
    for (const int64_t element : plain.elements) expected[element] = -element;
    view *= -1;
    RC_ASSERT(original.ToVector<int64_t>() == expected);
  }));
}

Graph DrawGraph(DataType dtype) {
  return RandomGraph(*rc::gen::arbitrary<uint32_t>(), dtype,
                     {.sizes = {1, 2, 3, 7}, .values = 12, .self_contained = true})
      .graph()
      .Clone();
}

std::vector<NDArray> OutputsOf(const Graph& graph) {
  return Session(graph).Eval({}, graph.Outputs());
}

using FormatsTest = FileFixture;

TEST_F(FormatsTest, RandomGraphsComeBackFromEveryModelFormat) {
  EXPECT_TRUE(rc::check([&] {
    const Graph graph = DrawGraph(DataType::kFloat32);
    const std::vector<NDArray> expected = OutputsOf(graph);
    const Graph native = Reloaded(graph);
    RC_ASSERT(Serialize(native) == Serialize(graph));
    SaveOnnx(graph, Path("m.onnx"));
    const std::vector<NDArray> exact = OutputsOf(native);
    const NamedArrays close = Session(Load(Path("m.onnx"))).Run({});
    for (size_t i = 0; i < expected.size(); ++i) {
      RC_ASSERT(Identical(exact[i], expected[i]));
      RC_ASSERT(AllClose(close.at(graph.Outputs()[i].name()), expected[i], {1e-4, 1e-4}));
    }
  }));
}

TEST_F(FormatsTest, RandomArraysComeBackFromEveryArrayFormat) {
  EXPECT_TRUE(rc::check([&] {
    const DataType dtype =
        *rc::gen::element(DataType::kFloat16, DataType::kFloat32, DataType::kFloat64,
                          DataType::kInt16, DataType::kInt64);
    const NDArray array = NDArray::RandomNormal({Draw(1, 5), Draw(1, 5)}, Draw(0, 1000), {0, 1000},
                                                DataType::kFloat64)
                              .Cast(dtype)
                              .Transpose();
    const auto file =
        Path(std::string("a.") + *rc::gen::element<const char*>("npy", "npz", "safetensors", "pb",
                                                                "bin", "txt", "csv", "tsv"));
    SaveArray(array, file);
    RC_ASSERT(Identical(LoadArray(file, dtype), array));
  }));
}

TEST(PropertiesTest, GradientsOfRandomGraphsMatchFiniteDifferences) {
  EXPECT_TRUE(rc::check([] {
    const Graph graph = DrawGraph(DataType::kFloat64);
    // A constant function, such as x - Mean(x) of equal elements, gives rounding errors no scale.
    const SDVariable never_constant = Sin(graph.Get("w0"));
    std::ostringstream faults;
    const ValidationReport report = OpValidation::Validate(TestCase(graph)
                                                               .CheckGradientsOf(graph.Outputs()[2])
                                                               .CheckGradientsOf(never_constant)
                                                               .MaxElementsPerVariable(3));
    if (!report.ok()) faults << report;
    RC_ASSERT(faults.str() == "");
  }));
}

}  // namespace
}  // namespace cotangent
