// The driver for pipes, and for files that hold a saved stream.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <stdexcept>

#include "base/error.hpp"
#include "io/array/bytes.hpp"
#include "io/claims/reading.hpp"
#include "io/drivers/driver.hpp"
#include "io/pipe/channel.hpp"
#include "io/pipe/pipe.hpp"
#include "io/posix.hpp"
#include "io/standard_stream.hpp"
#include "io/watched_files.hpp"

namespace framepipe {
namespace {

constexpr Index piece_bytes = Index{1} << 20;
/// Far above any history, and below what would strain memory once parsed.
constexpr std::uint64_t longest_text = std::uint64_t{1} << 29U;

Descriptor open_source(const std::string& path) {
  if (is_standard_stream(path) && ::isatty(STDIN_FILENO) != 0) {
    throw UsageError("Standard input is a terminal. Pipe `framepipe apply FILE -` into this command, or name a file.");
  }
  return open_to_read(path);
}

class StreamInput final : public InputSource {
 public:
  StreamInput(const std::string& path, const InputOptions& options)
      : path_(path),
        descriptor_(open_source(path)),
        opened_(stamp_of(descriptor_.number())),
        channel_(descriptor_.number(), input_name(path)) {
    read_marks();
    StreamHeader header;
    parse_text([&](std::string_view text) { header = parse_stream_header(text); });
    signal_ = std::move(header.signal);
    if (header.scale != 1 && options.calibrate) decoding_.scale = {header.scale};
    if (header.scale != 1 && !options.calibrate) signal_.unit.clear();
    const ArrayLayout layout(signal_.dimensions);
    facts_ = {"framepipe stream", {standard_stream, layout.dims(), name_of(signal_.type)}, layout.axes};
    facts_.origin = std::move(header.origin);
    if (!options.axes.empty() && options.axes != layout.axes) {
      throw UsageError(
          fmt::format("{}: the stream's axes are {}, and input.axes cannot change them. Set it before the pipe.",
                      channel_.name(), axes_text(layout.axes)));
    }
    if (options.trim || !options.imaginary.empty() || options.raw) {
      throw UsageError("input.raw, input.trim and input.imaginary do not apply to a stream. Set them before the pipe.");
    }
    claims::apply_overrides(options, channel_.name(), signal_, decoding_, facts_.claims);
  }

  const std::string& path() const override { return path_; }
  const InputFacts& facts() const override { return facts_; }
  const Signal& signal() const override { return signal_; }
  const Decoding& decoding() const override { return decoding_; }
  Access access() const override { return {.sequential = true}; }
  void set_cache(Index bytes) override { cache_bytes_ = bytes; }
  std::vector<SideArray> side_arrays() const override { return side_arrays_; }

  void read(const View& into) override {
    if (count(into.box) == 0) return;
    const Range run = run_of(into, signal_);
    skip_to(run.begin);
    if (run.begin < (recent_.empty() ? position_ : recent_.front().begin)) {
      throw std::logic_error("a pipe cannot go back further than its cache");
    }
    for (const Piece& piece : recent_) {
      const Range part = intersect(run, {piece.begin, piece.begin + piece.content.size()});
      if (part.empty()) continue;
      std::memcpy(into.data + (part.begin - run.begin), piece.content.data() + (part.begin - piece.begin),
                  static_cast<std::size_t>(part.size()));
    }
    if (run.end > position_) receive(into.data + (position_ - run.begin), run.end - position_);
  }

  void finish() override {
    if (std::exchange(finished_, true)) return;
    cache_bytes_ = 0;
    skip_to(count(signal_.shape()) * signal_.type.bytes());
    parse_text([&](std::string_view text) { side_arrays_ = parse_stream_trailer(text); });
    for (SideArray& array : side_arrays_) {
      const std::string bytes =
          channel_.read_text(static_cast<std::uint64_t>(product(array.shape) * array.type.bytes()));
      const auto* first = reinterpret_cast<const std::byte*>(bytes.data());
      array.bytes.assign(first, first + bytes.size());
    }
    if (channel_.read_text(stream_end_mark.size()) != stream_end_mark) fail("the stream's end mark is wrong");
    if (channel_.has_more()) fail("more bytes follow the stream's end mark, and streams cannot be joined");
    const FileStamp now = is_standard_stream(path_) ? stamp_of(descriptor_.number()) : stamp_of(path_);
    if (opened_.regular && now != opened_) refuse_changed_file(channel_.name());
  }

 private:
  struct Piece {
    Index begin = 0;
    Buffer content;
  };

  [[noreturn]] void fail(const std::string& problem) const {
    throw RunError(fmt::format("{}: {}. Check the command before the pipe.", channel_.name(), problem));
  }

  void read_marks() const {
    std::string mark(stream_mark.size(), '\0');
    if (channel_.read_up_to(mark.data(), std::ssize(mark)) == 0) fail("the stream is empty");
    if (mark != stream_mark) {
      throw RunError(
          fmt::format("{}: not a framepipe stream. Send one with `framepipe apply FILE -`; an HDF5 file must "
                      "be named, not piped.",
                      channel_.name()));
    }
    if (const std::uint64_t version = channel_.read_number(); version != stream_version) {
      throw RunError(fmt::format("{}: the stream has version {}, but this framepipe reads version {}. Update it.",
                                 channel_.name(), version, stream_version));
    }
  }

  void parse_text(FunctionRef<void(std::string_view)> parse) const {
    const std::uint64_t length = channel_.read_number();
    if (length > longest_text) fail("the stream is damaged");
    const std::string text = channel_.read_text(length);
    try {
      parse(text);
    } catch (const RunError& error) {
      fail(error.what());
    }
  }

  void skip_to(Index position) {
    const Buffer skipped(position > position_ ? piece_bytes : 0);
    while (position_ < position) receive(skipped.data(), std::min(piece_bytes, position - position_));
  }

  /// Reads on, and keeps the last `cache_bytes_` that arrived.
  void receive(std::byte* into, Index bytes) {
    channel_.read(into, bytes);
    const Index begin = position_;
    position_ += bytes;
    const Index oldest = position_ - cache_bytes_;
    while (!recent_.empty() && recent_.front().begin + recent_.front().content.size() <= oldest) recent_.pop_front();
    for (Index at = std::max(begin, oldest); at < position_; at += piece_bytes) {
      recent_.push_back({at, Buffer(std::min(piece_bytes, position_ - at))});
      const Buffer& content = recent_.back().content;
      std::memcpy(content.data(), into + (at - begin), static_cast<std::size_t>(content.size()));
    }
  }

  std::string path_;
  Descriptor descriptor_;
  FileStamp opened_;
  Channel channel_;
  Signal signal_;
  Decoding decoding_;
  InputFacts facts_;
  Index position_ = 0;  ///< In the samples' bytes.
  Index cache_bytes_ = 0;
  std::deque<Piece> recent_;
  std::vector<SideArray> side_arrays_;
  bool finished_ = false;
};

bool is_stream(const Candidate& file) { return file.is_pipe || file.head.starts_with(stream_mark); }

StoredValue refuse_value(const std::string& path, const ValueLocation& /*location*/) {
  throw UsageError(
      is_standard_stream(path)
          ? "a pipe has no datasets or attributes; add 'file:', or give the value itself"
          : "A pipe has no datasets or attributes. Give the value itself, or name an HDF5 file with `file:`.");
}

}  // namespace

const Driver& stream_driver() {
  static const Driver driver{.probe = is_stream, .open = open_as<StreamInput>, .read_value = refuse_value};
  return driver;
}

}  // namespace framepipe
