// The bare values of a .bin, described by the NAME.bin.json beside it.
#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"
#include "io/sidecar.hpp"

namespace framepipe {
namespace {

std::string samples_path(const std::string& path) {
  constexpr std::string_view suffix = ".json";
  const std::string name = lower_case(path);
  return name.ends_with(".bin.json") || name.ends_with(".npy.json") ? path.substr(0, path.size() - suffix.size())
                                                                    : path;
}

class BinInput final : public ArrayInput {
 public:
  BinInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const std::string samples = samples_path(path);
    const OpenFile file = context().files.open(samples);
    const std::optional<Sidecar> sidecar = read_sidecar(samples, context().files);
    if (!sidecar) {
      refuse_unsupported(sidecar_path(samples), "a description that is not framepipe's", "Give input.raw instead.");
    }
    const Index bytes = array_bytes(sidecar->path, sidecar->shape, sidecar->type.bytes());
    require_bytes(file, 0, bytes, "the shape in " + sidecar->path);
    if (file.size() > bytes) {
      refuse_damaged(samples, fmt::format("it has {} bytes, but {} describes {}", file.size(), sidecar->path, bytes));
    }
    claims::Description found(sidecar->shape, 1, options);
    sidecar->describe(found);
    found.settle();
    adopt("raw", "samples", plain_array({found.dims, sidecar->type}, file, 0), found);
  }
};

/// Other programs put JSON beside their files too.
bool is_described(const Candidate& file) {
  if (file.head.empty()) return false;
  try {
    WatchedFiles files;
    return samples_path(file.path) != file.path || read_sidecar(file.path, files);
  } catch (const RunError&) {
    return true;
  }
}

std::unique_ptr<InputSource> open_described(const std::string& path, const InputOptions& options) {
  const std::string samples = samples_path(path);
  if (!stamp_of(samples).regular) refuse_missing_companion(path, samples, "the samples");
  const bool is_npy = samples != path && suffix_of(samples) == ".npy";
  return is_npy ? npy_driver().open(samples, options) : open_as<BinInput>(path, options);
}

}  // namespace

const Driver& bin_driver() {
  static const Driver driver{
      .probe = is_described, .open = open_described, .main_file = samples_path, .shared_suffixes = {".bin"}};
  return driver;
}

}  // namespace framepipe
