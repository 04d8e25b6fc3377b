#include "pipeline/watch/logbook.hpp"

#include <utility>

#include "pipeline/stages/time_line.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_kept = 1000;

template <class Entry>
void keep(std::vector<Entry>& entries, Entry entry) {
  if (entries.size() == most_kept) entries.erase(entries.begin());
  entries.push_back(std::move(entry));
}

}  // namespace

bool Logbook::is_news(const std::string& text) {
  if (said_.size() == most_kept) said_earlier_ = std::exchange(said_, {});
  return said_.insert(text).second && !said_earlier_.contains(text);
}

void Logbook::finished(const Outcome& outcome) {
  if (outcome.status != Outcome::Status::written) return;
  monitor_.finished(outcome);
  keep(report_.outcomes, outcome);
}

void Logbook::note(const std::string& input, const std::string& text) {
  if (endless_ && text.starts_with(dropped_end_note)) return;
  if (is_news(text)) monitor_.note(input, text);
}

void Logbook::warn(const Warning& warning) {
  if (!is_news(warning.input + warning.text)) return;
  monitor_.warn(warning);
  keep(report_.warnings, warning);
}

void Logbook::verified(const std::string& input, Comparison of, const std::vector<StageError>& errors) {
  monitor_.verified(input, of, errors);
}

void Logbook::add_failure(const Outcome& outcome) {
  if (!outcome.error || !is_news(outcome.input + outcome.error->what())) return;
  monitor_.finished(outcome);
  keep(report_.outcomes, outcome);
}

void Logbook::add(Report batch) {
  if (batch.backend) report_.backend = batch.backend;
  for (RunSummary& run : batch.runs) keep(report_.runs, std::move(run));
  for (Gap& gap : batch.gaps) {
    if (is_news(gap.description)) keep(report_.gaps, std::move(gap));
  }
}

}  // namespace framepipe
