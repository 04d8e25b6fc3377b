#include "pipeline/batch/shard.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <optional>

#include "base/error.hpp"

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

std::optional<Shard> from_ranks(const char* rank, const char* size, const char* local_rank) {
  const auto index = variable(rank);
  const auto count = variable(size);
  if (!index || !count) return std::nullopt;
  return Shard{*index, *count, variable(local_rank).value_or(0)};
}

std::optional<Shard> from_slurm_array() {
  const auto id = variable("SLURM_ARRAY_TASK_ID");
  const auto count = variable("SLURM_ARRAY_TASK_COUNT");
  if (!id || !count) return std::nullopt;
  const Index first = variable("SLURM_ARRAY_TASK_MIN").value_or(0);
  const Index step = std::max<Index>(variable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  const auto last = variable("SLURM_ARRAY_TASK_MAX");
  if (last && *last != first + (*count - 1) * step) {
    throw UsageError(
        "--shard auto needs a Slurm array without holes, such as --array=0-7; for a list of tasks, pass "
        "--shard $SLURM_ARRAY_TASK_ID/N");
  }
  return Shard{(*id - first) / step, *count};
}

Shard from_environment() {
  if (auto shard = from_ranks("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"))
    return *shard;
  if (auto shard = from_ranks("PMI_RANK", "PMI_SIZE",
                              std::getenv("MPI_LOCALRANKID") != nullptr ? "MPI_LOCALRANKID" : "SLURM_LOCALID"))
    return *shard;
  if (auto shard = from_slurm_array()) return *shard;
  if (auto shard = from_ranks("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")) return *shard;
  if (auto shard = from_ranks("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID")) return *shard;
  return {};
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
    if (!index || !count) throw UsageError(fmt::format("--shard takes I/N, such as 0/4, or auto; not '{}'", text));
    shard = {*index, *count};
  }
  if (shard.index < 0 || shard.index >= shard.count) {
    throw UsageError(fmt::format("there is no shard {}/{}; shards count from 0 to N - 1", shard.index, shard.count));
  }
  return shard;
}

}  // namespace framepipe
