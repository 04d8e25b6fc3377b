#include "io/write/guards.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {
namespace {

/// About the most that gzip can shrink anything. Only an output that cannot fit even then is refused.
constexpr double best_compression = 1000;

/// A pipe cannot bring the rest of a file along.
void check_spares_origin(const OutputOptions& options, const InputSource* input) {
  const std::string origin = origin_of(input).file;
  if (options.layout != OutputLayout::automatic || origin.empty() || origin != origin_mark(options.path)) return;
  throw UsageError(
      fmt::format("{}: the stream comes from this file, of which all but the samples would be lost. Run "
                  "the stages in one command, or accept that with output.layout: plain.",
                  options.path));
}

void check_spares_sources(const OutputOptions& options) {
  for (const std::string& source : options.inputs) {
    if (!same_file(source, options.path) || same_file(source, options.inputs.front())) continue;
    const std::string& input = options.inputs.front();
    throw UsageError(fmt::format("{}: the {} takes values from this file. Write to another one.", options.path,
                                 input.empty() ? "array" : "input " + input));
  }
}

/// A folder is replaced with all that it holds, and what lies in a folder that is an input is a part of that.
void check_spares_folders(const OutputOptions& options) {
  std::error_code absent;
  if (!std::filesystem::is_directory(options.path, absent)) return;
  const std::string output = real_path(options.path) + "/";
  for (const std::string& source : options.inputs) {
    const std::string input = real_path(source) + "/";
    if (source.empty() || !(input.starts_with(output) || output.starts_with(input))) continue;
    throw UsageError(
        fmt::format("{}: replacing it would change the input {}. Write to another place.", options.path, source));
  }
}

}  // namespace

std::string origin_mark(const std::string& path) {
  const FileStamp stamp = stamp_of(path);
  if (!stamp.regular) return "";
  return fmt::format("{}:{}:{}:{}.{}", stamp.device, stamp.inode, stamp.bytes, stamp.seconds, stamp.nanoseconds);
}

void check_spares_inputs(const OutputOptions& options, const InputSource* input) {
  check_spares_sources(options);
  check_spares_folders(options);
  check_spares_origin(options, input);
}

void check_room(const OutputOptions& options, const Signal& signal, Index other_bytes, const InputSource* input) {
  auto bytes = static_cast<double>(Type{options.encoding.scalar, signal.type.complex}.bytes());
  for (const Role role : all_roles) bytes *= static_cast<double>(signal.axes[role].size);
  if (options.compression != Compression::none) bytes /= best_compression;
  bytes += static_cast<double>(other_bytes);
  const auto refuse = [&](double room, const char* limit, const char* remedy) {
    if (bytes <= room) return;
    throw RunError(fmt::format("{}: the result{} ({} values) needs {}, but {} {}. {}", options.path,
                               input == nullptr ? "" : " of " + input->path(), to_string(signal.shape()),
                               format_bytes(static_cast<Index>(std::min(bytes, 9e18))), limit,
                               format_bytes(static_cast<Index>(room)), remedy));
  };
  if (const std::optional<Index> room = free_disk_bytes(existing_folder(final_target(options.path)))) {
    refuse(static_cast<double>(*room), "the free space on its disk is",
           "Free some space, write elsewhere, or keep less with `select` or `decimate`.");
  }
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    refuse(static_cast<double>(limit.rlim_cur), "the file size limit is", "Raise it with `ulimit -f`.");
  }
}

void check_all_arrived(const std::string& path, Index written, const Shape& shape) {
  if (written == count(shape)) return;
  throw RunError(fmt::format("{}: internal error: {} of {} values arrived", path, written, count(shape)));
}

}  // namespace framepipe
