#include "pipeline/batch/journal.hpp"

#include <fmt/core.h>

#include "base/setting.hpp"
#include "io/truncation.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {

void Journal::tell(FunctionRef<void(Monitor&)> message) {
  const std::scoped_lock lock(mutex_);
  message(monitor_);
}

void Journal::note(const std::string& input, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    if (text.starts_with(truncation_note)) {
      warn(input, text);
    } else {
      tell([&](Monitor& monitor) { monitor.note(input, text); });
    }
  }
}

void Journal::warn(const std::string& input, const std::string& text) {
  const std::scoped_lock lock(mutex_);
  // The stretches of one file often earn the same warning.
  if (warnings_.emplace(input, text).second) add_warning({input, text});
}

void Journal::add_warning(Warning warning) {
  monitor_.warn(warning);
  report_.warnings.push_back(std::move(warning));
}

void Journal::skip_bytes(Index bytes) {
  const std::scoped_lock lock(mutex_);
  monitor_.advance(static_cast<double>(bytes), false);
}

void Journal::record(Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  monitor_.finished(outcome);
  report_.outcomes.push_back(std::move(outcome));
}

void Journal::record(const Target& target, Outcome::Status status) {
  Outcome outcome{status, target.input, target.options.path};
  for (const Dimension& dimension : target.signal.dimensions) {
    outcome.dimensions.emplace_back(name_of(dimension.role), dimension.size);
  }
  outcome.dtype = name_of(Type{target.options.encoding.scalar, target.signal.type.complex});
  record(std::move(outcome));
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
    record({Outcome::Status::failed, input, output, as_error(error, input)});
  }
}

void Journal::record(const std::vector<Gap>& gaps) {
  constexpr std::size_t most_shown = 5;
  const std::scoped_lock lock(mutex_);
  if (gaps.empty() || !gaps_.insert(gaps.front().description).second) return;
  for (std::size_t i = 0; i < std::min(gaps.size(), most_shown); ++i) {
    add_warning({"", gaps[i].description + "; nothing is filtered across it"});
  }
  if (gaps.size() > most_shown) {
    add_warning({"", fmt::format("{} more gaps follow, which {} lists", gaps.size() - most_shown, setting("report"))});
  }
  report_.gaps.insert(report_.gaps.end(), gaps.begin(), gaps.end());
}

void Journal::record(RunRecord run) {
  for (const std::string& warning : run.result.warnings) warn(run.input, warning);
  const std::scoped_lock lock(mutex_);
  RunResult& result = run.result;
  report_.runs.push_back({std::move(run.input), run.seconds, std::move(result.times), result.missing_values,
                          result.clipped_values, std::move(result.warnings), std::move(run.errors)});
}

}  // namespace framepipe
