#include "io/output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "base/error.hpp"
#include "base/rounding.hpp"
#include "io/drivers/companions.hpp"
#include "io/write/guards.hpp"
#include "io/write/pending_folder.hpp"
#include "io/write/writer.hpp"

namespace framepipe {
namespace {

bool has_suffix_of(const Writer& writer, const std::string& path) {
  return std::ranges::count(writer.suffixes, suffix_of(path)) > 0;
}

/// An output that exists. Its content tells its writer, since `output.format` may have overruled the suffix.
struct Written {
  const Writer* writer = nullptr;
  std::optional<std::string> fingerprint;
};

Written written_at(const std::string& path) {
  if (is_standard_stream(path) || ::access(path.c_str(), F_OK) != 0) return {};
  for (const Writer* writer : all_writers()) {
    try {
      const auto fingerprint = writer->read_fingerprint != nullptr ? writer->read_fingerprint(path) : std::nullopt;
      if (fingerprint) return {writer, fingerprint};
    } catch (const RunError&) {
      continue;  // It is of another format, or damaged.
    }
  }
  return {};
}

void check_place_for(const Writer& writer, const std::string& path, bool overwrite) {
  const bool is_folder = writer.check_folder != nullptr;
  std::error_code absent;
  if (is_folder && std::filesystem::is_directory(path, absent)) writer.check_folder(path);
  check_place(path, overwrite, is_folder);
}

bool replaces_input(const OutputOptions& options, const InputSource* input) {
  return input != nullptr && !input->access().sequential && same_file(input->path(), options.path);
}

/// A saved stream holds nothing but its samples. Any other file is replaced only by a writer that can keep the rest.
void check_can_replace(const Writer& writer, const OutputOptions& options, const InputSource* input) {
  if (!replaces_input(options, input)) return;
  if (writer.can_copy != nullptr && writer.can_copy(*input)) return;
  throw UsageError(fmt::format("{}: a file of the format {} cannot be processed in place. Write to another file.",
                               options.path, input->facts().format));
}

PlannedOutput plan_output(const OutputOptions& options, const Signal& signal, const InputSource* input,
                          const Writers& writers) {
  // An HDF5 file that is processed in place stays one, whatever its suffix.
  const bool stays_hdf5 = options.format.empty() && replaces_input(options, input) && hdf5_writer().can_copy(*input);
  const Writer& writer = stays_hdf5 ? hdf5_writer() : writer_for(options, writers);
  if (writer.access.sequential) return writer.plan(options, signal, input);
  check_place_for(writer, options.path, options.overwrite);
  check_can_replace(writer, options, input);
  check_spares_inputs(options, input);
  PlannedOutput output = writer.plan(options, signal, input);
  check_room(options, signal, output.other_bytes, input);
  return output;
}

}  // namespace

const Writers& all_writers() {
  static const Writers writers{
#define FRAMEPIPE_WRITER(name) &name(),
#include "io/write/writers.inc"
#undef FRAMEPIPE_WRITER
  };
  return writers;
}

const Writer& writer_for(const OutputOptions& options, const Writers& writers) {
  const auto found = std::ranges::find_if(writers, [&](const Writer* writer) {
    if (writer->probe != nullptr) return writer->probe(options);
    return options.format.empty() ? has_suffix_of(*writer, options.path) : options.format == writer->format;
  });
  if (found == writers.end()) throw std::logic_error("the last writer must take any path");
  return **found;
}

std::vector<std::string> check_output(const OutputOptions& options, const Signal& signal, const InputSource* input,
                                      const Writers& writers) {
  return plan_output(options, signal, input, writers).warnings;
}

std::unique_ptr<Sink> create_output(const OutputOptions& options, const Signal& signal, const InputSource* input,
                                    const Writers& writers) {
  return plan_output(options, signal, input, writers).start();
}

std::shared_ptr<RoundingGauge> rounding_gauge(const OutputOptions& options, const Signal& signal) {
  const Encoding& encoding = options.encoding;
  const bool in_place = !options.inputs.empty() && same_file(options.inputs.front(), options.path);
  const bool exact = encoding.scalar == signal.type.scalar || encoding.scalar == Scalar::f64;
  if (exact || (is_integer(encoding.scalar) && options.scale_given && !in_place)) return nullptr;
  return std::make_shared<RoundingGauge>(
      RoundingGauge::Setting{signal.shape(), signal.type.scalar, encoding.scalar, encoding.scale, in_place});
}

Access output_access(const OutputOptions& options) { return writer_for(options).access; }

const char* output_suffix(const std::string& format) {
  const auto found =
      std::ranges::find_if(all_writers(), [&](const Writer* writer) { return format == writer->format; });
  return (format.empty() || found == all_writers().end() ? hdf5_writer() : **found).suffixes.front().c_str();
}

bool names_folder_output(const std::string& path) {
  return std::ranges::any_of(all_writers(), [&](const Writer* writer) {
    return writer->check_folder != nullptr && has_suffix_of(*writer, path);
  });
}

std::vector<std::string> files_of_output(const OutputOptions& options) {
  const Writer& writer = writer_for(options);
  std::vector<std::string> files{options.path};
  if (writer.companions != nullptr) std::ranges::move(writer.companions(options.path), std::back_inserter(files));
  return files;
}

bool has_plain_layout(const std::string& path) {
  const Writer* writer = written_at(path).writer;
  return writer == nullptr || writer->holds_copy == nullptr || !writer->holds_copy(path);
}

std::optional<std::string> read_fingerprint(const std::string& path) { return written_at(path).fingerprint; }

void remove_output(const std::string& path, bool allowed, bool dry_run) {
  const Writer* writer = written_at(path).writer;
  if (writer == nullptr) return;
  check_place_for(*writer, path, allowed);
  if (dry_run) return;
  std::error_code error;
  const bool is_link = std::filesystem::is_symlink(path, error);
  if (writer->check_folder != nullptr && !is_link) return remove_folder(path);
  std::filesystem::remove(path, error);
  if (!is_link && writer->companions != nullptr) {
    for (const std::string& companion : writer->companions(path)) {
      if (!error) std::filesystem::remove(companion, error);
    }
  }
  if (error) throw RunError(fmt::format("cannot remove the outdated {}: {}; remove it", path, error.message()));
}

}  // namespace framepipe
