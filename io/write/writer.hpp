// A writer makes one kind of output. Each is a file or a folder here, and one line in writers.inc.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/output.hpp"

namespace framepipe {

/// An output that can be written, and of which nothing exists yet.
struct PlannedOutput {
  std::function<std::unique_ptr<Sink>()> start;  ///< Called at most once, while the arguments of `plan` live.
  Index other_bytes = 0;                         ///< Of all but the samples, roughly.
  std::vector<std::string> warnings;
};

/// Unless its access is sequential, its place, its room on the disk and its inputs' safety are checked for it.
struct Writer {
  /// Whether the output is of its kind. If null, `format` and `suffixes` tell.
  bool (*probe)(const OutputOptions& options) = nullptr;

  /// Refuses what the format cannot hold. `input` may be null.
  PlannedOutput (*plan)(const OutputOptions& options, const Signal& signal, const InputSource* input) = nullptr;

  /// What an earlier output recorded of `OutputOptions::fingerprint`. Nothing for a file that it did not write,
  /// whatever its name. Null if it cannot be resumed.
  std::optional<std::string> (*read_fingerprint)(const std::string& path) = nullptr;

  // Both are null for a format without `layout: source`, which then never replaces its input.
  bool (*can_copy)(const InputSource& input) = nullptr;
  bool (*holds_copy)(const std::string& path) = nullptr;

  Access access;

  const char* format = "";            ///< Its name in `output.format`.
  std::vector<std::string> suffixes;  ///< In lower case, the usual one first.

  /// The files beside the output at `path`: those that it always has, and any that it has now. Null if there are none.
  std::vector<std::string> (*companions)(const std::string& path) = nullptr;

  /// For an output that is a folder: refuses to replace one that holds anything else. Null for a file.
  void (*check_folder)(const std::string& path) = nullptr;

  bool holds_tables = false;
};

const Writer& writer_for(const OutputOptions& options, const Writers& writers = all_writers());

#define FRAMEPIPE_WRITER(name) const Writer& name();
#include "io/write/writers.inc"
#undef FRAMEPIPE_WRITER

}  // namespace framepipe
