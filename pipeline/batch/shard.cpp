#include "pipeline/batch/shard.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "base/error.hpp"
#include "base/setting.hpp"

namespace framepipe {
namespace {

std::optional<Index> parse_count(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

std::optional<Index> variable(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? parse_count(text) : std::nullopt;
}

bool is_set(const char* name) { return std::getenv(name) != nullptr; }

[[noreturn]] void refuse(const std::string& reason) {
  throw UsageError(fmt::format("{} cannot tell this process's share: {}, or pass {}", setting("shard", "auto"), reason,
                               setting("shard", "I/N")));
}

std::optional<Shard> from_ranks(const char* rank, const char* size, const char* local_rank) {
  const auto index = variable(rank);
  const auto count = variable(size);
  if (!index || !count) return std::nullopt;
  return Shard{*index, *count, variable(local_rank).value_or(0)};
}

/// The element of a Slurm job array.
Shard array_element() {
  const auto id = variable("SLURM_ARRAY_TASK_ID");
  if (!id) return {};
  const auto count = variable("SLURM_ARRAY_TASK_COUNT");
  const Index first = variable("SLURM_ARRAY_TASK_MIN").value_or(0);
  const Index step = std::max<Index>(variable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  const Index last = first + (count.value_or(0) - 1) * step;
  if (!count || variable("SLURM_ARRAY_TASK_MAX").value_or(last) != last || (*id - first) % step != 0) {
    refuse("the Slurm array has holes, or no size; use one such as --array=0-7");
  }
  return {(*id - first) / step, *count};
}

/// A script keeps the variables of the shell that submitted it, so its control group is the better witness.
bool in_batch_script() {
  std::string groups;
  std::getline(std::ifstream("/proc/self/cgroup"), groups, '\0');
  return groups.find("/step_batch") != std::string::npos;
}

/// The task that `srun` started. A batch script and salloc's shell are told of tasks that do not run.
std::optional<Shard> slurm_task() {
  // The steps that are not srun's have numbers beyond an int.
  if (in_batch_script() || (is_set("SLURM_STEP_ID") && !variable("SLURM_STEP_ID"))) return Shard{};
  if (!is_set("SLURM_STEP_ID") && !is_set("SLURM_STEP_NUM_TASKS")) return std::nullopt;
  const char* size = is_set("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS";
  const std::optional<Shard> task = from_ranks("SLURM_PROCID", size, "SLURM_LOCALID");
  if (task && task->count > 1 && is_set("SLURM_PTY_PORT") && variable("SLURM_TASK_PID") != ::getpid()) {
    refuse(
        "what is typed into an `srun --pty` shell runs in only one of its tasks; start it as `srun framepipe ...`, "
        "leave out " +
        setting("shard"));
  }
  return task;
}

/// The place among the processes that one launcher started. mpirun comes first, since it may itself run under Slurm.
Shard launched_rank() {
  for (const auto& rank : {from_ranks("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
                           from_ranks("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK")}) {
    if (rank) return *rank;
  }
  // srun sets PMI's variables too, even for a shell. Only MPICH's own launcher adds MPI_LOCALRANKID.
  const bool mpich = is_set("MPI_LOCALRANKID");
  if (const auto task = mpich ? std::nullopt : slurm_task()) return *task;
  if (const auto rank = from_ranks("PMI_RANK", "PMI_SIZE", mpich ? "MPI_LOCALRANKID" : "PMI_LOCAL_RANK")) return *rank;
  if (variable("SLURM_PROCID") > 0 || is_set("PMIX_RANK") || is_set("PMI_RANK") || is_set("PALS_RANKID")) {
    refuse("the launcher gives a rank, but not how many run; use mpirun or srun");
  }
  return {};
}

Shard from_environment() {
  const Shard element = array_element();
  const Shard rank = launched_rank();
  if (rank.index >= rank.count) return rank;
  return {element.index * rank.count + rank.index, element.count * rank.count, rank.local_rank};
}

}  // namespace

Shard parse_shard(const std::string& text) {
  Shard shard;
  if (text == "auto") {
    shard = from_environment();
  } else {
    const std::size_t slash = text.find('/');
    const auto index = parse_count(text.substr(0, slash));
    const auto count = parse_count(slash == std::string::npos ? "" : text.substr(slash + 1));
    if (!index || !count)
      throw UsageError(fmt::format("{} takes I/N, such as 0/4, or auto; not '{}'", setting("shard"), text));
    shard = {*index, *count};
  }
  if (shard.index < 0 || shard.index >= shard.count) {
    throw UsageError(fmt::format("there is no shard {}/{}; shards count from 0 to N - 1", shard.index, shard.count));
  }
  return shard;
}

}  // namespace framepipe
