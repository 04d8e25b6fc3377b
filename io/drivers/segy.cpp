// SEG-Y up to revision 2, in either byte order, with traces of one length. Each trace is a vector.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "io/array/derived.hpp"
#include "io/array/packed_numbers.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/day_time.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/segy_fields.hpp"
#include "io/file_stamp.hpp"

namespace framepipe {
namespace {

/// Reading the header of every trace would read the whole file.
constexpr Index probed_traces = 32;

/// Whether the file is big-endian: only one order makes a type of the field.
std::optional<bool> order_of(std::string_view head) {
  for (const bool big_endian : {true, false}) {
    const int code =
        std::ssize(head) < segy::head_bytes ? 0 : Fields(head, "", big_endian).at<std::uint16_t>(segy::type);
    if (code >= 1 && code <= 16) return big_endian;
  }
  return std::nullopt;
}

std::optional<Scalar> scalar_of(int code) {
  const auto* const found = std::ranges::find(segy::types, code, &std::pair<int, Scalar>::first);
  return code == segy::ibm_float      ? Scalar::f32
         : found != segy::types.end() ? std::optional(found->second)
                                      : std::nullopt;
}

struct TraceHead {
  Index count = 0;
  double step = 0;   ///< In microseconds.
  double delay = 0;  ///< In seconds.
  DayTime date;

  TraceHead(const OpenFile& file, Index offset, bool big_endian) {
    const std::string bytes = read_bytes(file, offset, segy::trace_head_bytes, "the header of a trace");
    const Fields fields(bytes, file.path, big_endian);
    const auto number = [&](Index at) -> int { return fields.at<std::int16_t>(at); };
    count = fields.at<std::uint16_t>(segy::trace_count);
    step = fields.at<std::uint16_t>(segy::trace_step);
    const int scalar = number(segy::time_scalar);
    delay = number(segy::delay) * std::max(scalar, 1) / (1000.0 * std::max(-scalar, 1));
    date = {number(segy::date), number(segy::date + 2), number(segy::date + 4), number(segy::date + 6),
            number(segy::date + 8)};
  }
};

/// Where the traces lie.
struct Traces {
  Index first = 0;
  Index end = 0;
  Index head_bytes = segy::trace_head_bytes;
  Index count = 0;  ///< Of the samples in each.
  Index item_bytes = 1;

  Index stride() const { return head_bytes + count * item_bytes; }
  bool fill_file() const { return count > 0 && end > first && (end - first) % stride() == 0; }
  Index size() const { return (end - first) / stride(); }
};

class SegyInput final : public ArrayInput {
 public:
  SegyInput(const std::string& path, const InputOptions& options)
      : ArrayInput(path, options),
        file_(context().files.open(path)),
        head_(read_bytes(file_, 0, segy::head_bytes, "its headers")),
        fields_(head_, path, order_of(head_).value_or(true)),
        second_revision_(head_[segy::revision] == 2) {
    const int code = fields_.at<std::uint16_t>(segy::type);
    const std::optional<Scalar> scalar = scalar_of(code);
    if (!order_of(head_)) refuse_damaged(path, "its binary header names no type of samples");
    if (!scalar) refuse_unsupported(path, fmt::format("SEG-Y's sample format {}", code), "Save it as floats.");
    const Traces traces = find_traces(bytes_of(*scalar));

    claims::Description found({traces.size(), traces.count}, 1, options);
    found.set_axes({StoredRole::vector, StoredRole::sample});
    describe(traces, found);
    found.settle();
    ReaderPointer samples =
        strided_array({found.dims, {*scalar}}, file_, traces.first + traces.head_bytes,
                      {traces.stride(), traces.item_bytes}, {traces.item_bytes, fields_.big_endian()});
    adopt("segy", "traces", code == segy::ibm_float ? from_ibm(std::move(samples)) : std::move(samples), found);
  }

 private:
  TraceHead trace(const Traces& traces, Index number) const {
    return {file_, traces.first + number * traces.stride(), fields_.big_endian()};
  }

  Traces stated_traces(Index item_bytes) const {
    const Index texts = fields_.at<std::int16_t>(segy::more_texts);
    Traces traces{segy::head_bytes + texts * segy::text_bytes, file_.size(), segy::trace_head_bytes,
                  fields_.at<std::uint16_t>(segy::count), item_bytes};
    if (!second_revision_) return traces;
    if (const Index count = fields_.at<std::int32_t>(segy::long_count); count != 0) traces.count = count;
    if (const Index first = fields_.at<std::int64_t>(segy::first_trace); first != 0) traces.first = first;
    traces.end -= std::max(fields_.at<std::int32_t>(segy::trailers), 0) * segy::text_bytes;
    Index more_heads = fields_.at<std::uint16_t>(segy::more_trace_heads);
    // Revision 2.0 gave that number four bytes.
    if (more_heads == 0 && head_[segy::revision + 1] == 0)
      more_heads = fields_.at<std::uint16_t>(segy::more_trace_heads + 2);
    traces.head_bytes *= 1 + more_heads;
    return traces;
  }

  Traces find_traces(Index item_bytes) {
    Traces traces = stated_traces(item_bytes);
    // Before revision 1, anything may stand where further texts are counted.
    if (head_[segy::revision] == 0 && !traces.fill_file()) {
      Traces without_texts = traces;
      without_texts.first = segy::head_bytes;
      if (without_texts.fill_file() || traces.first < segy::head_bytes) traces = without_texts;
    }
    if (traces.first < segy::head_bytes) {
      refuse_unsupported(path(), "a SEG-Y file that does not count its extended texts", "Save it with their number.");
    }
    const Index own_count = trace(traces, 0).count;
    if (Traces by_trace = traces; !traces.fill_file()) {
      by_trace.count = own_count;
      if (traces.count == 0 || (by_trace.fill_file() && by_trace.size() > 1 && trace(by_trace, 1).count == own_count)) {
        context().notes.push_back(
            fmt::format("the traces have {} samples, although the binary header states {}", own_count, traces.count));
        traces = by_trace;
      }
    }
    if (traces.count <= 0) refuse_damaged(path(), "its headers state no number of samples");
    require_one_length(traces, own_count);
    const Index stated = second_revision_ ? fields_.at<std::int64_t>(segy::traces) : 0;
    if (!traces.fill_file() || traces.size() < stated) {
      refuse_truncated(path(), fmt::format("it ends before the end of trace {}, of {} bytes",
                                           std::max<Index>(traces.size(), 0) + 1, traces.stride()));
    }
    return traces;
  }

  static std::vector<Index> probes(const Traces& traces) {
    std::vector<Index> numbers;
    const Index size = std::min(traces.size(), probed_traces);
    for (Index i = 1; i < size; ++i) numbers.push_back(i * (traces.size() - 1) / (size - 1));
    return numbers;
  }

  /// Some writers fill in only the first trace's header.
  void require_one_length(const Traces& traces, Index first_count) const {
    for (const Index number : first_count == traces.count ? probes(traces) : std::vector<Index>()) {
      const Index count = trace(traces, number).count;
      if (count == first_count || count == 0) continue;
      refuse_unsupported(path(), fmt::format("a SEG-Y file whose traces differ in length (by trace {})", number + 1),
                         "Pad them to one length.");
    }
  }

  void describe(const Traces& traces, claims::Description& found) const {
    const TraceHead first = trace(traces, 0);
    const double exact = second_revision_ ? fields_.at<double>(segy::exact_step) : 0;
    const double step = exact != 0 ? exact : fields_.at<std::uint16_t>(segy::step);
    found.set_step(Role::sample, {step / 1e6, "the binary header"});
    if (exact == 0) found.set_step(Role::sample, claims::Fact{first.step / 1e6, "the first trace"}.fallback());
    if (first.delay != 0) found.set_start(Role::sample, {first.delay, "the first trace's delay"});
    found.set_start_time(first.date.nanoseconds(), "the first trace");
    bool other_delay = false;
    for (const Index number : probes(traces)) {
      const TraceHead other = trace(traces, number);
      if (other.count == 0) continue;
      other_delay = other_delay || other.delay != first.delay;
      if (other.step == first.step || other.step == 0) continue;
      found.claims.dispute("sample_step", fmt::format("trace 1 has a step of {} us, and trace {} one of {} us",
                                                      first.step, number + 1, other.step));
      break;
    }
    if (other_delay) found.notes.emplace_back("the traces differ in their delay; sample_start is that of the first");
  }

  ReaderPointer from_ibm(ReaderPointer words) const {
    return derived_array(std::move(words), Scalar::f32, [name = path()](const ArrayReader& stored, const Slab& into) {
      fill_by_pieces(into, [&](const Slab& piece) {
        stored.read(piece);
        if (convert_ibm_floats(piece.data, piece.values())) return;
        throw RunError(name + ": an IBM float is too large for float32. Check that its header names the right format.");
      });
    });
  }

  OpenFile file_;
  std::string head_;
  Fields fields_;
  bool second_revision_;
};

/// There is no mark, so a file of another name must begin like a text header, or be filled by its traces.
bool is_segy(const Candidate& file) {
  if (file.suffix == ".sgy" || file.suffix == ".segy") return !file.head.empty();
  const std::optional<bool> big_endian = order_of(file.head);
  if (!big_endian) return false;
  const Fields fields(file.head, file.path, *big_endian);
  const Traces traces{segy::head_bytes, stamp_of(file.path).bytes, segy::trace_head_bytes,
                      fields.at<std::uint16_t>(segy::count),
                      bytes_of(scalar_of(fields.at<std::uint16_t>(segy::type)).value_or(Scalar::f32))};
  const auto begins_card = [&](std::size_t at) { return file.head[at] == 'C' || file.head[at] == '\xc3'; };
  if (begins_card(0) && begins_card(80)) return true;
  return traces.fill_file() && traces.count == fields.at<std::uint16_t>(segy::head_bytes + segy::trace_count);
}

}  // namespace

const Driver& segy_driver() {
  static const Driver driver{.suffixes = {".sgy", ".segy"}, .probe = is_segy, .open = open_as<SegyInput>};
  return driver;
}

}  // namespace framepipe
