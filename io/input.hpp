// Opens the samples of any input through its driver, and works out what they are.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/claims/claim.hpp"
#include "io/stream.hpp"

namespace framepipe {

/// The role of one stored dimension. `complex` holds the real and imaginary parts.
enum class StoredRole : std::uint8_t { frame, vector, sample, complex };

/// "frame", "vector", "sample" and "complex", in the order of StoredRole.
const std::vector<std::string>& stored_role_names();

/// What the user said about an axis. Each value overrides the file's.
struct AxisOverride {
  std::optional<double> step;
  std::optional<double> start;
  std::string unit;  ///< Empty: the file's, else seconds (metres for `vector`) once a step is known.
  bool operator==(const AxisOverride&) const = default;
};

/// `input.tolerance`.
struct ClockTolerance {
  double value = 0;
  std::string unit;  ///< Empty for a count of samples.
  bool operator==(const ClockTolerance&) const = default;
};

/// `input.raw`: a file without a header.
struct RawLayout {
  std::string dtype;         ///< As NumPy writes it.
  std::vector<Index> shape;  ///< One size may be -1, for as many as the file holds.
  Index offset = 0;
  bool operator==(const RawLayout&) const = default;
};

/// The `input` section of a config, with values from the file already looked up.
struct InputOptions {
  std::string dataset;    ///< Empty: find it.
  std::string imaginary;  ///< A second dataset that holds the imaginary parts.
  std::vector<StoredRole> axes;
  PerRole<AxisOverride> overrides;
  std::optional<std::int64_t> start_time;
  std::vector<Index> lengths;
  std::optional<std::array<Index, 2>> trim;  ///< Rows dropped at the start and end of each stored block of time.
  bool calibrate = true;
  std::optional<ClockTolerance> tolerance;
  std::optional<RawLayout> raw;
  std::vector<double> positions;  ///< Rows of `position_columns` coordinates in m, one row per vector.
  Index position_columns = 0;     ///< 0 for a plain list.
  std::vector<Index> groups;
  bool operator==(const InputOptions&) const = default;
};

struct DatasetSummary {
  std::string path;
  std::vector<Index> shape;
  std::string dtype;
};

/// What a stream tells of the files behind it.
struct StreamOrigin {
  unsigned public_rights = 7;  ///< What they allow everyone: 4 read, 2 write.
  std::string file;            ///< Tells the first from any other file, if it holds more than the stream does.
};

/// What `info` shows beside the signal.
struct InputFacts {
  std::string format;  ///< "prodml", "framepipe", "unknown".
  DatasetSummary dataset;
  std::vector<StoredRole> axes;
  claims::Claims claims;                 ///< All that the file and the config state, and what holds.
  std::vector<std::string> notes;        ///< For the user, such as "took the first of 3 series".
  std::string truncation;                ///< What a file that is cut short lacks. A run warns of it.
  std::vector<std::string> other_files;  ///< Files besides the input that hold or describe its samples.
  std::vector<std::string> tables;       ///< The groups beside the samples of a framepipe output.
  StreamOrigin origin;
};

class InputSource : public Source {
 public:
  virtual const std::string& path() const = 0;
  virtual const InputFacts& facts() const = 0;

  /// After `finish`: the side arrays that came down a pipe, which belong in the next output.
  virtual std::vector<SideArray> side_arrays() const { return {}; }
};

struct Driver;
using Drivers = std::vector<const Driver*>;

/// In the order in which they are asked.
const Drivers& all_drivers();

/// "-" is standard input. Throws RunError for a bad file, and UsageError for options that do not fit it.
std::unique_ptr<InputSource> open_input(const std::string& path, const InputOptions& options,
                                        const Drivers& drivers = all_drivers());

/// Likewise, but also a file that contradicts itself: its facts then have disputes. Not for reading samples.
std::unique_ptr<InputSource> inspect_input(const std::string& path, const InputOptions& options,
                                           const Drivers& drivers = all_drivers());

/// Whether a driver takes `path` for its own. A folder then is one recording, and not a set of them.
bool is_container(const std::string& path, const Drivers& drivers = all_drivers());

/// Of the files that a folder stands for, in lower case and with the dot.
std::vector<std::string> input_suffixes(const Drivers& drivers = all_drivers());

/// Every numeric dataset of a file, largest first. A stream has none.
std::vector<DatasetSummary> list_datasets(const std::string& path, const Drivers& drivers = all_drivers());

/// A dataset, an attribute of `object`, or a column of a text table.
struct ValueLocation {
  std::string object;
  std::string attribute;  ///< Empty for a dataset.
  std::string samples;    ///< `input.dataset`. A list of channels comes in the order that those samples have them.
  std::string column;     ///< Its name, or its number from 1.
};

/// Either numbers or text.
struct StoredValue {
  std::vector<Index> shape;
  std::vector<double> numbers;
  std::vector<double> imaginary;        ///< As long as `numbers` for complex values, else empty.
  std::optional<std::int64_t> integer;  ///< The first number exactly, if stored as an integer.
  std::vector<std::string> texts;
  std::string unit;                ///< From `read_value`: what the file states beside it, as written.
  std::vector<std::string> files;  ///< From `read_value`: those that it depends on.
};

StoredValue read_value(const std::string& path, const ValueLocation& location, const Drivers& drivers = all_drivers());

}  // namespace framepipe
