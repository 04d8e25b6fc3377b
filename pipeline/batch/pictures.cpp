#include "pipeline/batch/pictures.hpp"

#include <filesystem>
#include <tuple>

#include "io/write/pending_file.hpp"
#include "pipeline/batch/fingerprint.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {
namespace {

std::string picture_of(const Config& config, const OutputName& name, const std::string& output) {
  if (config.plot_path().empty()) return picture_beside(output);
  return PathPattern(config.plot_path(), ".png", config.every() > 0).path_of(name);
}

bool is_older(const FileStamp& a, const FileStamp& b) {
  return std::tie(a.seconds, a.nanoseconds) < std::tie(b.seconds, b.nanoseconds);
}

}  // namespace

std::string picture_of(const Config& config, const Target& target) {
  return picture_of(config, target.name, target.options.path);
}

void check_picture(const Config& config, const RunOptions& options, const Target& target) {
  if (!options.plot || !config.plots()) return;
  check_place(picture_of(config, target), options.overwrite || options.resume);
}

void draw_picture(const Config& config, const RunOptions& options, const Target& target, bool fresh) {
  if (!options.plot || !config.plots() || options.dry_run) return;
  const std::string picture = picture_of(config, target);
  if (fresh || is_older(stamp_of(picture), stamp_of(target.options.path))) options.plot(target, picture);
}

void remove_picture(const Config& config, const RunOptions& options, const OutputName& name,
                    const std::string& output) {
  std::error_code absent;
  if (options.plot && config.plots()) std::filesystem::remove(picture_of(config, name, output), absent);
}

}  // namespace framepipe
