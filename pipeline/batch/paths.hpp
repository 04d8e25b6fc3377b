// Which files a batch reads, and where each result goes.
#pragma once

#include <string>
#include <vector>

#include "pipeline/config/config.hpp"

namespace framepipe {

/// Expands patterns and folders, each in natural order, and drops repeats, such as both files of a pair. A plain name
/// stays even if no file has it. `raw` is whether `input.raw` is set.
std::vector<std::string> expand_inputs(const std::vector<GivenPath>& paths, bool raw);

/// An input's name, as {stem} gives it.
std::string stem_of(const std::string& input);

/// Without "." and "..", but with its symbolic links.
std::string absolute_path(const std::string& path);

/// A path that may hold {stem}, and "[{]" or "[*]" for those characters themselves.
class PathPattern {
 public:
  /// A folder stands for FOLDER/{stem} with the `extension`.
  PathPattern(std::string text, const char* extension);
  bool per_input() const;
  std::string for_input(const std::string& input) const { return for_stem(stem_of(input)); }
  std::string for_stem(const std::string& stem) const;
  /// The files that it gives for any stem, in natural order.
  std::vector<std::string> existing() const;

 private:
  std::string text_;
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

/// Creates a folder and those above it, if missing.
void make_folder(const std::string& folder);

}  // namespace framepipe
