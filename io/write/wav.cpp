// The writer of WAV files: a channel for each vector, with the values as they are.
#include <fmt/core.h>

#include <cmath>

#include "io/drivers/wav_header.hpp"
#include "io/write/array_sink.hpp"
#include "io/write/array_writer.hpp"
#include "io/write/format_limits.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {
namespace {

/// As many as libsndfile opens.
constexpr Index most_channels = 1024;

class WavSink final : public ArraySink {
 public:
  WavSink(const OutputOptions& output, const Signal& result, unsigned rights, const WavHeader& header)
      : ArraySink(output, result),
        layout_({StoredRole::sample, StoredRole::vector}, {header.rows, header.channels}),
        pending_(output.path, output.inputs, rights) {
    const std::string trailer = format_wav_trailer(output.fingerprint);
    const std::string head = format_wav_header(header, std::ssize(trailer));
    write_text(pending_.file(), 0, head);
    write_text(pending_.file(), std::ssize(head) + header.bytes(), trailer);
    writer_ = plain_writer(pending_.file(), output.sync, std::ssize(head),
                           dense_slab(nullptr, header.sample_bytes, layout_.dims()));
  }

 private:
  void store(const View& from) override {
    for (const Slab& slab : layout_.slabs(from)) writer_->write(slab);
  }
  void publish() override { pending_.publish(options().overwrite, options().sync); }

  ArrayLayout layout_;
  PendingFile pending_;
  std::unique_ptr<ArrayWriter> writer_;
};

PlannedOutput plan(const OutputOptions& options, const Signal& signal, const InputSource* input) {
  const FormatLimits limits("a WAV file", options, signal);
  const Scalar scalar = options.encoding.scalar;
  limits.require_only_samples();
  limits.require_real();
  limits.require_type({Scalar::f32, Scalar::f64, Scalar::i16, Scalar::i32});
  // Readers give integers this factor.
  const double full_scale = std::ldexp(1.0, static_cast<int>(1 - 8 * bytes_of(scalar)));
  if (options.encoding.scale != full_scale) limits.require_unscaled();
  limits.require_one_frame();
  const double step = limits.time_step();
  limits.require_no_gaps();
  const double rate = std::round(1 / step);
  if (rate > 0x1p31 - 1 || !limits.is_same_step(step, 1 / rate)) {
    limits.refuse(fmt::format("a rate of {:.10g} Hz, but only whole ones below 2^31", 1 / step), "Use `resample`");
  }
  const Shape shape = signal.shape();
  if (shape.vector > most_channels) {
    limits.refuse(fmt::format("{} vectors, but only {}", shape.vector, most_channels), "Keep fewer with `select`");
  }
  const WavHeader header{.rate = static_cast<Index>(rate),
                         .channels = shape.vector,
                         .sample_bytes = bytes_of(scalar),
                         .is_float = !is_integer(scalar),
                         .rows = shape.sample};
  PlannedOutput planned{starter<WavSink>(options, signal, input, header)};
  if (is_integer(scalar) && options.encoding.scale != full_scale) {
    planned.warnings.push_back(fmt::format(
        "readers divide the counts of a WAV file by {}; output.scale: {} allows for that", 1 / full_scale, full_scale));
  }
  return planned;
}

}  // namespace

const Writer& wav_writer() {
  static const Writer writer{
      .plan = plan, .read_fingerprint = fingerprint_in<read_wav_fingerprint>, .format = "wav", .suffixes = {".wav"}};
  return writer;
}

}  // namespace framepipe
