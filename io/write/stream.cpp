// The writer of streams to standard output.
#include <unistd.h>

#include <stdexcept>

#include "base/error.hpp"
#include "io/pipe/channel.hpp"
#include "io/pipe/pipe.hpp"
#include "io/standard_stream.hpp"
#include "io/write/guards.hpp"
#include "io/write/rights.hpp"
#include "io/write/writer.hpp"

namespace framepipe {
namespace {

class StreamSink final : public Sink {
 public:
  StreamSink(int descriptor, const Signal& signal, const Encoding& encoding, const StreamOrigin& origin)
      : channel_(descriptor, "standard output"), header_{signal, encoding.scale, origin} {
    header_.signal.type.scalar = encoding.scalar;
    const std::string text = format_stream_header(header_);
    channel_.write_text(stream_mark);
    channel_.write_number(stream_version);
    channel_.write_number(text.size());
    channel_.write_text(text);
  }

  void write(const View& from) override {
    if (count(from.box) == 0) return;
    const Range run = run_of(from, header_.signal);
    if (run.begin != sent_) throw std::logic_error("a pipe needs its boxes in order");
    channel_.write(from.data, run.size());
    sent_ = run.end;
  }

  void commit(const std::vector<SideArray>& side_arrays) override {
    if (sent_ != count(header_.signal.shape()) * header_.signal.type.bytes()) {
      throw std::logic_error("a pipe was closed before its last value");
    }
    const std::string text = format_stream_trailer(side_arrays);
    channel_.write_number(text.size());
    channel_.write_text(text);
    for (const SideArray& array : side_arrays) channel_.write(array.bytes.data(), std::ssize(array.bytes));
    channel_.write_text(stream_end_mark);
  }

 private:
  Channel channel_;
  StreamHeader header_;
  Index sent_ = 0;
};

StreamOrigin origin_to_send(const OutputOptions& options, const InputSource* input) {
  StreamOrigin origin = origin_of(input);
  origin.public_rights &= public_rights(options.inputs);
  if (input == nullptr || input->access().sequential) return origin;
  if (input->facts().format != "framepipe" || !input->facts().tables.empty()) origin.file = origin_mark(input->path());
  return origin;
}

PlannedOutput plan_stream(const OutputOptions& options, const Signal& signal, const InputSource* input) {
  if (::isatty(STDOUT_FILENO) != 0) {
    throw UsageError("Standard output is a terminal, and the output is binary. Pipe it on, or name an output file.");
  }
  const char* layout = options.layout == OutputLayout::source   ? "output.layout: source"
                       : options.layout == OutputLayout::prodml ? "output.layout: prodml"
                                                                : nullptr;
  if (layout != nullptr || (!options.format.empty() && options.format != hdf5_writer().format)) {
    throw UsageError((layout != nullptr ? layout : "output.format: " + options.format) +
                     " needs an output file, not a pipe. Name a file.");
  }
  return {[&options, &signal, input] {
    return create_stream(STDOUT_FILENO, signal, options.encoding, origin_to_send(options, input));
  }};
}

}  // namespace

const Writer& stream_writer() {
  static const Writer writer{.probe = [](const OutputOptions& options) { return is_standard_stream(options.path); },
                             .plan = plan_stream,
                             .access = {.sequential = true},
                             .holds_tables = true};
  return writer;
}

std::unique_ptr<Sink> create_stream(int descriptor, const Signal& signal, const Encoding& encoding,
                                    const StreamOrigin& origin) {
  return std::make_unique<StreamSink>(descriptor, signal, encoding, origin);
}

}  // namespace framepipe
