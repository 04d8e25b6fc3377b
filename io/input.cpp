#include "io/input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/driver.hpp"
#include "io/file_stamp.hpp"
#include "io/recordings.hpp"
#include "io/text/table.hpp"

namespace framepipe {
namespace {

const Driver* find_driver(const Candidate& candidate, const Drivers& drivers) {
  const auto found = std::ranges::find_if(drivers, [&](const Driver* driver) { return driver->probe(candidate); });
  return found == drivers.end() ? nullptr : *found;
}

[[noreturn]] void refuse_unknown(const Candidate& file) {
  if (file.head.starts_with("CDF")) {
    throw RunError(file.path + ": classic netCDF is not HDF5. Convert it with `nccopy -k nc4`.");
  }
  throw RunError(fmt::format(
      "{}: not an HDF5 file, nor of another known format{}. Check the path, or describe a file without a header by "
      "input.raw, as in {{dtype: int16, shape: [-1, 384], offset: 0}}.",
      file.path, file.suffix == ".bin" ? ", and no .meta of SpikeGLX or .bin.json of framepipe lies beside it" : ""));
}

/// HDF5 is left with what shows no bytes, since it can say what is wrong with that.
const Driver& driver_for(const std::string& path, const InputOptions& options, const Drivers& drivers) {
  const Candidate candidate(path, options);
  if (const Driver* driver = find_driver(candidate, drivers)) return *driver;
  if (!candidate.head.empty()) refuse_unknown(candidate);
  return hdf5_driver();
}

/// A driver that has no use for a key would pass it over in silence.
void require_keys_used(const Driver& driver, const InputSource& input, const InputOptions& options) {
  const InputFacts& facts = input.facts();
  if (input.access().sequential) return;
  const auto refuse = [&](const char* key) {
    throw UsageError(
        fmt::format("{}: input.{} does not apply to the format {}. Remove it.", input.path(), key, facts.format));
  };
  if (!options.imaginary.empty() && !facts.claims.origins().contains("imaginary")) refuse("imaginary");
  if (driver.list_datasets == nullptr && !options.dataset.empty() && options.dataset != facts.dataset.path) {
    refuse("dataset");
  }
}

bool has(const std::vector<std::string>& suffixes, const std::string& suffix) {
  return std::ranges::count(suffixes, suffix) > 0;
}

}  // namespace

std::unique_ptr<InputSource> inspect_input(const std::string& path, const InputOptions& options,
                                           const Drivers& drivers) {
  const Driver& driver = driver_for(path, options, drivers);
  std::unique_ptr<InputSource> input = driver.open(path, options);
  require_keys_used(driver, *input, options);
  return input;
}

std::unique_ptr<InputSource> open_input(const std::string& path, const InputOptions& options, const Drivers& drivers) {
  std::unique_ptr<InputSource> input = inspect_input(path, options, drivers);
  std::vector<std::string> problems;
  for (const claims::Dispute& dispute : input->facts().claims.disputes()) problems.push_back(dispute.text());
  if (!problems.empty()) throw RunError(fmt::format("{}: {}", path, fmt::join(problems, " Also, ")));
  return input;
}

bool is_container(const std::string& path, const Drivers& drivers) {
  return find_driver({path, {}}, drivers) != nullptr;
}

std::vector<std::string> input_suffixes(const Drivers& drivers) {
  std::vector<std::string> suffixes;
  for (const Driver* driver : drivers) {
    for (const std::string& suffix : driver->suffixes) {
      if (!has(suffixes, suffix)) suffixes.push_back(suffix);
    }
  }
  return suffixes;
}

std::string main_file(const std::string& path) {
  // Most batches are of files that stand alone, and none of those needs to be opened.
  const std::string suffix = suffix_of(path);
  for (const Driver* driver : all_drivers()) {
    if (driver->main_file == nullptr && has(driver->suffixes, suffix)) return path;
  }
  const Driver* driver = find_driver({path, {}}, all_drivers());
  return driver != nullptr && driver->main_file != nullptr ? driver->main_file(path) : path;
}

std::int64_t recording_bytes(const std::string& path) {
  const std::string main = main_file(path);
  if (const FileStamp stamp = stamp_of(main); stamp.regular || is_standard_stream(main)) return stamp.bytes;
  std::int64_t bytes = 0;
  std::error_code error;  // Reading the recording will report it.
  for (std::filesystem::recursive_directory_iterator entry(main, error), end; entry != end; entry.increment(error)) {
    check_interrupt();
    if (const FileStamp stamp = stamp_of(entry->path()); stamp.regular) bytes += stamp.bytes;
  }
  return bytes;
}

bool is_taken_from_folder(const std::string& path, bool raw) {
  const std::string suffix = suffix_of(path);
  if (raw) return has(raw_driver().shared_suffixes, suffix);
  bool shared = false;
  for (const Driver* driver : all_drivers()) {
    if (has(driver->suffixes, suffix)) return true;
    shared = shared || has(driver->shared_suffixes, suffix);
  }
  if (!shared && stamp_of(path).regular) return false;
  const Driver* driver = find_driver({path, {}}, all_drivers());
  return driver != nullptr && (has(driver->shared_suffixes, suffix) || std::filesystem::is_directory(path));
}

std::string taken_from_folders(bool raw) {
  return fmt::to_string(fmt::join(raw ? raw_driver().shared_suffixes : input_suffixes(), " "));
}

std::vector<DatasetSummary> list_datasets(const std::string& path, const Drivers& drivers) {
  const Driver& driver = driver_for(path, {}, drivers);
  return driver.list_datasets != nullptr ? driver.list_datasets(path) : std::vector<DatasetSummary>();
}

StoredValue read_value(const std::string& path, const ValueLocation& location, const Drivers& drivers) {
  if (!location.column.empty()) return read_column(path, location.column);
  const Driver& driver = driver_for(path, {}, drivers);
  if (driver.read_value != nullptr) return driver.read_value(path, location);
  throw UsageError(path + ": has no datasets or attributes. Give the value itself, or name another file with `file:`.");
}

}  // namespace framepipe
