#include "cotangent/serialization/samediff/training_config.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>

#include "cotangent/core/message.h"

namespace cotangent::samediff {
namespace {

using Json = nlohmann::json;

// Bounds the depth too.
constexpr size_t kLongestPath = 512;

[[noreturn]] void Damaged(std::string_view reason) {
  Fail(ErrorCode::kCorruptData, "its training configuration is damaged: ", reason, ".");
}

void Flatten(const Json& json, const std::string& path, Attributes& settings) {
  if (path.size() > kLongestPath) Damaged("it is nested too deeply");
  if (json.is_boolean()) settings[path] = json.get<bool>();
  if (json.is_number()) settings[path] = json.get<double>();
  if (json.is_string()) settings[path] = json.get<std::string>();
  if (!json.is_structured()) return;
  for (const auto& item : json.items()) {
    Flatten(item.value(),
            Text(path, path.empty() ? "" : "/", item.key().empty() ? "_" : item.key()), settings);
  }
}

NDArray TakeCount(Attributes& settings, const std::string& field, std::string_view what) {
  const auto item = settings.extract(field);
  const double* count = item ? std::get_if<double>(&item.mapped()) : nullptr;
  if (count && !(*count >= 0 && *count < 0x1p53)) {
    Damaged(Text("its count of ", what, " is out of range"));
  }
  return NDArray::Scalar(count ? std::floor(*count) : 0.0);
}

}  // namespace

TrainingConfig ParseTrainingConfig(std::string_view json) {
  const Json root = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!root.is_object()) Damaged("it is not a JSON object");
  Attributes settings;
  Flatten(root, "", settings);

  const auto* java_class = std::get_if<std::string>(&settings["updater/@class"]);
  if (!java_class) Damaged("it names no updater");
  const NDArray steps = TakeCount(settings, "iterationCount", "iterations");
  const NDArray epochs = TakeCount(settings, "epochCount", "epochs");
  return {.updater = "samediff." + java_class->substr(java_class->rfind('.') + 1),
          .settings = settings,
          .steps_taken = steps,
          .progress = {{kEpochsDone, epochs}}};
}

}  // namespace cotangent::samediff
