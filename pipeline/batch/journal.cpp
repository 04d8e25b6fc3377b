#include "pipeline/batch/journal.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/setting.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

bool names_file(const Outcome& outcome) { return !outcome.error && !outcome.output.empty(); }

}  // namespace

void Journal::tell(FunctionRef<void(Monitor&)> message) {
  const std::scoped_lock lock(mutex_);
  message(monitor_);
}

void Journal::note(const std::string& input, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) tell([&](Monitor& monitor) { monitor.note(input, text); });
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

void Journal::advance(double bytes, bool computed) {
  const std::scoped_lock lock(mutex_);
  monitor_.advance(bytes / outputs_, computed);
}

void Journal::record(Outcome outcome) {
  Fingerprint all;
  all.add(static_cast<int>(outcome.status)).add(outcome.input).add(outcome.output);
  const std::scoped_lock lock(mutex_);
  const bool fresh = outcomes_.insert(all.add(outcome.error ? outcome.error->what() : "").value()).second;
  if (fresh) monitor_.finished(outcome);
  if (names_file(outcome)) latest_[outcome.output] = report_.outcomes.size();
  if (fresh || names_file(outcome)) report_.outcomes.push_back(std::move(outcome));
}

std::optional<Digest> Journal::written_as(const std::string& output) {
  const std::scoped_lock lock(mutex_);
  const auto found = written_.find(output);
  return found != written_.end() ? std::optional(found->second) : std::nullopt;
}

void Journal::retract(const std::string& output) {
  const std::scoped_lock lock(mutex_);
  written_.erase(output);
  latest_.erase(output);
}

Report Journal::take_report() {
  std::vector<Outcome> all = std::exchange(report_.outcomes, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto latest = latest_.find(all[i].output);
    if (!names_file(all[i]) || (latest != latest_.end() && latest->second == i))
      report_.outcomes.push_back(std::move(all[i]));
  }
  return std::move(report_);
}

void Journal::record(const Target& target, Outcome::Status status) {
  Outcome outcome{status, target.input, target.options.path};
  if (target.options.format != "csv") {
    for (const Dimension& dimension : target.signal.dimensions) {
      outcome.dimensions.emplace_back(name_of(dimension.role), dimension.size);
    }
    outcome.dtype = name_of(Type{target.options.encoding.scalar, target.signal.type.complex});
  }
  record(std::move(outcome));
  const std::scoped_lock lock(mutex_);
  if (status == Outcome::Status::written)
    written_[target.options.path] = Fingerprint().add(target.options.fingerprint).value();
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

void Journal::record(const std::vector<Gap>& gaps, bool filled) {
  constexpr std::size_t most_shown = 5;
  const std::scoped_lock lock(mutex_);
  if (gaps.empty() || !gaps_.insert(gaps.front().description).second) return;
  for (std::size_t i = 0; i < std::min(gaps.size(), most_shown); ++i) {
    const bool goes_on = filled && gaps[i].seconds.value_or(0) < 0;
    add_warning(
        {"", gaps[i].description + (goes_on ? "; the earlier samples are kept" : "; nothing is filtered across it")});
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
