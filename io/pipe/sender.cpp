#include <unistd.h>

#include <stdexcept>

#include "base/error.hpp"
#include "io/pipe/channel.hpp"
#include "io/pipe/pipe.hpp"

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

}  // namespace

void check_stream_output(const OutputOptions& options) {
  if (::isatty(STDOUT_FILENO) != 0) {
    throw UsageError("Standard output is a terminal, and the output is binary. Pipe it on, or name an output file.");
  }
  if (options.layout == OutputLayout::source) {
    throw UsageError("output.layout: source needs an output file, not a pipe. Name a file.");
  }
}

std::unique_ptr<Sink> create_stream(int descriptor, const Signal& signal, const Encoding& encoding,
                                    const StreamOrigin& origin) {
  return std::make_unique<StreamSink>(descriptor, signal, encoding, origin);
}

}  // namespace framepipe
