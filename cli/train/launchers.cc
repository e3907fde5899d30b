#include "cotangent/cli/train/launchers.h"

#include <cstdlib>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "cotangent/core/message.h"

namespace cotangent::cli {
namespace {

std::optional<int> NumberIn(const char* variable) {
  const char* text = std::getenv(variable);
  int number = 0;
  return text && absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
}

// `sbatch` tells its script the number of tasks too, but starts it once and outside of any step.
bool IsSlurmScript() {
  return std::getenv("SLURM_JOB_ID") && !std::getenv("SLURM_STEP_ID") &&
         NumberIn("SLURM_PROCID").value_or(0) == 0;
}

struct Launch {
  std::string_view variable;
  int processes = 1;
};

// The innermost launcher comes first: `mpirun` may run within a job of Slurm's.
Launch FindLaunch() {
  for (const char* variable :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const std::optional<int> processes = NumberIn(variable)) return {variable, *processes};
  }
  if (std::getenv("TORCHELASTIC_RUN_ID")) return {"WORLD_SIZE", NumberIn("WORLD_SIZE").value_or(1)};
  return {"SLURM_NTASKS", IsSlurmScript() ? 1 : NumberIn("SLURM_NTASKS").value_or(1)};
}

}  // namespace

std::shared_ptr<Communicator> JoinLaunchedRanks() {
  const auto [variable, processes] = FindLaunch();
  if (processes <= 1) return nullptr;
  if (variable.starts_with("OMPI_") || std::getenv("PMIX_RANK")) {
    std::shared_ptr<Communicator> ranks = JoinMpi();
    if (ranks->size() == processes) return ranks;
  }
  Fail(ErrorCode::kUnsupported, "this is one of ", processes, " processes, by ", variable,
       ", but their launcher is not one that Open MPI can join, so each would train alone.\n",
       "Start them with Open MPI's mpirun, or with srun --mpi=pmix. If each is meant to train a ",
       "model of its own, give --alone.");
}

}  // namespace cotangent::cli
