// Model files that are damaged, foreign, or well checksummed but wrong inside.

#include <cstring>
#include <functional>
#include <string>

#include "absl/crc/crc32c.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/serialization/ctg/contents.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/errors.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using Message = ctg::proto::Graph;
using BadModelTest = FileFixture;

// Values: 0 x, 1 w, 2 flag; 3 the sum in the first branch; 4 y; 5 the size, as a vector.
Graph SmallGraph() {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch"});
  const SDVariable w = graph.Variable("w", NDArray::Ones({1}));
  const SDVariable flag = graph.Constant("flag", NDArray::Scalar(true));
  Cond(flag, [&] { return std::vector{x + w}; }, [&] { return std::vector{x}; })[0].Rename("y");
  ShapeOf(x);
  return graph;
}

std::string BytesOf(const ctg::Contents& contents) {
  std::string bytes;
  ctg::WriteContents(contents, [&](std::string_view part) { bytes += part; });
  return bytes;
}

std::string RefusalOf(std::string_view bytes) {
  return Refusal([&] { Deserialize(bytes); });
}

TEST_F(BadModelTest, EveryFlippedBitIsNoticed) {
  const std::string good = Serialize(SmallGraph());
  ASSERT_EQ(RefusalOf(good), "");
  for (size_t bit = 0; bit < 8 * good.size(); ++bit) {
    std::string bad = good;
    bad[bit / 8] ^= 1 << bit % 8;
    ASSERT_THAT(RefusalOf(bad), HasSubstr(bit < 64 ? "(.ctg)" : "it is damaged")) << "bit " << bit;
  }
}

TEST_F(BadModelTest, EveryOtherLengthIsNoticed) {
  const std::string good = Serialize(SmallGraph());
  for (size_t size = 1; size < good.size(); ++size) {
    ASSERT_THAT(Refusal([&] { Load(Write("cut.ctg", good.substr(0, size))); }),
                StartsWith(Path("cut.ctg").string() + ": it is cut off"));
  }
  EXPECT_THAT(RefusalOf(good + '\0'), HasSubstr("too long"));
}

TEST_F(BadModelTest, ANewerVersionIsNamed) {
  std::string bytes = Serialize(SmallGraph());
  bytes[8] = 3;
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(bytes.substr(0, 28)));
  std::memcpy(&bytes[28], &checksum, sizeof(checksum));
  EXPECT_THAT(RefusalOf(bytes), AllOf(HasSubstr("version 3"), HasSubstr("newer release")));
}

TEST_F(BadModelTest, OtherFilesAreDescribed) {
  const std::vector<std::pair<std::string_view, std::string_view>> files = {
      {"", "it is empty"},
      {"\x93NUMPY\1", "NumPy array"},
      {"PK\3\4", "zip archive"},
      {"\x08\x0a\x12\7pytorch", "ONNX model"},
      {"\x20\0\0\0\0\0\0\0\x18\0"sv, "SameDiff graph"},
      {"\x40\0\0\0\0\0\0\0{\"w\""sv, "safetensors"},
      {"version https://git-lfs", "Git LFS pointer"},
      {"<!DOCTYPE html>", "text"},
      {"\xfe\xed", "it is not a Cotangent model"},
  };
  for (const auto& [bytes, description] : files) {
    EXPECT_THAT(Refusal([&] { Load(Write("model.ctg", bytes)); }), HasSubstr(description));
  }
  EXPECT_THAT(Refusal([&] { Load(Path("absent.ctg")); }), HasSubstr("absent.ctg: cannot open"));
  EXPECT_THAT(Refusal([&] { Load(folder()); }), HasSubstr("a folder"));
}

void AddAtom(Message& message, const char* function, const std::vector<uint32_t>& arguments) {
  ctg::proto::Atom& atom = *message.add_atoms();
  atom.set_function(function);
  for (const uint32_t argument : arguments) {
    ctg::proto::Dim::Term& term = *atom.mutable_arguments()->add_items()->add_terms();
    term.set_coefficient(atom.arguments().items_size() + 1);
    term.add_atoms(argument);
  }
}

void Nest(Message& message, int depth) {
  ctg::proto::Node* node = message.add_nodes();
  for (int i = 0; i <= depth; ++i, node = node->add_regions()->add_nodes()) node->set_op("cond");
}

TEST_F(BadModelTest, FaultsUnderGoodChecksumsAreNamed) {
  const std::vector<std::pair<std::string_view, std::function<void(Message&)>>> faults = {
      {"value 4 where only 3", [](Message& m) { m.mutable_nodes(0)->set_operands(0, 4); }},
      {"value 99", [](Message& m) { m.add_losses(99); }},
      {"only inside a loop or a branch", [](Message& m) { m.add_outputs(3); }},
      {"a loss must be a float", [](Message& m) { m.add_losses(2); }},
      {"cannot be updated", [](Message& m) { m.add_state_updates(); }},
      {"array 7", [](Message& m) { m.mutable_sources(2)->set_constant(7); }},
      {"array 0 twice", [](Message& m) { m.mutable_sources(2)->set_constant(0); }},
      {"no known kind", [](Message& m) { m.mutable_sources(0)->clear_kind(); }},
      {"already has a variable", [](Message& m) { m.mutable_sources(1)->set_name("x"); }},
      {"no op named \"kond\"", [](Message& m) { m.mutable_nodes(0)->set_op("kond"); }},
      {"takes 1 inputs, not 2", [](Message& m) { m.mutable_nodes(0)->add_operands(0); }},
      {"takes 2 regions", [](Message& m) { m.mutable_nodes(0)->add_regions(); }},
      {"have no names", [](Message& m) { m.mutable_nodes(0)->clear_outputs(); }},
      {"is missing", [](Message& m) { m.mutable_nodes(1)->clear_attributes(); }},
      {"has no value", [](Message& m) { m.mutable_nodes(1)->add_attributes(); }},
      {"not a data type", [](Message& m) { m.mutable_arrays(0)->set_dtype("float7"); }},
      {"negative size", [](Message& m) { m.mutable_arrays(0)->set_shape(0, -1); }},
      {"remain", [](Message& m) { m.mutable_arrays(0)->set_shape(0, int64_t{1} << 50); }},
      {"too large", [](Message& m) { m.mutable_arrays(0)->add_shape(int64_t{1} << 62); }},
      {"do not add up", [](Message& m) { m.mutable_arrays()->RemoveLast(); }},
      {"atom 1", [](Message& m) { AddAtom(m, "is_zero", {1}); }},
      {"unknown function", [](Message& m) { AddAtom(m, "min", {0, 0}); }},
      {"wrong number", [](Message& m) { AddAtom(m, "max", {0}); }},
      {"more than 100 deep", [](Message& m) { Nest(m, 500); }},
  };
  for (const auto& [cause, spoil] : faults) {
    ctg::Contents contents = ctg::Encode(SmallGraph().ir());
    spoil(contents.message);
    EXPECT_THAT(Refusal([&] { Load(Write("bad.ctg", BytesOf(contents))); }),
                AllOf(StartsWith(Path("bad.ctg").string()), HasSubstr(cause)));
  }
}

TEST_F(BadModelTest, TooMuchNestingExceedsALimit) {
  const std::vector<std::pair<std::string_view, std::function<void(Message&)>>> excesses = {
      {"too complex",
       [](Message& m) {
         for (uint32_t i = 0; i < 64; ++i) AddAtom(m, "max", {i, i});
       }},
      {"too complex",
       [](Message& m) {
         for (uint32_t i = 0; i < 10'000; ++i) AddAtom(m, "is_zero", {i});
       }},
      {"more than 100 deep", [](Message& m) { Nest(m, 101); }},
  };
  for (const auto& [cause, spoil] : excesses) {
    ctg::Contents contents = ctg::Encode(SmallGraph().ir());
    spoil(contents.message);
    EXPECT_REFUSED(Deserialize(BytesOf(contents)), kLimitExceeded, cause);
  }
}

TEST_F(BadModelTest, AHugeGraphExceedsALimitOnlyIfTheFileHoldsIt) {
  constexpr uint64_t kHuge = uint64_t{1} << 31;
  // The file is a header and a hole.
  const auto file_of = [&](uint64_t size) {
    std::string header = Serialize(SmallGraph()).substr(0, 32);
    std::memcpy(&header[12], &kHuge, sizeof(kHuge));
    std::memcpy(&header[20], &size, sizeof(size));
    const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(header.substr(0, 28)));
    std::memcpy(&header[28], &checksum, sizeof(checksum));
    resize_file(Write("huge.ctg", header), size);
    return Path("huge.ctg");
  };
  EXPECT_REFUSED(Load(file_of(kHuge + 40)), kLimitExceeded, "over 2 GB");
  EXPECT_REFUSED(Load(file_of(1000)), kCorruptData, "impossible size");
}

TEST_F(BadModelTest, ABoolIsZeroOrOne) {
  ctg::Contents contents = ctg::Encode(SmallGraph().ir());
  contents.arrays[1] = NDArray::Scalar(uint8_t{2});
  EXPECT_THAT(RefusalOf(BytesOf(contents)), HasSubstr("neither 0 nor 1"));
}

}  // namespace
}  // namespace cotangent
