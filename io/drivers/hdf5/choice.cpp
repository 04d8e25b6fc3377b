#include "io/drivers/hdf5/choice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/drivers/datasets.hpp"
#include "io/formats/cf.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/trail.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

constexpr std::size_t most_rivals = 64;

/// Only `*` is special.
bool matches(std::string_view pattern, std::string_view name) {
  const std::size_t first = pattern.find('*');
  const std::size_t last = pattern.rfind('*');
  if (!name.starts_with(pattern.substr(0, first))) return false;
  name.remove_prefix(first);
  for (std::size_t star = first; star != last;) {
    const std::size_t next = pattern.find('*', star + 1);
    const std::size_t found = name.find(pattern.substr(star + 1, next - star - 1));
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found + next - star - 1);
    star = next;
  }
  return name.ends_with(pattern.substr(last + 1));
}

/// A link that leads nowhere is an error: skipping it would drop a member of a stack unseen.
Node follow(const Node& group, const std::string& name) {
  Node child = group[name];
  const std::string target = child ? "" : group.link_target(name);
  if (!target.empty()) child.fail(fmt::format("is a link to {}, which is missing or unreadable. Restore it.", target));
  return child;
}

std::vector<Node> find_datasets(const Node& root, const std::string& pattern) {
  std::vector<Node> found{root};
  for (std::size_t begin = pattern.find_first_not_of('/'); begin != std::string::npos;) {
    const std::size_t end = pattern.find('/', begin);
    const std::string part = pattern.substr(begin, end - begin);
    const bool wild = part.find('*') != std::string::npos;
    std::vector<Node> next;
    for (const Node& group : found) {
      for (const std::string& name : wild ? group.child_names() : std::vector{part}) {
        if (wild && !matches(part, name)) continue;
        if (Node child = follow(group, name)) next.push_back(std::move(child));
      }
    }
    found = std::move(next);
    begin = pattern.find_first_not_of('/', end);
  }
  std::erase_if(found, [](const Node& node) { return !node.is_dataset(); });
  return found;
}

std::vector<DatasetSummary> numeric_datasets(const Node& root, bool all_must_open = false) {
  std::vector<DatasetSummary> found;
  const std::string error = root.walk([&](const Node& node) {
    const auto type = hdf5::stored_type_of(node);
    if (!type || node.has_attribute("MATLAB_empty") || node.text("MATLAB_class") == "char") return;
    found.push_back({node.path(), node.dims(), name_of(type->type)});
  });
  if (all_must_open && !error.empty()) throw RunError(error + " If the samples are elsewhere, set input.dataset.");
  return largest_first(std::move(found));
}

[[noreturn]] void refuse_dead_end(const Node& node, const std::string& problem) {
  node.fail(problem + ". Restore that, or set input.dataset if the samples are elsewhere.");
}

/// A format's search must not settle for `found` where it could not see what comes before it.
void require_full_view(const hdf5::Trail& search, const std::string& found) {
  const auto top_group = [](const std::string& path) { return path.substr(0, path.find('/', 1)); };
  for (const auto& [node, problem] : search.dead_ends()) {
    if (node.name() == "timestamps") continue;  // They hide no samples, and stop a run that needs them.
    if (node.path() != found && !natural_less(top_group(found), top_group(node.path()))) refuse_dead_end(node, problem);
  }
}

bool mentions(const std::string& name, std::initializer_list<const char*> words) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(words, [&](const char* word) { return lower.find(word) != std::string::npos; });
}

bool names_samples(const std::string& name) {
  return mentions(name, {"data", "raw", "sample", "signal", "trace", "record", "waveform"}) &&
         !mentions(name, {"meta"});
}

/// A link is passed over if the names show that `found` is the samples and the link is not. A soft link can only have
/// led to something that was deleted, so there it is enough that `found` is no table of positions or times.
bool may_hide_samples(const Node& root, const Node& link, const Node& found) {
  const std::optional<hdf5::Link> target = link ? std::nullopt : hdf5::read_link(root, link.path());
  if (!target || !found || found.dims().empty() || names_samples(link.name())) return true;
  if (found.dims().back() <= 3 && !names_samples(found.name())) return true;
  if (mentions(found.name(), {"pos", "dist", "coord", "chan", "time", "rate"})) return true;
  return !target->file.empty() && !names_samples(found.name());
}

/// Throws if a dead end of a search by size may hide the samples. Gives a note for each of the others.
std::vector<std::string> pass_dead_ends(const hdf5::Trail& search, const Node& root, const Node& found) {
  std::vector<std::string> notes;
  // Looking at `found` may lengthen the trail.
  for (const auto& [node, problem] : std::vector(search.dead_ends())) {
    if (found && node.path() == found.path()) continue;
    if (may_hide_samples(root, node, found)) refuse_dead_end(node, problem);
    notes.push_back(fmt::format("passing over {}: it {}", node.path(), problem));
  }
  return notes;
}

/// Leaves out those that only describe another, unless there are no others.
void drop_helpers(const Node& root, std::vector<DatasetSummary>& candidates) {
  if (candidates.size() < 2) return;
  // Far smaller ones are no rivals, and would be slow to look at in a file of many.
  std::vector<Node> rivals;
  for (std::size_t i = 0; i < std::min(candidates.size(), most_rivals); ++i) rivals.push_back(root[candidates[i].path]);
  const std::set<std::string> helpers = formats::cf::helpers_among(rivals);
  const auto is_helper = [&](const DatasetSummary& candidate) { return helpers.contains(candidate.path); };
  const auto first = std::ranges::find_if_not(candidates, is_helper);
  // A list of times does not describe what is much shorter than it.
  if (first != candidates.end() && 4 * product(first->shape) > product(candidates[0].shape)) {
    std::erase_if(candidates, is_helper);
  }
}

ChosenDataset choose_by_size(const Node& root) {
  const hdf5::Trail search;
  std::vector<DatasetSummary> candidates = numeric_datasets(root, true);
  const bool alone = candidates.size() == 1;
  drop_helpers(root, candidates);
  const Node samples = candidates.empty() ? Node() : root[candidates[0].path];
  std::vector<std::string> notes = pass_dead_ends(search, root, samples);
  require_clear_leader(root.file(), candidates);
  return {samples.path(),
          {samples},
          &formats::format_shown_by(root, samples),
          alone ? "the only numeric dataset" : "by far the largest dataset that describes no other",
          std::move(notes)};
}

const formats::Format* format_claiming(const Node& root, const Node& dataset) {
  const hdf5::Identity identity = dataset.identity();
  for (const formats::Format* format : formats::all_formats()) {
    for (const std::string& pattern : format->find(root)) {
      for (const Node& member : find_datasets(root, pattern)) {
        if (member.identity() == identity) return format;
      }
    }
  }
  return &formats::format_shown_by(root, dataset);
}

}  // namespace

std::vector<Node> require_datasets(const Node& root, const std::string& pattern, const std::string& key) {
  std::vector<Node> found = find_datasets(root, pattern);
  if (!found.empty()) return found;
  const std::vector<DatasetSummary> candidates = numeric_datasets(root);
  std::vector<std::string> paths;
  paths.reserve(candidates.size());
  for (const DatasetSummary& candidate : candidates) paths.push_back(candidate.path);
  const std::string remedy = paths.empty()
                                 ? "The file has no numeric datasets."
                                 : fmt::format("Did you mean {}? Set {} to one of:{}",
                                               printable(nearest_name(pattern, paths)), key, listing(candidates));
  throw UsageError(fmt::format("{}: {} {}. {}", root.file(), printable(pattern),
                               root[pattern].is_group() ? "is a group, not a dataset" : "names no dataset", remedy));
}

ChosenDataset choose_samples(const Node& root, const std::string& wanted) {
  if (!wanted.empty()) {
    ChosenDataset choice{root.path_of(wanted), require_datasets(root, wanted, "input.dataset"), nullptr,
                         "input.dataset"};
    choice.format = format_claiming(root, choice.members.front());
    return choice;
  }
  for (const formats::Format* format : formats::all_formats()) {
    const hdf5::Trail search;
    const std::vector<std::string> paths = format->find(root);
    if (paths.empty()) continue;
    require_full_view(search, paths[0]);
    ChosenDataset choice{paths[0], require_datasets(root, paths[0], "input.dataset"), format,
                         "the format's definition"};
    if (paths.size() > 1) {
      choice.notes.push_back(fmt::format("reading {}, the first of {} sets of samples; input.dataset chooses another",
                                         paths[0], paths.size()));
    }
    return choice;
  }
  return choose_by_size(root);
}

std::vector<DatasetSummary> list_hdf5_datasets(const std::string& path) {
  return numeric_datasets(hdf5::open_file(path));
}

}  // namespace framepipe
