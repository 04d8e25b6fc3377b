#include "io/hdf5/file_finder.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "io/hdf5/vfd.hpp"
#include "io/posix.hpp"

namespace framepipe {

FileFinder::FileFinder(hdf5::Node dataset, const char* variable)
    : dataset_(std::move(dataset)), variable_(variable), holder_(hdf5::path_holding(dataset_)) {
  const auto add_prefix = [&](std::string prefix) {
    constexpr std::string_view origin = "${ORIGIN}";
    if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), folder_of(holder_) + "/");
    if (!prefix.empty()) folders_.push_back(prefix + "/");
  };
  if (const char* value = std::getenv(variable)) {
    std::istringstream list(value);
    for (std::string prefix; std::getline(list, prefix, ':');) add_prefix(prefix);
    if (list.str().find(':') != std::string::npos) add_prefix(value);  // HDF5 also tries it as one folder's name.
  }
  folders_.push_back(folder_of(holder_) + "/");
  folders_.push_back(folder_of(real_path(holder_)) + "/");
}

std::vector<FileFinder::Place> FileFinder::places(const std::string& name) const {
  std::vector<Place> found;
  const auto add_everywhere = [&](const std::string& relative, bool by_last_part) {
    for (const std::string& folder : folders_) found.push_back({folder + relative, by_last_part});
    if (!by_last_part) found.push_back({relative, false, true});
  };
  if (name.starts_with('/')) {
    found.push_back({name});
  } else {
    add_everywhere(name, false);
  }
  if (const std::size_t slash = name.rfind('/'); slash != std::string::npos)
    add_everywhere(name.substr(slash + 1), true);
  return found;
}

std::optional<FileFinder::Place> FileFinder::find(const std::string& name,
                                                  FunctionRef<bool(const Place&)> allowed) const {
  for (const Place& place : places(name)) {
    if (!allowed(place) || ::access(place.path.c_str(), F_OK) != 0) continue;
    if (name.starts_with('/') || !place.by_last_part || !same_file(place.path, holder_)) return place;
  }
  return std::nullopt;
}

std::optional<FileFinder::Place> FileFinder::find(const std::string& name) const {
  return find(name, [](const Place&) { return true; });
}

std::string FileFinder::require(const std::string& name, const std::optional<Place>& found) {
  const auto refuse = [&](const std::string& missing) {
    dataset_.fail(fmt::format("keeps values in {}, which is missing. Put that file back, or name its folder in {}.",
                              missing, variable_));
  };
  if (!found) refuse(name);
  // day1/x.h5 and day2/x.h5 cannot both be the x.h5 beside the file.
  const Place place = found.value_or(Place{});
  const auto& [other, guessed] = taken_.try_emplace(real_path(place.path), name, place.by_last_part).first->second;
  if (other != name && (guessed || place.by_last_part)) refuse(place.by_last_part ? name : other);
  return place.path;
}

}  // namespace framepipe
