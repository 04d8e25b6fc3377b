// The newest inputs of a recording that is being watched, which a batch takes for the end of a longer one.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pipeline/batch/series_plan.hpp"
#include "pipeline/batch/timeline.hpp"

namespace framepipe {

/// Long enough for any stage. An uneven axis takes memory for each sample.
constexpr Index endless_length(bool even) { return Index{1} << (even ? 36 : 24); }

/// It lasts from batch to batch, so that each costs what the new files do, however long the recording has become.
class Window {
 public:
  explicit Window(const Config& config) : config_(config) {}

  /// Opens a file that has come or changed. Its notes go to the journal.
  const Part& add(const std::string& path, Journal& journal);
  /// Takes one that cannot be read, or not yet.
  void add_hole(const std::string& path);
  void remove(const std::string& path);

  /// Whether a batch has anything to do. With `last`, no output waits for files to come.
  bool begin_round(bool last);
  std::vector<std::string> inputs();
  /// After the batch. If an output lacked older inputs, the window grows, and the batch must be run again.
  bool was_wide_enough();

  // For the batch.

  bool is_hole(const std::string& path) const { return holes_.contains(path); }
  const Part& part(const std::string& path);
  /// The `damaged` inputs are holes from the next batch on.
  void survey(const Timeline& timeline, const std::set<std::string>& damaged);
  /// Gives the series its past. `find` does so from earlier outputs, which costs more.
  void place(Series& series, const PathPattern& output, FunctionRef<void()> find);
  /// Whether the output may have changed, and all that it depends on is here.
  bool is_due(const SeriesPlan& plan, Index output);
  /// The latter alone. An output that lacks later files is held back for them. Several threads may call at once.
  bool has_all_for(const SeriesPlan& plan, Index output);
  /// The outputs on the clock that the plan may have lost. `list` gives all that exist, which costs more.
  std::vector<std::string> may_have_lapsed(FunctionRef<std::vector<std::string>()> list) const;
  /// What to assume of the longest stretch, which need not be in the window.
  Index longest_stretch() const { return endless_length(has_grid_); }

 private:
  /// Files go by their starts, and then by name.
  struct Key {
    double start = 0;
    std::string path;
    bool operator<(const Key& other) const;
  };
  struct Placement {
    GridPlace place;
    std::optional<Moment> recording_start;
  };
  struct File {
    std::map<std::string, Placement> placements;  ///< By the outputs' pattern.
    std::optional<Key> needed_from;               ///< The earliest file whose output depends on it.
  };

  Key key_of(const std::string& path) const { return {starts_.at(path), path}; }
  bool is_live(const Series& series) const;
  /// False if the window has all there is. Otherwise it grows.
  bool lacks_before(const Series& series);
  /// Keeps the output back if more samples would change it.
  bool holds_back(const SeriesPlan& plan, Index output);
  void keep_from(const std::string& path);
  void remember(const Series& series, const std::string& pattern);

  const Config& config_;
  PartOpener opener_;
  std::mutex mutex_;
  std::map<std::string, double> starts_;
  std::map<Key, File> files_;
  std::map<std::string, Part> opened_;  ///< Those in the window.
  std::set<std::string> holes_;
  bool has_grid_ = true;  ///< Whether a batch can begin at any file.
  Index margin_ = 2;      ///< Files before the first that matters.
  /// Up to this file, an output may have an earlier version under another name.
  std::optional<Key> renamed_to_;

  // Of the round.
  std::optional<Key> changed_from_;
  Key oldest_;  ///< Of the files that the batch uses.
  Key newest_;
  bool cut_ = false;  ///< Whether there are files before the window.
  bool last_ = false;
  std::set<std::string> damaged_;
  bool too_narrow_ = false;

  struct Held {
    std::set<std::string> outputs;
    std::optional<Key> from;
  };
  Held held_;
  Held still_held_;
};

}  // namespace framepipe
