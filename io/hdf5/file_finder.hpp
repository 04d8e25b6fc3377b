// Finds the files that a dataset names: the sources of a virtual one, or its raw storage.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/node.hpp"

namespace framepipe {

class FileFinder {
 public:
  struct Place {
    std::string path;
    bool by_last_part = false;  ///< The name's folders were dropped, as if the files had been moved together.
    bool in_current_folder = false;
  };

  /// `variable` lists folders to look in first, between colons. In each, a leading ${ORIGIN} is the dataset's folder.
  FileFinder(hdf5::Node dataset, const char* variable);

  /// Where `name` may be, the best place first.
  std::vector<Place> places(const std::string& name) const;

  /// The first place that exists and that `allowed` accepts.
  std::optional<Place> find(const std::string& name) const;
  std::optional<Place> find(const std::string& name, FunctionRef<bool(const Place&)> allowed) const;

  /// The path of a file that the dataset needs. Throws if none was found, or if it is also taken for another name.
  std::string require(const std::string& name, const std::optional<Place>& found);
  std::string require(const std::string& name) { return require(name, find(name)); }

 private:
  hdf5::Node dataset_;
  const char* variable_;
  std::string holder_;
  std::vector<std::string> folders_;                           ///< Each ends in a slash.
  std::map<std::string, std::pair<std::string, bool>> taken_;  ///< By real path: the name, and `by_last_part`.
};

}  // namespace framepipe
