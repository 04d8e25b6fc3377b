#include "io/drivers/mseed/index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "io/array/reader.hpp"
#include "io/drivers/fields.hpp"

namespace framepipe::mseed {
namespace {

using Channels = std::map<std::string, Channel>;

/// A box costs at most this much more at each end. Longer spans would only make the index smaller.
constexpr Index most_span_bytes = Index{32} << 10;
/// It holds any header. After a long record, only the next header is read.
constexpr Index window_bytes = Index{256} << 10;
/// A multiple of every length of version 2, so that a section usually begins with a record.
constexpr Index section_bytes = Index{4} << 20;

void add_facts(Channel& channel, const Channel& more) {
  if (channel.rate == 0) channel.rate = more.rate;
  if (!is_same_rate(channel.rate, more.rate)) channel.other_rate = more.rate;
  if (more.other_rate != 0) channel.other_rate = more.other_rate;
  channel.resolution = std::max(channel.resolution, more.resolution);
  if (more.scalar) channel.scalar = common_scalar(channel.scalar, *more.scalar);
  if (more.unknown_coding != text) channel.unknown_coding = more.unknown_coding;
}

bool continues(const Span& span, const Record& record, Index offset, double rate) {
  if (span.offset + span.bytes != offset || span.bytes + record.bytes > most_span_bytes) return false;
  const auto seconds = static_cast<double>(static_cast<long double>(record.start) - span.start) / 1e9;
  return std::abs(seconds - span.samples / rate) <= std::max(0.01 / rate, record.resolution);
}

void add_record(Channel& channel, const Record& record, Index offset) {
  const std::optional<Scalar> scalar = scalar_of(record.coding);
  add_facts(channel,
            {{}, record.rate, 0, record.resolution, scalar, scalar || record.samples == 0 ? text : record.coding});
  if (record.samples == 0 || !scalar) return;
  if (channel.spans.empty() || !continues(channel.spans.back(), record, offset, channel.rate)) {
    channel.spans.push_back({offset, record.start});
  }
  channel.spans.back().bytes += static_cast<std::int32_t>(record.bytes);
  channel.spans.back().samples += static_cast<std::int32_t>(record.samples);
}

/// The records that begin in a range of the file.
struct Section {
  Range bytes;  ///< Up to the end of the last.
  Channels channels;
};

Section scan(const OpenFile& file, Range range, Index size, Index control_bytes) {
  Section section{{range.begin, range.begin}};
  Index& offset = section.bytes.end;
  std::unordered_map<std::string, Channel*> by_source;
  std::string source;
  Channel* channel = nullptr;
  for (Index wanted = window_bytes; offset < range.end;) {
    check_interrupt();
    const Buffer window(std::min(wanted, size - offset));
    file.read_at(offset, window.data(), window.size());
    std::string_view rest(reinterpret_cast<const char*>(window.data()), static_cast<std::size_t>(window.size()));
    wanted = window_bytes;
    while (offset < range.end) {
      const std::optional<Record> record = parse_record(rest, control_bytes, file.path, offset);
      if (record ? record->bytes > size - offset : offset + std::ssize(rest) == size) {
        refuse_truncated(file.path, fmt::format("it ends inside the record at byte {}", offset));
      }
      if (!record) break;
      if (record->is_series()) {
        if (channel == nullptr || record->source != source) {
          source = record->source;
          Channel*& known = by_source[source];
          if (known == nullptr) known = &section.channels[printable(channel_name(source, record->version))];
          channel = known;
        }
        add_record(*channel, *record, offset);
      }
      offset += record->bytes;
      rest.remove_prefix(std::min(static_cast<std::size_t>(record->bytes), rest.size()));
      wanted = record->bytes > 2 * plain_cheap_gap ? least_record_bytes : window_bytes;
    }
  }
  return section;
}

}  // namespace

bool is_same_rate(double a, double b) { return std::abs(a / b - 1) < 1e-4; }

Scalar common_scalar(std::optional<Scalar> a, Scalar b) {
  if (!a || a == b || a == Scalar::i16) return b;
  return b == Scalar::i16 ? *a : Scalar::f64;
}

Channels index_channels(const OpenFile& file) {
  const Index size = file.size();
  const Index control_bytes = control_record_bytes(read_bytes(file, 0, std::min<Index>(size, 4096), "a record"));
  const auto end_of = [&](Index number) { return std::min((number + 1) * section_bytes, size); };
  // Each section is first scanned on the guess that a record begins there.
  std::vector<Section> sections(static_cast<std::size_t>(ceil_div(size, section_bytes)));
  parallel_for(std::ssize(sections), [&](Index i) {
    try {
      sections.begin()[i] = scan(file, {i * section_bytes, end_of(i)}, size, control_bytes);
    } catch (const RunError&) {
      sections.begin()[i].bytes.begin = -1;
    }
  });
  Channels channels;
  Index offset = 0;
  for (Index i = 0; i < std::ssize(sections); ++i) {
    Section section = std::move(sections.begin()[i]);
    if (section.bytes.begin != offset) section = scan(file, {offset, end_of(i)}, size, control_bytes);
    offset = section.bytes.end;
    for (const auto& [name, more] : section.channels) {
      Channel& channel = channels[name];
      add_facts(channel, more);
      channel.spans.insert(channel.spans.end(), more.spans.begin(), more.spans.end());
    }
  }
  return channels;
}

}  // namespace framepipe::mseed
