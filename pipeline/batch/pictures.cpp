#include "pipeline/batch/pictures.hpp"

#include <filesystem>
#include <tuple>

#include "io/write/pending_file.hpp"
#include "pipeline/batch/fingerprint.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {
namespace {

std::string picture_of(const Config& config, const std::string& input, const std::string& output) {
  return config.plot_path().empty() ? picture_beside(output) : PathPattern(config.plot_path(), ".png").for_input(input);
}

bool is_older(const FileStamp& a, const FileStamp& b) {
  return std::tie(a.seconds, a.nanoseconds) < std::tie(b.seconds, b.nanoseconds);
}

}  // namespace

void check_picture(const Config& config, const RunOptions& options, const Target& target) {
  if (!options.plot) return;
  check_place(picture_of(config, target.input, target.options.path), options.overwrite || options.resume);
}

void draw_picture(const Config& config, const RunOptions& options, const Target& target, bool fresh) {
  if (!options.plot || options.dry_run) return;
  const std::string picture = picture_of(config, target.input, target.options.path);
  if (fresh || is_older(stamp_of(picture), stamp_of(target.options.path))) options.plot(target, picture);
}

void remove_picture(const Config& config, const RunOptions& options, const std::string& input,
                    const std::string& output) {
  std::error_code absent;
  if (options.plot) std::filesystem::remove(picture_of(config, input, output), absent);
}

}  // namespace framepipe
