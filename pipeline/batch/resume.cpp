#include "pipeline/batch/resume.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/setting.hpp"
#include "io/posix.hpp"

namespace framepipe {
namespace {

namespace fs = std::filesystem;

using SourcesByStem = std::multimap<std::string, const Lineage::Source*>;

SourcesByStem by_stem(const Lineage& lineage) {
  SourcesByStem sources;
  for (const Lineage::Source& source : lineage.sources) sources.emplace(stem_of(source.path), &source);
  return sources;
}

/// Where an output's source is if that has been moved or copied together with it, to `folder`.
std::string moved_along(const Lineage::Source& source, const Lineage& earlier, const std::string& folder) {
  return absolute_path(folder / fs::path(source.path).lexically_relative(earlier.folder));
}

bool is_either(const std::string& path, const std::string& one, const std::string& other) {
  return path == one || path == other || same_file(path, one) || same_file(path, other);
}

/// An input that the earlier output was made from, which has the name of a present one but is another recording.
std::optional<std::string> namesake(const Lineage& earlier, const Lineage& now) {
  const SourcesByStem present = by_stem(now);
  for (const Lineage::Source& source : earlier.sources) {
    const auto [first, last] = present.equal_range(stem_of(source.path));
    const std::string moved = moved_along(source, earlier, now.folder);
    const auto is_it = [&](const auto& entry) { return is_either(entry.second->path, source.path, moved); };
    if (first == last || std::any_of(first, last, is_it)) continue;
    std::error_code ignored;
    for (const std::string& path : {source.path, moved}) {
      if (fs::exists(path, ignored)) return path;
    }
    const bool dated = earlier.end_moment.start_time && now.end_moment.start_time;
    const bool both_single = earlier.sources.size() == 1 && now.sources.size() == 1;
    if (dated && both_single && earlier.end_moment.start_time != now.end_moment.start_time) return source.path;
  }
  return std::nullopt;
}

/// What the earlier output was made from, and this run lacks.
struct Loss {
  bool earlier_inputs = false;
  bool later_inputs = false;
  bool own_samples = false;

  bool any() const { return earlier_inputs || later_inputs || own_samples; }
};

/// Of the inputs that the earlier output depends on, whether some are gone on either side.
Loss needed_and_gone(const Lineage& earlier, const Roster& roster) {
  const auto first = roster.find(earlier.first_needed);
  const auto last = roster.find(earlier.last_needed);
  const bool ends_gone = first == roster.end() || last == roster.end();
  const bool middle_gone = !ends_gone && last->second - first->second + 1 < earlier.needed;
  return {first == roster.end() || middle_gone, last == roster.end() || middle_gone};
}

Loss loss_of(const Lineage& earlier, const Lineage& now, const SeriesPlan& plan, Index output, const Roster& roster) {
  // The inputs of an interval or a window change with the config, and need not be gone for that.
  const bool by_time =
      plan.by_clock() || (plan.stretches().front().chain().place().windowed && earlier.sources.size() > 1);
  if (by_time && !roster.empty() && earlier.revision > 0) {
    Loss loss = needed_and_gone(earlier, roster);
    loss.own_samples = loss.any() && now.samples < earlier.samples;
    return loss;
  }
  if (earlier.sources.size() > 1) {
    const SourcesByStem present = by_stem(now);
    const auto gone = [&](const Lineage::Source& source) { return !present.contains(stem_of(source.path)); };
    return {.own_samples = std::ranges::any_of(earlier.sources, gone)};
  }
  // A file that is as it was and yet has fewer samples took the others from files that are gone.
  const bool unchanged = earlier.sources.size() == 1 && earlier.sources[0].digest == now.sources[0].digest;
  if (unchanged && now.samples < earlier.samples) return {.own_samples = true};
  if (roster.empty()) return {};
  const Reach reach = plan.reach(output);
  const Series& series = plan.series();
  if (earlier.revision == 0) {
    return {reach.needs_deleted || (reach.beyond_start && series.lacks_earlier),
            reach.beyond_end && series.lacks_later};
  }
  if (earlier.needed == 1) return {};
  const Loss gone = needed_and_gone(earlier, roster);
  return {reach.beyond_start && gone.earlier_inputs, reach.beyond_end && gone.later_inputs};
}

/// Whether the earlier output holds the result of these stages on each of the inputs that it would now stand for.
bool answers(const Lineage& earlier, const Lineage& now) {
  const SourcesByStem made_from = by_stem(earlier);
  const auto is_in_it = [&](const Lineage::Source& source) {
    const auto [first, last] = made_from.equal_range(stem_of(source.path));
    return std::any_of(
        first, last, [&](const auto& entry) { return earlier.revision == 0 || entry.second->digest == source.digest; });
  };
  return earlier.stages == now.stages && std::ranges::all_of(now.sources, is_in_it);
}

}  // namespace

Verdict judge(const Lineage& earlier, const Lineage& now, const SeriesPlan& plan, Index output, const Roster& roster,
              bool overwrite) {
  if (const std::optional<std::string> other = namesake(earlier, now)) {
    if (overwrite) return Verdict::remake;
    throw RunError(
        fmt::format("{} was made from {}, another input of the same name; write to another folder, or "
                    "replace it with {}",
                    plan.path(output), *other, setting("overwrite")));
  }
  if (earlier.revision == now.revision && earlier.whole == now.whole && earlier.beyond == now.beyond)
    return Verdict::current;
  const Loss loss = loss_of(earlier, now, plan, output, roster);
  if (!loss.any()) return Verdict::remake;
  if (!answers(earlier, now)) {
    if (overwrite) return Verdict::remake;
    throw RunError(
        fmt::format("{} is out of date, but it was made from inputs that are gone, and is kept; bring them "
                    "back, write to another folder, or remake it from less with {}",
                    plan.path(output), setting("overwrite")));
  }
  const bool same_making = earlier.revision == now.revision && earlier.settings == now.settings;
  const bool same_sequel = loss.later_inputs || loss.own_samples || earlier.onward == now.onward;
  return same_making && same_sequel ? Verdict::kept : Verdict::kept_outdated;
}

Range times_spanned(const SeriesPlan& plan) {
  const StretchPlan& first = plan.stretches().front();
  const StretchPlan& last = plan.stretches().back();
  // A group that the end cuts short lies where its centre would.
  const double end = static_cast<double>(last.stretch().samples().end) + last.map()->result().axis.step.value_or(0);
  const Moment begin = first.moment_at(static_cast<double>(first.stretch().samples().begin - 1));
  return {interval_of(instant_of(begin).value_or(0), plan.every()) * plan.every(),
          instant_of(last.moment_at(end)).value_or(0) + 1};
}

std::vector<LapsedOutput> lapsed_among(const std::vector<std::string>& paths, const SeriesPlan& plan,
                                       const PathPattern& output, Range own, const Roster& roster) {
  std::set<std::optional<std::int64_t>> planned;
  for (Index each = 0; each < plan.outputs(); ++each) planned.insert(plan.cutout(each).name.time);
  std::multimap<std::string, const Part*> parts;
  for (Index place = own.begin; place < own.end; ++place) {
    parts.emplace(stem_of(plan.series().part(place).path), &plan.series().part(place));
  }
  std::vector<LapsedOutput> lapsed;
  for (const std::string& path : paths) {
    const std::optional<std::int64_t> time = output.time_in(path);
    if (!time || planned.contains(time) || path != output.path_of({.time = time})) continue;
    const std::optional<Lineage> earlier = read_lineage(path);
    if (!earlier || earlier->revision == 0 || earlier->settings != plan.settings_digest() || earlier->sources.empty() ||
        needed_and_gone(*earlier, roster).any())
      continue;
    const Lineage::Source& source = earlier->sources.front();
    const std::string moved = moved_along(source, *earlier, absolute_path(folder_of(path)));
    const auto [first, last] = parts.equal_range(stem_of(source.path));
    const auto found = std::find_if(first, last, [&](const auto& entry) {
      const Part& part = *entry.second;
      return part.own_digest == source.digest ||
             (part.reading == earlier->reading && is_either(part.path, source.path, moved));
    });
    if (found != last) lapsed.push_back({path, found->second->path});
  }
  return lapsed;
}

}  // namespace framepipe
