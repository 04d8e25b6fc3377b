// The writers of .npy and of headerless binary: C order, with the description in a second file.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "io/drivers/npy_header.hpp"
#include "io/sidecar.hpp"
#include "io/write/array_sink.hpp"
#include "io/write/array_writer.hpp"
#include "io/write/format_limits.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {
namespace {

std::optional<Sidecar> sidecar_of(const std::string& path) {
  WatchedFiles unwatched;
  return read_sidecar(path, unwatched);
}

/// The user named only the samples, so no consent covers another file.
void check_sidecar_is_ours(const std::string& path) {
  const std::string beside = sidecar_path(path);
  struct stat status {};
  if (::lstat(beside.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_to_write(beside, errno);
  } else if (!S_ISREG(status.st_mode) || !sidecar_of(path)) {
    throw RunError(fmt::format(
        "{}: its description would replace {}, which framepipe did not write. Move that, or choose another name.", path,
        beside));
  }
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
    write_text(sidecar_.file(), 0,
               format_sidecar(with_header ? "npy" : "raw", result, output.encoding, std::ssize(header) + array.bytes(),
                              output.fingerprint));
    writer_ = plain_writer(samples_.file(), output.sync, std::ssize(header), array);
  }

 private:
  void store(const View& from) override {
    for (const Slab& slab : layout_.slabs(from)) writer_->write(slab);
  }

  /// The name of the samples comes last, and never stands beside the description of other ones.
  void publish() override {
    const OutputOptions& output = options();
    const std::string beside = sidecar_.file().path;
    sidecar_.seal(true, output.sync);
    samples_.seal(output.overwrite, output.sync);
    check_sidecar_is_ours(output.path);
    check_place(output.path, output.overwrite);
    if (output.overwrite && ::unlink(samples_.file().path.c_str()) != 0 && errno != ENOENT) {
      fail_to_write(output.path, errno);
    }
    sidecar_.appear(true, output.sync);
    try {
      samples_.appear(false, output.sync);
    } catch (const RunError&) {
      ::unlink(beside.c_str());
      throw;
    }
  }

  ArrayLayout layout_;
  PendingFile samples_;
  PendingFile sidecar_;
  std::unique_ptr<ArrayWriter> writer_;
};

PlannedOutput plan(const OutputOptions& options, const Signal& signal, const InputSource* input, bool with_header) {
  const FormatLimits limits(with_header ? "a NumPy file" : "a headerless file", options, signal);
  limits.require_only_samples();
  if (with_header) limits.require_numpy_type();
  check_sidecar_is_ours(options.path);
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
                             .companion = sidecar_path};
  return writer;
}

const Writer& raw_writer() {
  static const Writer writer{.plan = [](const OutputOptions& options, const Signal& signal,
                                        const InputSource* input) { return plan(options, signal, input, false); },
                             .read_fingerprint = fingerprint_of,
                             .format = "raw",
                             .suffixes = {".bin"},
                             .companion = sidecar_path};
  return writer;
}

}  // namespace framepipe
