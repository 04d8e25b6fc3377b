#include "pipeline/batch/journal.hpp"

#include <fmt/format.h>

#include "base/setting.hpp"
#include "io/standard_stream.hpp"

namespace framepipe {
namespace {

std::string shape_and_type(const Target& target) {
  std::vector<std::string> sizes;
  for (const Dimension& dimension : target.signal.dimensions) {
    sizes.push_back(fmt::format("{} {}{}", dimension.size, name_of(dimension.role), dimension.size == 1 ? "" : "s"));
  }
  const Type stored{target.options.encoding.scalar, target.signal.type.complex};
  return fmt::format("{}, {}", fmt::join(sizes, " x "), name_of(stored));
}

/// Every failure names its input. A config's location stays in front, where editors look for it.
std::string naming_input(const std::exception& error, const std::string& input) {
  const std::string name = input_name(input);
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return name + ": out of memory; lower " + setting("memory");
  std::string message = error.what();
  if (message.find(name) != std::string::npos) return message;
  const auto* in_config = dynamic_cast<const ConfigError*>(&error);
  if (in_config != nullptr && in_config->in_file()) return fmt::format("{} (for {})", message, name);
  return fmt::format("{}: {}", name, message);
}

}  // namespace

void Journal::tell(FunctionRef<void(Monitor&)> message) {
  const std::scoped_lock lock(mutex_);
  message(monitor_);
}

void Journal::note(const std::string& input, const std::vector<std::string>& texts) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& text : texts) monitor_.note(input, text);
}

void Journal::warn(const std::string& input, const std::string& text) {
  const std::scoped_lock lock(mutex_);
  // The stretches of one file often earn the same warning.
  if (warnings_.emplace(input, text).second) monitor_.warn(input, text);
}

void Journal::skip_bytes(Index bytes) {
  const std::scoped_lock lock(mutex_);
  monitor_.advance(static_cast<double>(bytes), false);
}

void Journal::record(Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  monitor_.finished(outcome);
  result_.outcomes.push_back(std::move(outcome));
}

void Journal::record(const Target& target, Outcome::Status status) {
  record({status, target.input, target.options.path, shape_and_type(target)});
}

void Journal::record_failure(const std::string& input, const std::string& output) {
  try {
    throw;
  } catch (const Interrupted&) {
    throw;
  } catch (const BackendLost&) {
    throw;
  } catch (const std::exception& error) {
    check_interrupt();  // Ctrl-C also ends the other side of a pipe, which is no fault of the input.
    const bool misfit = dynamic_cast<const UsageError*>(&error) != nullptr;
    record({misfit ? Outcome::Status::misfit : Outcome::Status::failed, input, output, naming_input(error, input)});
  }
}

void Journal::record(const std::vector<Gap>& gaps) {
  constexpr std::size_t most_shown = 5;
  const std::scoped_lock lock(mutex_);
  if (gaps.empty() || !gaps_.insert(gaps.front().description).second) return;
  for (std::size_t i = 0; i < std::min(gaps.size(), most_shown); ++i) {
    monitor_.warn("", gaps[i].description + "; nothing is filtered across it");
  }
  if (gaps.size() > most_shown) {
    monitor_.warn("", fmt::format("{} more gaps follow, which {} lists", gaps.size() - most_shown, setting("report")));
  }
  result_.gaps.insert(result_.gaps.end(), gaps.begin(), gaps.end());
}

void Journal::record(RunRecord run) {
  for (const std::string& warning : run.result.warnings) warn(run.input, warning);
  const std::scoped_lock lock(mutex_);
  result_.runs.push_back(std::move(run));
}

}  // namespace framepipe
