#include "pipeline/batch/batch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/setting.hpp"
#include "base/text.hpp"
#include "io/standard_stream.hpp"
#include "pipeline/batch/schedule.hpp"
#include "pipeline/batch/turns.hpp"

namespace framepipe {
namespace {

std::vector<std::string> inputs_of(const Config& config, const std::vector<std::string>& given,
                                   const RunOptions& options) {
  std::vector<std::string> inputs = expand_inputs(input_paths(config, given), config.reads_raw());
  if (std::ranges::none_of(inputs, is_standard_stream)) return inputs;
  if (inputs.size() > 1) throw UsageError("standard input (-) must be the only input");
  if (options.resume)
    throw UsageError(setting("resume") + " cannot tell whether a pipe has changed; use " + setting("overwrite"));
  return inputs;
}

std::vector<std::string> paths_for(const PathPattern& pattern, const std::vector<std::string>& inputs, bool joined) {
  std::vector<std::string> paths;
  if (pattern.has_time()) return paths;
  for (const std::string& input : inputs) {
    if (paths.empty() || pattern.per_input() || !joined) paths.push_back(pattern.for_input(input));
  }
  return paths;
}

void check_intervals(const PathPattern& pattern, const char* key) {
  if (pattern.has_time() && !pattern.has_stem()) return;
  throw UsageError(
      fmt::format("with output.every, files are named by their intervals; put {{time}} in {}, and no {{stem}}", key));
}

/// That of the first table, which stands for all.
PathPattern table_pattern(const Config& config) {
  const std::string first = config.first_table();
  return {TablePaths(config.tables_path(), config.every() > 0).pattern_of(first.empty() ? "table" : first), ".csv"};
}

PathPattern pattern_of(const Config& config, const std::string& given, const std::string& key) {
  const std::string path = given.empty() ? config.output_path() : given;
  if (!path.empty()) return {path, output_suffix(config.output_format()), config.every() > 0};
  if (!config.tables_path().empty()) return table_pattern(config);
  if (key != "output") throw UsageError(key + " has no output; give it a path, or tables");
  throw UsageError("there is no output; set output.path in the config, or pass " + setting("output"));
}

bool has_only_tables(const Config& config, const std::string& given) {
  return given.empty() && config.output_path().empty();
}

/// Refuses paths that an output's tables cannot have. Returns those that are not the output's own.
std::vector<std::string> checked_tables(const Config& config, const PathPattern& output, bool only_tables,
                                        const std::vector<std::string>& inputs, const RunOptions& options) {
  if (config.tables_path().empty()) return {};
  if (config.first_table().empty() && !is_standard_stream(inputs.front())) refuse_no_tables();
  if (only_tables && config.plots())
    throw UsageError("output.plot draws the samples; set output.path, or leave it out");
  const PathPattern tables = table_pattern(config);
  if (tables.has_time() != output.has_time() || (tables.per_input() != output.per_input() && inputs.size() > 1) ||
      (config.every() > 0 && tables.has_stem())) {
    throw UsageError(
        "an output's tables are cut as its samples are; put {stem} or {time} in both paths or in neither, or make the "
        "tables an entry of outputs");
  }
  const std::vector<std::string> paths = paths_for(tables, inputs, config.continuous());
  check_outputs(inputs, paths, "which is no table");
  check_spares_companions(inputs, paths);
  if (!options.report.empty()) check_apart(setting("report"), {options.report}, "a table", paths);
  if (only_tables) return {};
  return tables.has_time() ? std::vector{tables.for_input(inputs.front())} : paths;
}

/// Refuses paths that one output cannot have. Returns those of all that it writes, with {time} left as it is.
std::vector<std::string> checked_paths(const Config& config, const PathPattern& output,
                                       const std::vector<std::string>& inputs, const RunOptions& options, bool alone) {
  const bool joined = config.continuous() && inputs.size() > 1;
  if (config.every() > 0) {
    check_intervals(output, "the output path");
    if (!joined && inputs.size() > 1)
      throw UsageError("output.every cuts one recording; join the inputs with " + setting("input.continuous", "true"));
  }

  std::string why_not_in_place;
  if (options.resume) why_not_in_place = "which a later " + setting("resume") + " would process a second time";
  if (!alone) why_not_in_place = "which the other outputs still need";
  if (joined) why_not_in_place = "which its neighbours in a continuous recording still need";
  const std::vector<std::string> outputs = paths_for(output, inputs, joined);
  check_outputs(inputs, outputs, why_not_in_place);
  check_spares_companions(inputs, outputs);
  if (config.plots() && is_standard_stream(output.for_input(inputs.front()))) {
    throw UsageError("output.plot draws the output file, and a pipe has none; add " + setting("output.plot", "false"));
  }
  std::vector<std::string> pictures;
  if (!config.plot_path().empty()) {
    const PathPattern picture(config.plot_path(), ".png", config.every() > 0);
    if (config.every() > 0) check_intervals(picture, "output.plot");
    if (picture.has_time() && !output.has_time())
      throw UsageError("output.plot can hold {time} only if the output path does");
    if (const std::string name = lower_case(picture.for_input(inputs.front()));
        !name.ends_with(".png") && !name.ends_with(".gif")) {
      throw UsageError("pictures are PNG or GIF files; give output.plot a name that ends in .png or .gif, or a folder");
    }
    pictures = paths_for(picture, inputs, outputs.size() == 1);
  } else if (config.plots()) {
    std::transform(outputs.begin(), outputs.end(), std::back_inserter(pictures), picture_beside);
  }
  if (!pictures.empty()) check_outputs(inputs, pictures, "which is no picture");
  check_apart("output.plot", pictures, "an output", outputs);
  std::vector<std::string> files;
  for (const std::string& path : output.has_time() ? std::vector{output.for_input(inputs.front())} : outputs) {
    std::ranges::move(files_of_output({.path = path, .format = config.output_format()}), std::back_inserter(files));
  }
  if (!options.report.empty()) {
    check_apart(setting("report"), {options.report}, "an output", files);
    check_apart(setting("report"), {options.report}, "a picture", pictures);
  }
  std::ranges::move(pictures, std::back_inserter(files));
  return files;
}

}  // namespace

std::vector<GivenPath> input_paths(const Config& config, const std::vector<std::string>& given) {
  std::vector<GivenPath> paths = given.empty() ? config.input_paths() : std::vector<GivenPath>{};
  for (const std::string& text : given) paths.push_back({text, {}});
  if (paths.empty()) throw UsageError("there is no input; set input.path in the config, or name files after it");
  return paths;
}

Report run_batch(const Config& config, const std::vector<std::string>& given_inputs, const std::string& given_output,
                 const RunOptions& options, Window* window) {
  if (config.has_outputs() && !given_output.empty()) {
    throw UsageError("each entry of outputs names its own path; leave out " + setting("output"));
  }
  const std::vector<const Config*> configs = config.per_output();
  const auto key_of = [&](std::size_t i) { return config.has_outputs() ? fmt::format("outputs.{}", i) : "output"; };
  std::vector<PathPattern> patterns;
  patterns.reserve(configs.size());
  for (const Config* each : configs) patterns.push_back(pattern_of(*each, given_output, key_of(patterns.size())));
  if (options.watch && !std::ranges::all_of(patterns, &PathPattern::per_input)) {
    throw UsageError(setting("watch") + " would never finish one output for all; put {stem} or {time} in its path");
  }
  // Before the inputs are listed, since more may come while it waits.
  const Turns turns = config.continuous() ? take_turns(patterns, "", options.shard, options) : Turns();
  const std::vector<std::string> inputs = window != nullptr ? given_inputs : inputs_of(config, given_inputs, options);
  std::vector<std::string> taken;
  for (std::size_t i = 0; i < configs.size(); ++i) {
    std::vector<std::string> own = checked_paths(*configs[i], patterns[i], inputs, options, configs.size() == 1);
    const std::vector<std::string> tables =
        checked_tables(*configs[i], patterns[i], has_only_tables(*configs[i], given_output), inputs, options);
    check_apart("output.tables", tables, "an output", own);
    own.insert(own.end(), tables.begin(), tables.end());
    if (i > 0) check_apart(key_of(i), own, "a file of an earlier entry", taken);
    std::ranges::move(own, std::back_inserter(taken));
  }
  if (!options.report.empty()) {
    check_apart(setting("report"), {options.report}, "an input", inputs);
    check_spares_companions(inputs, {options.report});
  }
  if (!options.dry_run) make_folder(options.scratch);

  Journal journal(options.monitor, configs.size());
  Executor executor(config, options, journal);
  if (config.plots() && !options.plot) journal.warn("", "only the command draws output.plot, so there is no picture");
  std::deque<Batch> joined;
  std::deque<Batch> separate;
  for (std::size_t i = 0; i < configs.size(); ++i) {
    // Under --resume, even one file may be what is left of a longer recording.
    const bool joins =
        options.resume ? config.continuous() || configs[i]->every() > 0 : config.continuous() && inputs.size() > 1;
    Batch& batch = (joins ? joined : separate).emplace_back(*configs[i], options, patterns[i], journal, executor);
    batch.key = key_of(i);
    batch.window = window;
    batch.only_tables = has_only_tables(*configs[i], given_output);
    if (const std::string path = configs[i]->tables_path(); !path.empty())
      batch.tables.emplace(path, configs[i]->every() > 0);
    if (patterns[i].has_time()) batch.claims.add_inputs(inputs);
  }
  bool interrupted = false;
  try {
    if (!joined.empty()) run_joined(joined, config.shared_stages(), inputs);
    if (!separate.empty()) run_separately(separate, config.shared_stages(), inputs);
  } catch (const Interrupted&) {
    interrupted = true;
  }
  Report report = executor.take_report();
  report.interrupted = interrupted;
  return report;
}

}  // namespace framepipe
