#include "pipeline/batch/fingerprint.hpp"

namespace framepipe {

Fingerprint& Fingerprint::add(std::string_view text) {
  constexpr std::uint64_t prime = 0x100000001b3;
  for (const char c : text) state_ = (state_ ^ static_cast<unsigned char>(c)) * prime;
  state_ *= prime;  // Ends the field, so that "1", "23" differs from "12", "3".
  return *this;
}

Fingerprint& Fingerprint::add_file(const std::string& path, const FileStamp& stamp) {
  return add(path.substr(path.rfind('/') + 1)).add(stamp.bytes).add(stamp.seconds).add(stamp.nanoseconds);
}

}  // namespace framepipe
