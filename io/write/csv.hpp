// A table as text, with NAME.csv.json beside it for its history and fingerprint.
#pragma once

#include <span>

#include "io/output.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {

/// A dimension of a table's columns, which becomes a column of indices.
struct CsvIndex {
  std::string name;
  Index first = 0;
};

/// Refuses what would stop the table at `options.path` from appearing, and writes nothing.
void check_csv(const OutputOptions& options, const InputSource* input);

class CsvFile {
 public:
  /// Of the options, the path, `inputs`, `overwrite` and `sync` count.
  CsvFile(OutputOptions options, const InputSource* input);

  /// The columns have one shape. Those of the first call make the header, and later ones are matched by name.
  /// One named `time` holds nanoseconds since 1970.
  void append(std::span<const SideArray> columns, const std::vector<CsvIndex>& indices = {});
  void publish(const std::string& fingerprint, const std::vector<std::string>& history);

 private:
  void write_header(std::span<const SideArray> columns, const std::vector<CsvIndex>& indices);
  void write(std::string_view text);

  OutputOptions options_;
  unsigned rights_;
  PendingFile file_;
  Index bytes_ = 0;
  std::vector<std::string> names_;
};

}  // namespace framepipe
