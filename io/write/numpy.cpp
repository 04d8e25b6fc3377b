// The writers of .npy and of headerless binary: C order, with the description in a second file.
#include <unistd.h>

#include "base/error.hpp"
#include "io/drivers/npy_header.hpp"
#include "io/sidecar.hpp"
#include "io/write/array_sink.hpp"
#include "io/write/array_writer.hpp"
#include "io/write/companions.hpp"
#include "io/write/format_limits.hpp"
#include "io/write/pending_file.hpp"
#include "io/write/probe_file.hpp"

namespace framepipe {
namespace {

std::optional<Sidecar> sidecar_of(const std::string& path) {
  WatchedFiles unwatched;
  return read_sidecar(path, unwatched);
}

bool has_own_probe_file(const std::string& path) {
  try {
    const std::optional<Sidecar> sidecar = sidecar_of(path);
    return sidecar && sidecar->has_probe_file;
  } catch (const RunError&) {
    return false;  // `check_companions` reports a damaged description.
  }
}

void check_companions(const std::string& path, bool with_probe) {
  check_companion(path, sidecar_path(path), "description", [&] { return sidecar_of(path).has_value(); });
  if (with_probe) check_companion(path, probe_file_path(path), "probe file", [&] { return has_own_probe_file(path); });
}

std::vector<std::string> companions_of(const std::string& path) {
  if (has_own_probe_file(path)) return {probe_file_path(path), sidecar_path(path)};
  return {sidecar_path(path)};
}

class NumpySink final : public ArraySink {
 public:
  NumpySink(const OutputOptions& output, const Signal& result, unsigned rights, bool with_header)
      : ArraySink(output, result),
        layout_(result.dimensions),
        samples_(output.path, output.inputs, rights),
        sidecar_(sidecar_path(output.path), output.inputs, rights) {
    const std::string header = with_header ? format_npy_header(stored_type(), layout_.dims()) : "";
    const Slab array = dense_slab(nullptr, stored_type().bytes(), layout_.dims());
    write_text(samples_.file(), 0, header);
    if (!with_header && has_probe(result)) {
      write_text(probe_.emplace(probe_file_path(output.path), output.inputs, rights).file(), 0,
                 format_probe_file(result));
    }
    write_text(sidecar_.file(), 0,
               format_sidecar(with_header ? "npy" : "raw", result, output.encoding, std::ssize(header) + array.bytes(),
                              output.fingerprint, probe_.has_value()));
    writer_ = plain_writer(samples_.file(), output.sync, std::ssize(header), array);
  }

 private:
  void store(const View& from) override {
    for (const Slab& slab : layout_.slabs(from)) writer_->write(slab);
  }

  /// The name of the samples comes last, and never stands beside the description of other ones.
  void publish() override {
    const OutputOptions& output = options();
    sidecar_.seal(true, output.sync);
    if (probe_) probe_->seal(true, output.sync);
    samples_.seal(output.overwrite, output.sync);
    check_companions(output.path, probe_.has_value());
    check_place(output.path, output.overwrite);
    if (output.overwrite) remove_if_there(samples_.file().path);
    if (!probe_ && has_own_probe_file(output.path)) remove_if_there(probe_file_path(output.path));
    sidecar_.appear(true, output.sync);
    try {
      if (probe_) probe_->appear(true, output.sync);
      samples_.appear(false, output.sync);
    } catch (const RunError&) {
      for (const std::string& companion : companions_of(output.path)) ::unlink(companion.c_str());
      throw;
    }
  }

  ArrayLayout layout_;
  PendingFile samples_;
  PendingFile sidecar_;
  std::optional<PendingFile> probe_;
  std::unique_ptr<ArrayWriter> writer_;
};

PlannedOutput plan(const OutputOptions& options, const Signal& signal, const InputSource* input, bool with_header) {
  const FormatLimits limits(with_header ? "a NumPy file" : "a headerless file", options, signal);
  limits.require_only_samples();
  if (with_header) limits.require_numpy_type();
  check_companions(options.path, !with_header && has_probe(signal));
  return {starter<NumpySink>(options, signal, input, with_header)};
}

std::optional<std::string> fingerprint_of(const std::string& path) {
  const std::optional<Sidecar> sidecar = sidecar_of(path);
  return sidecar && sidecar->file_bytes == stamp_of(path).bytes ? std::optional(sidecar->fingerprint) : std::nullopt;
}

}  // namespace

const Writer& npy_writer() {
  static const Writer writer{.plan = [](const OutputOptions& options, const Signal& signal,
                                        const InputSource* input) { return plan(options, signal, input, true); },
                             .read_fingerprint = fingerprint_of,
                             .format = "npy",
                             .suffixes = {".npy"},
                             .companions = companions_of};
  return writer;
}

const Writer& raw_writer() {
  static const Writer writer{.plan = [](const OutputOptions& options, const Signal& signal,
                                        const InputSource* input) { return plan(options, signal, input, false); },
                             .read_fingerprint = fingerprint_of,
                             .format = "raw",
                             .suffixes = {".bin"},
                             .companions = companions_of};
  return writer;
}

}  // namespace framepipe
