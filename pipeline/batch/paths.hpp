// Which files a batch reads, and where each result goes.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "pipeline/batch/patterns.hpp"
#include "pipeline/config/config.hpp"

namespace framepipe {

/// Expands patterns and folders, each in natural order, and drops repeats, such as both files of a pair. A plain name
/// stays even if no file has it. `raw` is whether `input.raw` is set.
std::vector<std::string> expand_inputs(const std::vector<GivenPath>& paths, bool raw);

/// A given path, for one who walks the folders.
InputPattern input_pattern(const GivenPath& given, bool raw);

/// An input's name, as {stem} gives it.
std::string stem_of(const std::string& input);

/// Without "." and "..", but with its symbolic links.
std::string absolute_path(const std::string& path);

/// What tells an output from the others.
struct OutputName {
  std::string stem;
  std::optional<std::int64_t> time;  ///< Nanoseconds since 1970.
};

/// A path that may hold {stem} and {time}, and "[{]" or "[*]" for those characters themselves.
class PathPattern {
 public:
  /// A folder stands for FOLDER/{stem} with the `extension`, or FOLDER/{time} for outputs that are cut `by_clock`.
  PathPattern(std::string text, const char* extension, bool by_clock = false);
  /// Whether it gives many paths.
  bool per_input() const { return has_stem() || has_time(); }
  bool has_stem() const;
  bool has_time() const;

  /// Without a time, {time} stays as it is.
  std::string path_of(const OutputName& name) const;
  std::string for_input(const std::string& input) const { return for_stem(stem_of(input)); }
  std::string for_stem(const std::string& stem) const { return path_of({stem}); }
  /// What all its paths begin with.
  std::string fixed_part() const;
  /// The files that it gives for any name, in natural order.
  std::vector<std::string> existing() const;
  /// The time in one of those, unless a stem comes before it.
  std::optional<std::int64_t> time_in(const std::string& path) const;

 private:
  std::string text_;
};

/// Paths that hold a time are known only once their inputs are planned, so they are checked one at a time.
class PathClaims {
 public:
  void add_inputs(const std::vector<std::string>& inputs);
  /// Throws UsageError if `path` is an input, or the output of another one. Several threads may call at once.
  void claim(const std::string& path, const std::string& input);

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> owners_;  ///< Empty for an input.
};

/// Throws UsageError if two inputs share an output, or if an output would replace another input.
/// `outputs` has one path for each input. An output may be its own input, unless `why_not_in_place` gives a reason.
void check_outputs(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                   const std::string& why_not_in_place);

/// Throws UsageError if one of `paths`, which `option` gave, is one of `others`. Each of those is `what`: "an output".
void check_apart(const std::string& option, const std::vector<std::string>& paths, const char* what,
                 const std::vector<std::string>& others);

/// Throws UsageError if a path to be `written` is another file of an input's recording, such as its header.
void check_spares_companions(const std::vector<std::string>& inputs, const std::vector<std::string>& written);

/// Where `output.plot: true` draws an output.
std::string picture_beside(const std::string& output);

/// The nearest existing folder above `output`, or the temporary folder for a pipe.
std::string folder_beside(const std::string& output);

/// The `given` folder for scratch files, or else that one.
std::string scratch_beside(const std::string& given, const std::string& output);

/// Creates a folder and those above it, if missing.
void make_folder(const std::string& folder);

}  // namespace framepipe
