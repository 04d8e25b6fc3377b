#include "io/drivers/tdms/contents.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/array/reader.hpp"

namespace framepipe::tdms {
namespace {

constexpr Index lead_in_bytes = 28;

constexpr std::uint32_t has_metadata = 2;
constexpr std::uint32_t has_new_list = 4;
constexpr std::uint32_t has_data = 8;
constexpr std::uint32_t is_interleaved = 32;
constexpr std::uint32_t is_big_endian = 64;

/// Reads ahead, so that a file of tiny segments does not cost a system call for each.
class Window {
 public:
  explicit Window(const OpenFile& file) : file_(file), size_(file.size()) {}

  /// The file holds them. They stay valid until the next call.
  std::string_view at(Index offset, Index bytes, Index ahead) {
    if (offset + bytes > begin_ + bytes_.size()) {
      if (bytes > most_header_bytes) {
        refuse_damaged(file_.path, fmt::format("{} is too much for a segment's metadata", format_bytes(bytes)));
      }
      bytes_ = Buffer(std::max(bytes, std::min(ahead, size_ - offset)));
      file_.read_at(offset, bytes_.data(), bytes_.size());
      begin_ = offset;
    }
    return {reinterpret_cast<const char*>(bytes_.data()) + (offset - begin_), static_cast<std::size_t>(bytes)};
  }

 private:
  const OpenFile& file_;
  Index size_;
  Index begin_ = 0;
  Buffer bytes_;
};

/// A channel's values in a chunk.
struct Slot {
  Object* channel = nullptr;
  Index block = 0;  ///< Where the channel's values begin, or the rows that hold them.
  Index byte = 0;   ///< Within a row.
  Index stride = 0;
  Index count = 0;

  const RawIndex& index() const { return *channel->index; }
  Index offset() const { return block + byte; }
};

struct Chunk {
  std::vector<Slot> slots;  ///< Of the channels that hold numbers.
  Index bytes = 0;
  bool is_row = false;  ///< Whether it is one value of each channel.
};

class Walk {
 public:
  Walk(const OpenFile& file, Contents& contents)
      : file_(file), size_(file.size()), contents_(contents), window_(file) {}

  void run() {
    for (Index at = 0; at < size_ && contents_.cut.empty(); ++segments_) {
      check_interrupt();
      at = read_segment(at);
    }
  }

 private:
  [[noreturn]] void refuse(const char* problem) const {
    refuse_damaged(file_.path, fmt::format("segment {} {}", segments_ + 1, problem));
  }

  Index cut_in(const char* part) {
    contents_.cut = fmt::format("it ends inside the {} of segment {}", part, segments_ + 1);
    return size_;
  }

  /// Gives the place of the next.
  Index read_segment(Index at) {
    if (size_ - at < lead_in_bytes) return cut_in("lead-in");
    const std::string_view lead_in = window_.at(at, lead_in_bytes, ahead_);
    if (!lead_in.starts_with("TDSm")) refuse("does not begin with TDSm");
    const auto flags = Fields(lead_in, "").at<std::uint32_t>(4);
    const Fields lengths(lead_in, "", (flags & is_big_endian) != 0);
    const auto length = lengths.at<std::int64_t>(12);
    const auto metadata_bytes = lengths.at<std::int64_t>(20);
    const bool unfinished = length == -1;
    if (metadata_bytes < 0 || (!unfinished && (length < metadata_bytes || length > Index{1} << 60))) {
      refuse("has an impossible length");
    }
    const Index begin = at + lead_in_bytes;
    if (metadata_bytes > size_ - begin) return cut_in("metadata");
    const Range data{begin + metadata_bytes, unfinished ? size_ : begin + length};
    const Index stride = data.end - at;
    ahead_ = stride <= 2 * plain_cheap_gap ? 65536 : 0;
    head_ = lead_in;
    if ((flags & has_metadata) != 0) {
      const std::string_view metadata = window_.at(begin, metadata_bytes, ahead_);
      update(metadata, flags);
      head_ += metadata;
    }
    const bool is_cut = unfinished || data.end > size_;
    const Index segments = is_cut ? 1 : count_alike(at, stride);
    if ((flags & has_data) != 0 && !data.empty()) add_data(data, flags, unfinished, segments, stride);
    segments_ += segments - 1;
    return is_cut ? cut_in("values") : at + segments * stride;
  }

  /// How many whole segments from `at` on begin with the same bytes.
  Index count_alike(Index at, Index stride) {
    constexpr Index most = 4096;  // Between checks for an interrupt.
    const Index fitting = std::min((size_ - at) / stride, most);
    Index count = 1;
    while (count < fitting && window_.at(at + count * stride, std::ssize(head_), ahead_) == head_) ++count;
    return count;
  }

  void update(std::string_view metadata, std::uint32_t flags) {
    if (flags == last_flags_ && metadata == last_metadata_) return;
    const Fields fields(metadata, file_.path, (flags & is_big_endian) != 0);
    if (contents_.metadata.update(fields, (flags & has_new_list) != 0)) chunk_.reset();
    last_metadata_ = metadata;
    last_flags_ = flags;
  }

  Chunk daqmx_chunk(const std::vector<Object*>& channels) const {
    const std::vector<Index>& widths = channels[0]->index->row_widths;
    std::vector<Index> rows(widths.size());
    for (const Object* channel : channels) {
      const RawIndex& index = *channel->index;
      if (index.row_widths != widths || (rows[index.buffer] != 0 && rows[index.buffer] != index.count)) {
        refuse("has DAQmx channels that disagree on their rows");
      }
      rows[index.buffer] = index.count;
    }
    Chunk chunk{.is_row = widths.size() == 1};
    if (chunk.is_row) rows[0] = 1;
    std::vector<Index> starts;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      starts.push_back(chunk.bytes);
      chunk.bytes += rows[i] * widths[i];
    }
    for (Object* channel : channels) {
      const RawIndex& index = *channel->index;
      chunk.slots.push_back({channel, starts[index.buffer], index.byte, widths[index.buffer], rows[index.buffer]});
    }
    return chunk;
  }

  Chunk plain_chunk(const std::vector<Object*>& channels, bool interleaved) const {
    Chunk chunk{.is_row = interleaved && channels.size() > 1};
    for (Object* channel : channels) {
      const RawIndex& index = *channel->index;
      if (!index.row_widths.empty()) refuse("mixes DAQmx channels with others");
      if (chunk.is_row && (index.is_text || index.count != channels[0]->index->count)) {
        refuse("interleaves text, or channels of several lengths");
      }
      const Index item = index.bytes / index.count;
      chunk.slots.push_back(chunk.is_row ? Slot{channel, 0, chunk.bytes, item, 1}
                                         : Slot{channel, chunk.bytes, 0, item, index.count});
      chunk.bytes += chunk.is_row ? item : index.bytes;
    }
    for (Slot& slot : chunk.slots) slot.stride = chunk.is_row ? chunk.bytes : slot.stride;
    return chunk;
  }

  const Chunk& chunk_for(std::uint32_t flags) {
    const bool interleaved = (flags & is_interleaved) != 0;
    if (chunk_ && interleaved == chunk_interleaved_) return *chunk_;
    const std::vector<Object*> channels = contents_.metadata.stored();
    const bool daqmx = !channels.empty() && !channels[0]->index->row_widths.empty();
    chunk_ = daqmx ? daqmx_chunk(channels) : plain_chunk(channels, interleaved);
    if (chunk_->bytes == 0) refuse("has values that belong to no channel");
    std::erase_if(chunk_->slots, [](const Slot& slot) { return !slot.index().type; });
    chunk_interleaved_ = interleaved;
    return *chunk_;
  }

  /// `data` may reach beyond the end of the file. It is that of the first of some `segments`, which lie `stride` apart.
  void add_data(Range data, std::uint32_t flags, bool unfinished, Index segments, Index stride) {
    const Chunk& chunk = chunk_for(flags);
    big_endian_ = (flags & is_big_endian) != 0;
    const Index whole = (std::min(data.end, size_) - data.begin) / chunk.bytes;
    const Index rest_at = data.begin + whole * chunk.bytes;
    const Index rest = unfinished ? chunk.bytes : std::min(data.end - rest_at, chunk.bytes);
    if (chunk.is_row) {
      if (rest > 0 && !unfinished && data.end <= size_) refuse("ends inside a row");
      std::vector<Slot> slots = chunk.slots;
      for (Slot& slot : slots) slot.count = whole;
      return add_chunks(slots, data.begin, segments, stride);
    }
    if (whole == 1 && rest == 0) return add_chunks(chunk.slots, data.begin, segments, stride);
    for (Index shift = 0; shift < segments * stride; shift += stride) {
      if (whole > 0) add_chunks(chunk.slots, data.begin + shift, whole, chunk.bytes);
      if (rest > 0 && rest_at < size_) add_chunks(last_slots(chunk, rest, size_ - rest_at), rest_at + shift, 1, 0);
    }
  }

  /// For a last chunk of `bytes`, in which each channel has the same share of its values. The file holds `present` of
  /// them, and a group keeps only the rows that all its channels have.
  std::vector<Slot> last_slots(const Chunk& chunk, Index bytes, Index present) const {
    const auto share = [&](Index number) {
      const __int128_t scaled = static_cast<__int128_t>(number) * bytes;
      if (scaled % chunk.bytes != 0) refuse("ends in a chunk that its channels do not fill");
      return static_cast<Index>(scaled / chunk.bytes);
    };
    std::vector<Slot> slots = chunk.slots;
    std::map<const Object*, Index> whole_rows;
    for (Slot& slot : slots) {
      slot.block = share(slot.block);
      slot.count = share(slot.count);
      const Index rows = std::max<Index>(present - slot.block, 0) / slot.stride;
      if (rows >= slot.count) continue;
      Index& least = whole_rows.try_emplace(slot.channel->parent, rows).first->second;
      least = std::min(least, rows);
    }
    for (Slot& slot : slots) {
      const auto rows = whole_rows.find(slot.channel->parent);
      if (rows != whole_rows.end()) slot.count = std::min(slot.count, rows->second);
    }
    return slots;
  }

  static bool is_next_channel(const Slot& a, const Slot& b) {
    const auto form = [](const Slot& slot) {
      return std::tie(slot.channel->parent, slot.channel->values, slot.stride, slot.count, slot.index().type,
                      slot.index().bit);
    };
    return b.channel->place == a.channel->place + 1 && form(a) == form(b);
  }

  void add_chunks(const std::vector<Slot>& slots, Index offset, Index chunks, Index chunk_bytes) {
    for (std::size_t begin = 0, end = 1; begin < slots.size(); begin = end++) {
      const Slot& first = slots[begin];
      const Type type = *first.index().type;
      const Index spacing = end < slots.size() ? slots[end].offset() - first.offset() : 0;
      // Channels either share rows, or follow each other whole.
      const auto is_orderly = [&](Index channels) {
        return spacing >= type.bytes() && (channels * spacing <= first.stride || spacing >= first.count * first.stride);
      };
      while (end < slots.size() && is_next_channel(slots[end - 1], slots[end]) &&
             slots[end].offset() - slots[end - 1].offset() == spacing &&
             is_orderly(static_cast<Index>(end - begin) + 1)) {
        ++end;
      }
      if (first.count == 0) continue;
      const auto channels = static_cast<Index>(end - begin);
      Lanes& lanes = contents_.lanes[first.channel->parent];
      append(lanes[{first.channel->place, first.channel->place + channels}],
             {first.channel->values, first.count, chunks, offset + first.offset(), chunk_bytes,
              channels > 1 ? spacing : first.count * first.stride, first.stride, type, big_endian_, first.index().bit});
      for (std::size_t i = begin; i < end; ++i) slots[i].channel->values += first.count * chunks;
    }
  }

  static void append(std::vector<Run>& runs, const Run& next) {
    const auto form = [](const Run& run) {
      return std::tie(run.samples, run.channel_stride, run.sample_stride, run.type, run.big_endian, run.bit);
    };
    if (!runs.empty() && form(runs.back()) == form(next) && runs.back().end() == next.first_sample) {
      Run& last = runs.back();
      const Index stride = last.chunks == 1 ? next.offset - last.offset : last.chunk_stride;
      if (last.offset + last.chunks * stride == next.offset && (next.chunks == 1 || next.chunk_stride == stride)) {
        last.chunk_stride = stride;
        last.chunks += next.chunks;
        return;
      }
    }
    runs.push_back(next);
  }

  const OpenFile& file_;
  Index size_;
  Contents& contents_;
  Window window_;
  Index ahead_ = 4096;
  Index segments_ = 0;
  std::string head_;  ///< The lead-in and the metadata of the present segment.
  std::string last_metadata_;
  std::uint32_t last_flags_ = 0;
  std::optional<Chunk> chunk_;
  bool chunk_interleaved_ = false;
  bool big_endian_ = false;
};

}  // namespace

Contents::Contents(const OpenFile& file) {
  Walk(file, *this).run();
  if (lanes.empty() && !cut.empty()) refuse_truncated(file.path, cut + ", before any whole row");
}

}  // namespace framepipe::tdms
