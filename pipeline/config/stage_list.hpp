// The `stages` list of a config, and the chain that it makes for one input.
#pragma once

#include "pipeline/config/node.hpp"
#include "pipeline/config/reference.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {

/// A stage's `TooShort` along sample, with its place in the config.
class RecordingTooShort : public ConfigError {
 public:
  RecordingTooShort(const Location& location, const std::string& message, bool in_window)
      : ConfigError(location, message), in_window_(in_window) {}
  /// Whether an earlier stage had chosen its points by time.
  bool in_window() const { return in_window_; }

 private:
  bool in_window_;
};

/// A stage's `OutsideLine` likewise, or a window in time that leaves this line too little for a later stage.
class NothingInLine : public ConfigError {
 public:
  explicit NothingInLine(const ConfigError& cause) : ConfigError(cause) {}
};

/// In any letter case. Throws ConfigError with the nearest name.
const StageInfo& find_stage(const ConfigNode& name);

class StageList {
 public:
  static constexpr Range all{0, INT64_MAX};

  StageList() = default;
  /// Checks everything that needs no data. `list` may be null.
  explicit StageList(const ConfigNode& list);

  /// Adds the stages to `chain`, and returns them resolved: a list of {name: options}.
  ConfigNode plan(Chain& chain, const Lookup& lookup, Range stages = all) const;
  /// Only asks for the values that they take from files.
  void look_up(const Lookup& lookup) const;
  /// The `name` of the first stage that has one, which only those with a table do. Empty if there is none.
  std::string first_table() const;
  bool has_own_step() const { return !own_steps_.empty(); }

 private:
  struct Entry {
    const StageInfo* info;
    Location location;
    ConfigNode options;
  };
  /// The stage with its options set, and those options resolved.
  static std::pair<std::unique_ptr<Stage>, ConfigNode> bound(const Entry& entry, const Lookup& lookup,
                                                             const std::string& data_unit = "");

  std::vector<Entry> entries_;
  std::vector<std::shared_ptr<const StageInfo>> own_steps_;  ///< What the entries of a caller's own steps point to.
};

}  // namespace framepipe
