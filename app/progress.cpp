#include "app/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "app/terminal.hpp"
#include "app/wording.hpp"
#include "base/text.hpp"
#include "io/standard_stream.hpp"

namespace framepipe {
namespace {

using Status = Outcome::Status;

constexpr double bar_seconds = 0.2;
constexpr double plain_line_seconds = 30;

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(bool quiet, bool stdout_taken, bool watching)
    : quiet_(quiet), stdout_taken_(stdout_taken), watching_(watching), terminal_(isatty(STDERR_FILENO) != 0) {}

double Progress::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Progress::begin(Index outputs, Index input_bytes) {
  outputs_ = outputs;
  outputs_done_ = 0;
  total_bytes_ = static_cast<double>(input_bytes);
}

std::string Progress::speed() const { return format_bytes(static_cast<Index>(computed_bytes_ / seconds())) + "/s"; }

std::string Progress::status() const {
  const double left = std::max(total_bytes_ - computed_bytes_ - skipped_bytes_, 0.0);
  const std::string files = outputs_ > 1 ? fmt::format("{}/{} files, ", outputs_done_, outputs_) : "";
  return fmt::format("{:.0f}%, {}{}, {} left", 100 * (1 - left / total_bytes_), files, speed(),
                     format_duration(left / computed_bytes_ * seconds()));
}

void Progress::advance(double bytes, bool computed) {
  (computed ? computed_bytes_ : skipped_bytes_) += bytes;
  if (quiet_ || computed_bytes_ < 1 || seconds() - last_shown_ < (terminal_ ? bar_seconds : plain_line_seconds)) return;
  last_shown_ = seconds();
  if (!terminal_) return print_message(status());
  constexpr std::size_t cells = 24;
  const auto full = static_cast<std::size_t>(std::min((computed_bytes_ + skipped_bytes_) / total_bytes_, 1.0) * cells);
  const std::string bar = fmt::format("[{:<{}}] {}", std::string(full, '#'), cells, status());
  std::fputs(("\r" + bar.substr(0, terminal_width() - 1) + "\x1b[K").c_str(), stderr);
  bar_shown_ = true;
}

void Progress::clear_bar() {
  if (bar_shown_) std::fputs("\r\x1b[K", stderr);
  bar_shown_ = false;
}

void Progress::line(const std::string& text) {
  clear_bar();
  print_message(text);
}

/// A watch tells nothing twice, and what it tells in years is not to be kept.
bool Progress::is_news(const std::string& text) { return watching_ || said_.insert(text).second; }

void Progress::finished(const Outcome& outcome) {
  ++outputs_done_;
  if (outcome.error) {
    ++failures_;
    if (const std::string text = failure_line(*outcome.error); is_news(text)) line(text);
  } else if (watching_) {
    if (!quiet_) line(fmt::format("wrote {}: {}", outcome.output, shape_and_type(outcome)));
  } else if (outcome.status == Status::planned) {
    print(fmt::format("would write {}: {}\n", output_name(outcome.output), shape_and_type(outcome)));
  } else if (outcome.status == Status::empty) {
    if (!quiet_) line(fmt::format("note: no point of the result falls in {}, so it has no output", outcome.input));
  } else if (outcome.status == Status::written && outputs_ > 1 && !terminal_ && !quiet_) {
    line(fmt::format("[{}/{}] wrote {}: {}", std::min(outputs_done_, outputs_), outputs_, outcome.output,
                     shape_and_type(outcome)));
  }
}

void Progress::note(const std::string& input, const std::string& text) {
  // What holds for one file of a batch mostly holds for all.
  if (!quiet_ && is_news(text)) line("note: " + remark_text(input, text));
}

void Progress::warn(const Warning& warning) { line("warning: " + remark_text(warning.input, warning.text)); }

void Progress::planned(const std::string& input, const std::string& plan) {
  print(fmt::format("{}:\n{}{}", input, plan, plan.ends_with('\n') ? "" : "\n"));
}

void Progress::verified(const std::string& input, Comparison of, const std::vector<StageError>& errors) {
  const char* compared =
      of == Comparison::fused_with_parts ? "fused step against its parts" : "stage against float64 on the CPU";
  std::string table = fmt::format("{}: relative L2 error of each {}\n", input, compared);
  for (const StageError& error : errors) table += fmt::format("  {:<15} {:.2e}\n", error.stage, error.relative_error);
  print(table);
}

void Progress::print(const std::string& text) {
  clear_bar();
  if (stdout_taken_) return print_message(std::string_view(text).substr(0, text.size() - 1));
  print_result(text);
}

void Progress::summarize(const Report& result) {
  if (watching_) {
    if (quiet_ && failures_ == 0) return;
    return line(fmt::format("watched for {}: {} written, {} failed", format_duration(seconds()),
                            outputs_done_ - failures_, failures_));
  }
  const auto tally = [&](Status status) {
    return std::count_if(result.outcomes.begin(), result.outcomes.end(),
                         [&](const Outcome& each) { return each.status == status; });
  };
  const auto written = tally(Status::written);
  const auto failed = tally(Status::failed);
  if (result.interrupted) {
    return line(fmt::format(
        "framepipe: interrupted with {} written and nothing unfinished left behind; --resume goes on", written));
  }
  if (quiet_ && failed == 0) return;
  const std::string effort =
      fmt::format("in {} on the {}{}", format_duration(seconds()), result.backend == Processor::cuda ? "GPU" : "CPU",
                  computed_bytes_ >= 1 ? " (" + speed() + ")" : "");
  if (result.outcomes.size() == 1) {
    const Outcome& only = result.outcomes.front();
    if (only.status == Status::written)
      line(fmt::format("wrote {}: {}, {}", output_name(only.output), shape_and_type(only), effort));
    if (only.status == Status::current) line(fmt::format("{} is up to date", only.output));
    return;
  }
  std::vector<std::string> parts;
  if (written > 0) parts.push_back(fmt::format("{} written {}", written, effort));
  if (tally(Status::planned) > 0) parts.push_back(fmt::format("{} would be written", tally(Status::planned)));
  if (tally(Status::current) > 0) parts.push_back(fmt::format("{} up to date", tally(Status::current)));
  if (!result.gaps.empty())
    parts.push_back(fmt::format("{} {}", result.gaps.size(), result.gaps.size() == 1 ? "gap" : "gaps"));
  std::vector<std::string> names;
  for (const Outcome& outcome : result.outcomes) {
    if (!outcome.error || std::ranges::count(names, outcome.input) > 0) continue;
    if (names.size() <= 5) names.push_back(names.size() < 5 ? outcome.input : "...");
  }
  if (failed > 0) parts.push_back(fmt::format("{} failed: {}", failed, fmt::join(names, ", ")));
  line(parts.empty() ? "nothing to do" : fmt::to_string(fmt::join(parts, "; ")));
}

}  // namespace framepipe
