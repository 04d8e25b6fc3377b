#include "pipeline/batch/scratch_file.hpp"

#include <cerrno>

#include "io/spill.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {

ScratchFile::ScratchFile(const std::string& folder) : folder_(existing_folder(folder + "/file")) {}

Index ScratchFile::put(const void* bytes, Index size) {
  if (!file_) file_ = open_scratch_file(folder_);
  if (!file_) fail_to_write(open().path, errno);
  open().write_at(size_, static_cast<const std::byte*>(bytes), size);
  return std::exchange(size_, size_ + size);
}

void ScratchFile::get(Index offset, void* bytes, Index size) const {
  open().read_at(offset, static_cast<std::byte*>(bytes), size);
}

}  // namespace framepipe
