#include "cotangent/training/fit/checkpoints.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/atomic_file.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/training/fit/non_finite.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

constexpr const char* kInfix = ".checkpoint-";

}  // namespace

Checkpoints::Checkpoints(CheckpointOptions options, const Trainer& trainer)
    : options_(std::move(options)), trainer_(trainer), saved_at_step_(trainer.steps_taken()) {
  CheckSetting("checkpoints/every_epochs", options_.every_epochs, kNotNegative);
  CheckSetting("checkpoints/every_steps", options_.every_steps, kNotNegative);
  CheckSetting("checkpoints/every_seconds", options_.every_seconds, kNotNegative);
  CheckSetting("checkpoints/keep_last", options_.keep_last, kNotNegative);
  CheckSetting("checkpoints/keep_every", options_.keep_every, kNotNegative);
  CheckWritable(options_.file);
  never_finite_ = NonFiniteArrays(trainer.graph());

  std::error_code ignored;
  for (const fs::path& file :
       fs::directory_iterator(fs::absolute(options_.file).parent_path(), ignored)) {
    const std::string name = file.filename().string();
    std::string_view digits = name;
    int64_t number = 0;
    if (absl::ConsumePrefix(&digits, options_.file.stem().string() + kInfix) &&
        absl::ConsumeSuffix(&digits, options_.file.extension().string()) &&
        absl::SimpleAtoi(digits, &number) && number > 0 && Numbered(number).filename() == name) {
      numbers_.insert(number);
    }
  }
}

void Checkpoints::AfterStep() {
  const std::chrono::duration<double> age = std::chrono::steady_clock::now() - saved_at_;
  const int64_t every = options_.every_steps;
  if ((options_.every_seconds > 0 && age.count() >= options_.every_seconds) ||
      (every > 0 && trainer_.steps_taken() / every > saved_at_step_ / every)) {
    Save();
  }
}

void Checkpoints::AfterEpoch() {
  const int64_t every = options_.every_epochs;
  every > 0 && trainer_.epochs_done() % every == 0 ? Save() : AfterStep();
}

void Checkpoints::Save() {
  for (const std::string& name : NonFiniteArrays(trainer_.graph())) {
    if (never_finite_.contains(name)) continue;
    Fail(ErrorCode::kNumerical, name, " has become non-finite, so ", options_.file.string(),
         " is left as it was.\nTry a lower learning rate, or clip the gradients by norm.");
  }
  cotangent::Save(trainer_.graph(), options_.file);
  if (options_.keep_last > 0 || options_.keep_every > 0) KeepNumbered();
  saved_at_step_ = trainer_.steps_taken();
  saved_at_ = std::chrono::steady_clock::now();
}

fs::path Checkpoints::Numbered(int64_t number) const {
  const fs::path& file = options_.file;
  return file.parent_path() / Text(file.stem().string(), kInfix, number, file.extension().string());
}

void Checkpoints::KeepNumbered() {
  const int64_t newest = numbers_.empty() ? 1 : *numbers_.rbegin() + 1;
  std::error_code error;
  // A save replaces the file and never writes into it, so a second name for it is a copy.
  fs::create_hard_link(fs::weakly_canonical(options_.file), Numbered(newest), error);
  if (error) cotangent::Save(trainer_.graph(), Numbered(newest));
  numbers_.insert(newest);
  // The newest always stays, or the next run would give its number out again.
  std::erase_if(numbers_, [&](int64_t number) {
    const bool for_good = options_.keep_every > 0 && number % options_.keep_every == 0;
    return !for_good && newest - number >= std::max<int64_t>(options_.keep_last, 1) &&
           fs::remove(Numbered(number), error);
  });
}

}  // namespace cotangent
