// A folder that appears under its name whole, or not at all.
#pragma once

#include "io/write/pending_file.hpp"

namespace framepipe {

/// Until `publish` it is a hidden and private folder beside the output. Its rights are those of a PendingFile.
class PendingFolder {
 public:
  PendingFolder(const std::string& path, const std::vector<std::string>& inputs, unsigned most_rights, bool sync);
  ~PendingFolder();
  PendingFolder(const PendingFolder&) = delete;
  PendingFolder& operator=(const PendingFolder&) = delete;

  /// Names are relative to it. False if the name is taken.
  bool add_folder(const std::string& name);
  /// Several threads may call at once.
  void add_file(const std::string& name, const void* data, Index bytes) const;

  /// With `overwrite`, whatever has its name is removed.
  void publish(bool overwrite);

 private:
  void swap_with_old() const;

  std::string path_;
  std::string hidden_;
  FolderUse folders_;
  bool sync_;
  Descriptor descriptor_;
  mode_t mode_ = 0;
  std::vector<std::string> inner_{"."};
};

/// Takes the folder's name away at once, and then removes all that it holds.
void remove_folder(const std::string& path);

/// Removes what a killed run left of a folder for this output, and puts back an earlier one that it had moved aside.
void remove_leftover_folders(const std::string& path);

}  // namespace framepipe
