#include "io/input.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "io/drivers/driver.hpp"

namespace framepipe {
namespace {

const Driver* find_driver(const std::string& path, const InputOptions& options, const Drivers& drivers) {
  const Candidate candidate(path, options);
  const auto found = std::ranges::find_if(drivers, [&](const Driver* driver) { return driver->probe(candidate); });
  return found == drivers.end() ? nullptr : *found;
}

/// HDF5 is left with what no probe knows: its mark may lie far into a file, and it can say what is wrong with the rest.
const Driver& driver_for(const std::string& path, const InputOptions& options, const Drivers& drivers) {
  const Driver* driver = find_driver(path, options, drivers);
  return driver != nullptr ? *driver : hdf5_driver();
}

}  // namespace

std::unique_ptr<InputSource> inspect_input(const std::string& path, const InputOptions& options,
                                           const Drivers& drivers) {
  return driver_for(path, options, drivers).open(path, options);
}

std::unique_ptr<InputSource> open_input(const std::string& path, const InputOptions& options, const Drivers& drivers) {
  std::unique_ptr<InputSource> input = inspect_input(path, options, drivers);
  std::vector<std::string> problems;
  for (const claims::Dispute& dispute : input->facts().claims.disputes()) problems.push_back(dispute.text());
  if (!problems.empty()) throw RunError(fmt::format("{}: {}", path, fmt::join(problems, " Also, ")));
  return input;
}

bool is_container(const std::string& path, const Drivers& drivers) { return find_driver(path, {}, drivers) != nullptr; }

std::vector<std::string> input_suffixes(const Drivers& drivers) {
  std::vector<std::string> suffixes;
  for (const Driver* driver : drivers) {
    for (const std::string& suffix : driver->suffixes) {
      if (std::ranges::count(suffixes, suffix) == 0) suffixes.push_back(suffix);
    }
  }
  return suffixes;
}

std::vector<DatasetSummary> list_datasets(const std::string& path, const Drivers& drivers) {
  const Driver& driver = driver_for(path, {}, drivers);
  return driver.list_datasets != nullptr ? driver.list_datasets(path) : std::vector<DatasetSummary>();
}

StoredValue read_value(const std::string& path, const ValueLocation& location, const Drivers& drivers) {
  const Driver& driver = driver_for(path, {}, drivers);
  if (driver.read_value != nullptr) return driver.read_value(path, location);
  throw UsageError(path + ": has no datasets or attributes. Give the value itself, or name another file with `file:`.");
}

}  // namespace framepipe
