// A whole config: checked once without data, then resolved for each input.
#pragma once

#include "pipeline/config/sections.hpp"
#include "pipeline/config/stage_list.hpp"

namespace framepipe {

/// A path or pattern, and where it was written, which decides what it is relative to.
struct GivenPath {
  std::string text;
  Location location;
};

struct ResolvedInput {
  InputOptions options;
  ConfigNode keys;
};

/// What the config comes to for one recording.
struct Recipe {
  Chain chain;
  OutputOptions output;
  /// The resolved config, less the keys that do not change the result: paths, `sync`, `plot` and `tables`.
  ConfigNode settings;

  /// The text for the history: a config that makes the same output again. `output_path` may be empty.
  std::string history(const std::vector<std::string>& inputs, const std::string& output_path) const;
};

/// What to plan, where that is not all stages on a whole recording.
struct PlanScope {
  LinePlace place;
  Range stages = StageList::all;  ///< The recipe's `settings` list only these.
};

class Config {
 public:
  /// Each override is the KEY=VALUE of a --set. Throws UsageError for every mistake that shows without data.
  Config(ConfigNode root, const std::vector<std::string>& overrides);
  static Config load(const std::string& path, const std::vector<std::string>& overrides);
  /// From the stage words of a command line, which may be none.
  static Config from_arguments(const std::vector<std::string>& words, const std::vector<std::string>& overrides);

  /// As given, with the overrides.
  const ConfigNode& tree() const { return tree_; }
  /// The same with paths that are relative to the current folder, and no longer to the config's.
  ConfigNode detached_tree() const;
  /// The files that options take their values from, other than the input.
  std::vector<std::string> named_files() const;
  bool has_own_step() const;

  /// For each entry of `outputs`, the config that would make it alone. Without that key, this one.
  std::vector<const Config*> per_output() const;
  bool has_outputs() const { return !outputs_.empty(); }
  /// The number of stages that all outputs start with.
  std::size_t shared_stages() const;

  std::vector<GivenPath> input_paths() const;
  /// A pattern, relative to the current folder; empty if not given.
  std::string output_path() const;
  /// Likewise; also empty where each picture is named after its output.
  std::string plot_path() const;
  /// Likewise, with {name}.
  std::string tables_path() const;
  std::string first_table() const { return stages_.first_table(); }
  std::string output_format() const { return output_.format(); }
  bool plots() const;
  bool continuous() const { return input_.continuous; }
  /// Whether gaps in time are missing values within one array.
  bool fills_gaps() const { return input_.gaps == InputSection::Gaps::missing; }
  /// `output.every` in nanoseconds, or 0.
  std::int64_t every() const;
  /// Whether `input.raw` says how every input is read, whatever it holds.
  bool reads_raw() const { return input_.raw.given; }
  /// Whether the config states one start time for all inputs, rather than where each one has its own.
  bool fixes_start_time() const;

  ResolvedInput resolve_input(const Lookup& lookup) const;
  /// Asks for the values that `recipe` would take from files, and plans nothing.
  void look_up_values(const ResolvedInput& input, const Lookup& lookup) const;
  /// `precision` replaces the config's.
  Recipe recipe(const Signal& stored, const Decoding& decoding, const ResolvedInput& input, const Lookup& lookup,
                std::optional<Scalar> precision = {}, const PlanScope& scope = {}) const;

 private:
  ConfigNode tree_;
  ConfigNode input_keys_;
  ConfigNode output_keys_;
  TopSection top_;
  InputSection input_;
  OutputSection output_;
  StageList stages_;
  std::vector<Config> outputs_;
};

}  // namespace framepipe
