#include "cotangent/cli/overwrite_guard.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "cotangent/cli/array_source.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/safetensors/shards.h"
#include "cotangent/serialization/ctg/base_model.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/onnx/data_files.h"

namespace cotangent::cli {
namespace {

namespace fs = std::filesystem;

// The absolute path with no links or dots, also of a file that does not exist yet.
fs::path Resolved(fs::path path) {
  std::error_code error;
  path = FollowLinks(fs::absolute(path, error));
  const fs::path resolved = fs::weakly_canonical(path, error);
  if (error) return path;
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

bool IsSameFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored) || Resolved(a) == Resolved(b);
}

// A file that a command reads or writes.
struct Use {
  std::string role;  // As an error names it.
  fs::path path;
  bool is_model = false;
  bool is_model_data = false;  // The arrays that an ONNX model keeps in another file.
};

// A folder in which a command writes files under names of its own choice.
struct Series {
  std::string role;
  fs::path folder;
  std::function<bool(std::string_view name)> may_write;

  bool Covers(const fs::path& path) const {
    const fs::path file = Resolved(path);
    if (may_write(file.filename().string()) && IsSameFile(file.parent_path(), folder)) return true;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      if (may_write(entry->path().filename().string()) && IsSameFile(*entry, path)) return true;
    }
    return false;
  }
};

bool StartsWithDigit(std::string_view text) {
  return !text.empty() && absl::ascii_isdigit(text[0]);
}

bool IsFileOf(FileFormat format, const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && FormatOf(path) == format;
}

// Only the model can tell where NAME ends in NAME=FILE, so each reading that finds a file counts.
void AddFeeds(const char* flag, const std::vector<std::string>& feeds, std::vector<Use>& inputs) {
  for (const std::string& feed : feeds) {
    for (size_t start = 0; start <= feed.size();) {
      const std::string path = ArraySource(feed.substr(start)).path();
      if (std::error_code ignored; fs::exists(path, ignored)) {
        inputs.push_back({Text("the data of ", flag), path});
      }
      start = std::min(feed.find('=', start), feed.size()) + 1;
    }
  }
}

std::vector<Use> InputsOf(std::string_view command, const Arguments& arguments) {
  std::vector<Use> inputs;
  if (!arguments.model.empty()) {
    const fs::path path = ArraySource(arguments.model).path();
    const bool is_model = command != "convert" || IsModelFormat(FormatOf(path));
    inputs.push_back({is_model ? "the model" : "the input", path, is_model});
  }
  if (!arguments.base.empty()) inputs.push_back({"the file of --base", arguments.base});
  if (!inputs.empty() && IsFileOf(FileFormat::kCtg, inputs[0].path)) {
    for (const fs::path& place : ctg::PlacesOfBase(inputs[0].path)) {
      if (std::error_code ignored; fs::exists(place, ignored))
        inputs.push_back({"the model's base", place});
    }
  }
  if (arguments.weights)
    inputs.push_back({"the file of --weights", safetensors::FileAt(*arguments.weights)});
  for (const std::string& library : arguments.libraries) {
    inputs.push_back({"the file of --ops-library", library});
  }
  AddFeeds("-i", arguments.inputs, inputs);
  AddFeeds("--validate", arguments.train.validation, inputs);
  for (const Use& input : std::vector(inputs)) {
    if (!IsFileOf(FileFormat::kSafetensorsIndex, input.path)) continue;
    const auto read = [&](FileSource& index) { return safetensors::ReadIndex(index, input.path); };
    for (const auto& [shard, names] : ReadFile(input.path, read))
      inputs.push_back({"a shard of " + input.role, shard});
  }
  return inputs;
}

std::vector<Use> OutputsOf(std::string_view command, const Arguments& arguments) {
  const std::string& out = arguments.out;
  const bool trains = command == "train";
  const bool exports = (trains || command == "convert") && ExtensionOf(out) == ".onnx";
  const bool writes_model =
      trains || exports || (command == "convert" && ExtensionOf(out) == ".ctg");
  std::vector<Use> outputs = {
      {command == "convert" ? "OUT" : "--out", out, writes_model},
      {"--history", arguments.train.fit.history_file},
      {"--trace", arguments.trace},
      {"--html", arguments.html.value_or("")},
      {"--junit", arguments.junit},
      {"--reproducer", arguments.reproducer},
  };
  if (exports && trains) outputs.push_back({"the checkpoint beside --out", out + ".ctg", true});
  if (exports) outputs.push_back({"the external data of " + out, out + ".data", false, true});
  if (command == "convert" && ExtensionOf(out) == ".c")
    outputs.push_back({"the header beside OUT", fs::path(out).replace_extension(".h")});
  std::erase_if(outputs, [](const Use& output) { return output.path.empty(); });
  return outputs;
}

std::vector<Series> SeriesOf(const Arguments& arguments) {
  std::vector<Series> all = {
      {"--save-intermediates", arguments.intermediates,
       [](std::string_view name) {
         return StartsWithDigit(name) && name.find('@') != name.npos && name.ends_with(".npy");
       }},
      {"--tensorboard", arguments.train.fit.tensorboard.folder,
       [](std::string_view name) { return name.starts_with("events.out.tfevents."); }},
  };
  if (arguments.train.fit.checkpoints.keep_last > 0) {
    const fs::path file = arguments.out + (ExtensionOf(arguments.out) == ".onnx" ? ".ctg" : "");
    all.push_back({"--keep", fs::absolute(file).parent_path(), [file](std::string_view name) {
                     return absl::ConsumePrefix(&name, file.stem().string() + ".checkpoint-") &&
                            StartsWithDigit(name) && name.ends_with(file.extension().string());
                   }});
  }
  std::erase_if(all, [](const Series& series) { return series.folder.empty(); });
  return all;
}

// Finding them means parsing the model, which is spared unless an output would replace some file.
void AddModelData(const std::vector<Use>& outputs, const std::vector<Series>& series,
                  std::vector<Use>& inputs) {
  const auto exists = [](const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
  };
  if (inputs.empty() || !inputs[0].is_model ||
      (std::ranges::none_of(outputs, exists, &Use::path) && series.empty()) ||
      !IsFileOf(FileFormat::kOnnx, inputs[0].path)) {
    return;
  }
  for (const fs::path& file : onnx::DataFilesOf(inputs[0].path)) {
    inputs.push_back({"the model's external data", file, false, true});
  }
}

[[noreturn]] void Refuse(const std::string& role, const Use& victim) {
  Fail(ErrorCode::kInvalidArgument, role, " would replace ", victim.role, ", ",
       Quoted(victim.path.string()), ". Give one of them another name.");
}

}  // namespace

void RefuseOverwrites(std::string_view command, const Arguments& arguments) {
  const std::vector<Use> outputs = OutputsOf(command, arguments);
  const std::vector<Series> all_series = SeriesOf(arguments);
  std::vector<Use> uses = InputsOf(command, arguments);
  AddModelData(outputs, all_series, uses);
  const size_t input_count = uses.size();
  const bool rewrites_model = !arguments.out.empty() && IsSameFile(arguments.out, arguments.model);

  for (const Use& output : outputs) {
    for (size_t i = 0; i < uses.size(); ++i) {
      const Use& other = uses[i];
      const bool is_renewal = (output.is_model && other.is_model) ||
                              (output.is_model_data && other.is_model_data && rewrites_model);
      if (i < input_count && is_renewal) continue;
      if (IsSameFile(output.path, other.path)) Refuse(output.role, other);
    }
    uses.push_back({"the output of " + output.role, output.path});
  }
  for (const Series& series : all_series) {
    const fs::path folder = Resolved(series.folder);
    for (const Use& use : uses) {
      // Training spares the numbered checkpoint that it began from.
      if (use.is_model && series.role == "--keep") continue;
      const fs::path file = Resolved(use.path);
      const bool is_in_the_way = std::ranges::mismatch(file, folder).in1 == file.end();
      if (is_in_the_way && fs::is_directory(file)) continue;  // Reading or writing it will fail.
      if (is_in_the_way || series.Covers(use.path)) Refuse(series.role, use);
    }
  }
}

}  // namespace cotangent::cli
