#include "cotangent/training/fit/checkpoints.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/training/fit/fingerprints.h"
#include "cotangent/training/step/fields.h"
#include "cotangent/training/tuning/lora.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

constexpr const char* kInfix = ".checkpoint-";

CheckpointOptions Checked(CheckpointOptions options) {
  CheckSetting("checkpoints/every_epochs", options.every_epochs, kNotNegative);
  CheckSetting("checkpoints/every_steps", options.every_steps, kNotNegative);
  CheckSetting("checkpoints/every_seconds", options.every_seconds, kNotNegative);
  CheckSetting("checkpoints/keep_last", options.keep_last, kNotNegative);
  CheckSetting("checkpoints/keep_every", options.keep_every, kNotNegative);
  CheckWritable(options.file);
  return options;
}

}  // namespace

Checkpoints::Checkpoints(CheckpointOptions options, const Trainer& trainer)
    : options_(Checked(std::move(options))), trainer_(trainer), lock_(options_.file) {
  FindNumbered();
  FindBase();
  if (numbers_.empty()) return;
  last_earlier_ = *numbers_.rbegin();
  start_ = FingerprintOfVariables(trainer.graph());
}

void Checkpoints::FindNumbered() {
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

void Checkpoints::FindBase() try {
  const fs::path file = trainer_.graph().ir().record().base_file;
  if (file.empty() || !options_.only_changes.value_or(LoraRank(trainer_.graph()).has_value()))
    return;
  const auto is_base = [&](const fs::path& written) {
    std::error_code ignored;
    return fs::equivalent(written, file, ignored);
  };
  const auto is_numbered_base = [&](int64_t number) { return is_base(Numbered(number)); };
  if (!is_base(options_.file) && std::ranges::none_of(numbers_, is_numbered_base))
    base_.emplace(file);
} catch (const Error&) {
  base_.reset();  // A file that no longer loads is no base, and the checkpoints are whole.
}

void Checkpoints::Write(const fs::path& file) const {
  if (base_ && base_->IsUnchanged()) {
    base_->SaveChanges(trainer_.graph(), file);
  } else {
    cotangent::Save(trainer_.graph(), file);
  }
}

void Checkpoints::Start() {
  saved_at_step_ = trainer_.steps_taken();
  saved_at_ = std::chrono::steady_clock::now();
}

bool Checkpoints::IsDueAfterStep() const {
  const std::chrono::duration<double> age = std::chrono::steady_clock::now() - saved_at_;
  const int64_t every = options_.every_steps;
  return (options_.every_seconds > 0 && age.count() >= options_.every_seconds) ||
         (every > 0 && trainer_.steps_taken() / every > saved_at_step_ / every);
}

bool Checkpoints::IsDueAfterEpoch() const {
  const int64_t every = options_.every_epochs;
  return (every > 0 && trainer_.epochs_done() % every == 0) || IsDueAfterStep();
}

void Checkpoints::Save() {
  Write(options_.file);
  if (options_.keep_last > 0 || options_.keep_every > 0) KeepNumbered();
  Start();
}

fs::path Checkpoints::Numbered(int64_t number) const {
  const fs::path& file = options_.file;
  return file.parent_path() / Text(file.stem().string(), kInfix, number, file.extension().string());
}

// By its contents, since the run may have begun from a copy of it.
bool Checkpoints::HoldsTheStart(int64_t number) const try {
  return number <= last_earlier_ && FingerprintOfVariables(Load(Numbered(number))) == start_;
} catch (const Error&) {
  return false;
}

void Checkpoints::KeepNumbered() {
  const int64_t newest = numbers_.empty() ? 1 : *numbers_.rbegin() + 1;
  // A file of its own: through a hard link, `cp` onto the one would overwrite the other.
  Write(Numbered(newest));
  numbers_.insert(newest);
  // The newest always stays, or the next run would give its number out again.
  std::erase_if(numbers_, [&](int64_t number) {
    const bool for_good = options_.keep_every > 0 && number % options_.keep_every == 0;
    std::error_code error;
    return !for_good && newest - number >= std::max<int64_t>(options_.keep_last, 1) &&
           (HoldsTheStart(number) || fs::remove(Numbered(number), error));
  });
}

}  // namespace cotangent
