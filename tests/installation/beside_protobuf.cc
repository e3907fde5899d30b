// A user's program that links its own protobuf and Abseil, and uses them between our calls.

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <cotangent/cotangent.h>
#include <google/protobuf/struct.pb.h>

#include <iostream>
#include <string>

namespace ct = cotangent;

int main() {
  google::protobuf::Struct settings;
  (*settings.mutable_fields())["scale"].set_number_value(3);
  const std::string stored = settings.SerializeAsString();

  ct::Graph graph;
  const ct::SDVariable x = graph.Placeholder("x", ct::DataType::kFloat32, {});
  (Square(x) + 1).Rename("y");
  ct::Save(graph, "model.ctg");
  ct::SaveOnnx(graph, "model.onnx");

  google::protobuf::Struct read;
  if (!read.ParseFromString(stored) || read.DebugString().empty()) return 1;
  const auto scale = static_cast<float>(read.fields().at("scale").number_value());

  absl::flat_hash_map<std::string, double> results;
  for (const char* format : {"ctg", "onnx"}) {
    const ct::Session session(ct::Load(absl::StrCat("model.", format)));
    results[format] = session.Run({{"x", ct::NDArray::Scalar(scale)}}).at("y").Item();
    std::cout << format << ": " << results[format] << '\n';
  }
  return results["ctg"] == 10 && results["onnx"] == 10 ? 0 : 1;
}
