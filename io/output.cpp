#include "io/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/error.hpp"
#include "base/rounding.hpp"
#include "io/write/guards.hpp"
#include "io/write/pending_file.hpp"
#include "io/write/writer.hpp"

namespace framepipe {
namespace {

const Writer& writer_for(const OutputOptions& options, const Writers& writers) {
  const auto found = std::ranges::find_if(writers, [&](const Writer* writer) { return writer->probe(options); });
  if (found == writers.end()) throw std::logic_error("the last writer must take any path");
  return **found;
}

/// A saved stream holds nothing but its samples. Any other file is replaced only by a writer that can keep the rest.
void check_can_replace(const Writer& writer, const OutputOptions& options, const InputSource* input) {
  if (input == nullptr || input->access().sequential || !same_file(input->path(), options.path)) return;
  if (writer.can_copy != nullptr && writer.can_copy(*input)) return;
  throw UsageError(fmt::format("{}: a file of the format {} cannot be processed in place. Write to another file.",
                               options.path, input->facts().format));
}

PlannedOutput plan_output(const OutputOptions& options, const Signal& signal, const InputSource* input,
                          const Writers& writers) {
  const Writer& writer = writer_for(options, writers);
  if (writer.access.sequential) return writer.plan(options, signal, input);
  check_place(options.path, options.overwrite);
  check_spares_inputs(options, input);
  check_can_replace(writer, options, input);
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

void check_output(const OutputOptions& options, const Signal& signal, const InputSource* input,
                  const Writers& writers) {
  plan_output(options, signal, input, writers);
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

Access output_access(const OutputOptions& options) { return writer_for(options, all_writers()).access; }

bool has_plain_layout(const std::string& path) {
  const Writer& writer = writer_for({.path = path}, all_writers());
  return writer.holds_copy == nullptr || !writer.holds_copy(path);
}

std::optional<std::string> read_fingerprint(const std::string& path) {
  const Writer& writer = writer_for({.path = path}, all_writers());
  return writer.read_fingerprint != nullptr ? writer.read_fingerprint(path) : std::nullopt;
}

}  // namespace framepipe
