// A digest of everything that an output depends on, by which --resume tells whether it is current.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "io/file_stamp.hpp"

namespace framepipe {

using Digest = std::uint64_t;

/// FNV-1a. It guards against accidents, not against forgery.
class Fingerprint {
 public:
  Fingerprint& add(std::string_view text);
  Fingerprint& add(std::int64_t number) { return add(std::to_string(number)); }
  Fingerprint& add_digest(Digest digest) { return add(std::to_string(digest)); }
  Fingerprint& add_real(double number) { return add_digest(std::bit_cast<Digest>(number)); }
  /// The file's name, size and time. Its folder is left out, so that an archive may be mounted elsewhere.
  Fingerprint& add_file(const std::string& path, const FileStamp& stamp);

  Digest value() const { return state_; }

 private:
  std::uint64_t state_ = 0xcbf29ce484222325;
};

}  // namespace framepipe
