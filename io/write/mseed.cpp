// The writer of miniSEED 2: big-endian records of plain numbers. Missing values and breaks become gaps, so a record's
// place in the file is known only at the end, and the values wait in a scratch file until then.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.hpp"
#include "io/array/bytes.hpp"
#include "io/drivers/day_time.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/mseed/record.hpp"
#include "io/write/array_sink.hpp"
#include "io/write/array_writer.hpp"
#include "io/write/format_limits.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {
namespace {

using std::int16_t;
using std::uint16_t;
using std::uint8_t;

constexpr Index most_stations = 100'000;
constexpr Index flush_bytes = Index{1} << 20;
/// The one field of an opaque blockette. A piece of the fingerprint follows it.
constexpr std::string_view fingerprint_mark = "framepipe~";
constexpr Index opaque_fixed_bytes = 15;

/// As a record states it: two factors, each of which divides if it is negative.
struct Rate {
  Index factor = 1;
  Index multiplier = 1;
  std::optional<float> nearer;  ///< For blockette 100.

  double hertz() const {
    const auto term = [](Index number) {
      return number < 0 ? -1 / static_cast<double>(number) : static_cast<double>(number);
    };
    return nearer ? *nearer : term(factor) * term(multiplier);
  }
};

Rate rate_for(double hertz) {
  constexpr Index most = 32767;
  Rate best;
  const auto error = [&](const Rate& rate) { return std::abs(rate.hertz() / hertz - 1); };
  const auto consider = [&](double factor, Index multiplier) {
    if (std::abs(factor) < 0.5 || std::abs(factor) > most) return;
    if (const Rate rate{std::llround(factor), multiplier}; error(rate) < error(best)) best = rate;
  };
  constexpr double exact = 1e-14;
  for (Index n = 1; n <= most && error(best) > exact; ++n) {
    const auto number = static_cast<double>(n);
    consider(hertz / number, n);
    consider(-number / hertz, n);
    consider(hertz * number, -n);
    consider(-1 / (hertz * number), -n);
  }
  const Rate with_float{best.factor, best.multiplier, static_cast<float>(hertz)};
  return error(best) > exact && error(with_float) < error(best) ? with_float : best;
}

/// Packs samples into records, and appends those to a file.
class Packer {
 public:
  Packer(OpenFile file, const OutputOptions& options, const Signal& signal, const Rate& rate)
      : file_(std::move(file)),
        limits_("miniSEED", options, signal),
        scalar_(options.encoding.scalar),
        rate_(rate),
        record_bytes_(signal.axes.sample.size * bytes_of(scalar_) > 8192 ? 4096 : 512),
        fingerprint_(options.fingerprint) {}

  Index samples_per_record() const { return (record_bytes_ - round_up(header_bytes(), 64)) / bytes_of(scalar_); }

  /// `values` are dense, and have no gap. Without any, it adds a record that only names the vector.
  void add(Index vector, const std::byte* values, Range samples) {
    do {
      const Index taken = add_record(vector, values, samples);
      samples.begin += taken;
      values += taken * bytes_of(scalar_);
    } while (!samples.empty());
  }

  void finish() {
    while (fingerprint_) add_record(0, nullptr, {});
    flush();
  }

 private:
  Index header_bytes() const { return rate_.nearer ? 76 : 64; }

  Index add_record(Index vector, const std::byte* values, Range samples) {
    if (std::ssize(records_) >= flush_bytes) flush();
    records_.resize(records_.size() + static_cast<std::size_t>(record_bytes_));
    char* record = &records_.end()[-record_bytes_];
    const Index begin = round_up(put_header(record, vector, samples.begin), 64);
    const Index count = std::min(samples.size(), (record_bytes_ - begin) / bytes_of(scalar_));
    put_big<uint16_t>(record, 30, count);
    put_big<uint16_t>(record, 44, begin);
    auto* payload = reinterpret_cast<std::byte*>(record + begin);
    std::copy_n(values, count * bytes_of(scalar_), payload);
    Swaps{bytes_of(scalar_), true}.apply(payload, count * bytes_of(scalar_));
    return count;
  }

  /// Gives its length.
  Index put_header(char* record, Index vector, Index sample) {
    std::ranges::copy(fmt::format("{:06}D {:05}  XXXXX", number_++ % 999'999 + 1, vector), record);
    const DayTime time = DayTime::of(whole_microseconds(limits_.instant(sample)) + 50'000);
    put_big<uint16_t>(record, 20, time.year);
    put_big<uint16_t>(record, 22, time.day);
    put_big<uint8_t>(record, 24, time.hour);
    put_big<uint8_t>(record, 25, time.minute);
    put_big<uint8_t>(record, 26, time.second);
    put_big<uint16_t>(record, 28, time.nanosecond / 100'000);
    put_big<int16_t>(record, 32, rate_.factor);
    put_big<int16_t>(record, 34, rate_.multiplier);

    Index link = 46;
    Index end = 48;
    const auto add_blockette = [&](int type, Index bytes) {
      put_big<uint16_t>(record, std::exchange(link, end + 2), end);
      put_big<uint16_t>(record, end, type);
      ++record[39];
      return record + std::exchange(end, end + bytes);
    };
    char* layout = add_blockette(mseed::data_only, 8);
    for (const int coding : {mseed::int16, mseed::int32, mseed::float32, mseed::float64}) {
      if (mseed::scalar_of(coding) == scalar_) put_big<uint8_t>(layout, 4, coding);
    }
    put_big<uint8_t>(layout, 5, 1);  // Big-endian.
    put_big<uint8_t>(layout, 6, std::countr_zero(static_cast<std::uint64_t>(record_bytes_)));
    put_big<std::int8_t>(add_blockette(mseed::extension, 8), 5, time.nanosecond % 100'000 / 1000 - 50);
    if (rate_.nearer) put_big<float>(add_blockette(mseed::exact_rate, 12), 4, *rate_.nearer);
    if (fingerprint_) {
      const std::string piece = next_piece();
      char* opaque = add_blockette(mseed::opaque, opaque_fixed_bytes + std::ssize(piece));
      put_big<uint16_t>(opaque, 4, opaque_fixed_bytes + std::ssize(piece));
      put_big<uint16_t>(opaque, 6, opaque_fixed_bytes + std::ssize(fingerprint_mark));
      put_big<std::uint32_t>(opaque, 8, number_);
      put_big<uint8_t>(opaque, 14, 1);  // The number of fields.
      std::ranges::copy(piece, opaque + opaque_fixed_bytes);
    }
    return end;
  }

  /// Of the fingerprint, with its mark. It leaves room for samples.
  std::string next_piece() {
    const std::string_view rest = fingerprint_.value_or("");
    const std::string_view piece = rest.substr(0, static_cast<std::size_t>(record_bytes_ / 2));
    fingerprint_ = piece.size() < rest.size() ? std::optional(rest.substr(piece.size())) : std::nullopt;
    return std::string(fingerprint_mark).append(piece);
  }

  void flush() {
    write_text(file_, written_, records_);
    written_ += std::ssize(records_);
    records_.clear();
  }

  OpenFile file_;
  FormatLimits limits_;
  Scalar scalar_;
  Rate rate_;
  Index record_bytes_;
  std::optional<std::string_view> fingerprint_;  ///< What is not yet written of it.
  std::string records_;
  Index number_ = 0;
  Index written_ = 0;
};

/// The length of the run at the start of `values` in which all are missing, or none.
template <class Float>
Index run_length(const std::byte* values, Index count, bool missing) {
  const auto* first = reinterpret_cast<const Float*>(values);
  return std::find_if(first, first + count, [&](Float value) { return std::isnan(value) != missing; }) - first;
}

class MseedSink final : public ArraySink {
 public:
  MseedSink(const OutputOptions& output, const Signal& result, unsigned rights, const Rate& rate)
      : ArraySink(output, result),
        layout_({StoredRole::vector, StoredRole::sample}, {result.axes.vector.size, result.axes.sample.size}),
        array_(dense_slab(nullptr, stored_type().bytes(), layout_.dims())),
        pending_(output.path, output.inputs, rights),
        scratch_(pending_.file().path + "-values"),
        values_{scratch_.file().descriptor, output.path},
        writer_(plain_writer(values_, false, 0, array_)),
        packer_(pending_.file(), options(), signal(), rate) {}

 private:
  void store(const View& from) override {
    for (const Slab& slab : layout_.slabs(from)) writer_->write(slab);
  }

  void publish() override {
    const Index item_bytes = array_.item_bytes;
    const Index piece = round_up(flush_bytes / item_bytes, packer_.samples_per_record());
    const Buffer buffer(piece * item_bytes);
    const std::vector<Range> stretches = signal().axes.sample.stretches();
    for (Index vector = 0; vector < signal().axes.vector.size; ++vector) {
      bool any = false;
      for (const Range stretch : stretches) {
        for (Index first = stretch.begin; first < stretch.end; first += piece) {
          check_interrupt();
          const Range samples{first, std::min(first + piece, stretch.end)};
          values_.read_at(vector * array_[0].stride + first * item_bytes, buffer.data(), samples.size() * item_bytes);
          any |= pack(vector, samples, buffer.data());
        }
      }
      if (!any) packer_.add(vector, nullptr, {});  // It keeps its place among the others.
    }
    packer_.finish();
    pending_.publish(options().overwrite, options().sync);
  }

  /// Whether any value is not missing.
  bool pack(Index vector, Range samples, const std::byte* values) {
    const Scalar scalar = stored_type().scalar;
    const auto at = [&](Index sample) { return values + (sample - samples.begin) * array_.item_bytes; };
    const auto end_of_run = [&](Index from, bool missing) {
      if (is_integer(scalar)) return missing ? from : samples.end;
      return from +
             (scalar == Scalar::f32 ? run_length<float> : run_length<double>)(at(from), samples.end - from, missing);
    };
    bool any = false;
    for (Index first = end_of_run(samples.begin, true); first < samples.end; any = true) {
      const Index end = end_of_run(first, false);
      packer_.add(vector, at(first), {first, end});
      first = end_of_run(end, true);
    }
    return any;
  }

  ArrayLayout layout_;
  Slab array_;
  PendingFile pending_;
  PendingFile scratch_;  ///< It is never published.
  OpenFile values_;
  std::unique_ptr<ArrayWriter> writer_;
  Packer packer_;
};

PlannedOutput plan(const OutputOptions& options, const Signal& signal, const InputSource* input) {
  const FormatLimits limits("miniSEED", options, signal);
  const Shape shape = signal.shape();
  limits.require_only_samples();
  limits.require_real();
  limits.require_type({Scalar::f32, Scalar::f64, Scalar::i16, Scalar::i32});
  limits.require_unscaled();
  limits.require_one_frame();
  if (shape.vector > most_stations)
    limits.refuse(fmt::format("over {} vectors", most_stations), "Keep fewer with `select`");
  const double step = limits.step_in_microsecond_stamps();
  const Rate rate = rate_for(1 / step);
  const double error = std::abs(rate.hertz() * step - 1);
  if (error > 1e-6) limits.refuse(fmt::format("a rate of {:g} Hz", 1 / step), "Use `resample`");
  for (const Index sample : {Index{0}, shape.sample - 1}) {
    const int year = DayTime::of(limits.instant(sample)).year;
    if (year < 1900 || year > 2100) limits.refuse(fmt::format("the year {}", year), "Check input.start_time");
  }
  const double bytes = static_cast<double>(shape.vector) * static_cast<double>(shape.sample) *
                       static_cast<double>(bytes_of(options.encoding.scalar));
  // The records come beside the scratch file.
  PlannedOutput planned{starter<MseedSink>(options, signal, input, rate),
                        static_cast<Index>(std::min(bytes * 64 / 63, 9e18))};
  if (error * static_cast<double>(shape.sample) > 0.5) {
    planned.warnings.push_back(fmt::format(
        "miniSEED states the rate of {:.12g} Hz as {:.12g} Hz, so readers will find gaps or overlaps of a sample",
        1 / step, rate.hertz()));
  }
  return planned;
}

std::optional<std::string> read_mseed_fingerprint(const OpenFile& file) {
  std::optional<std::string> fingerprint;
  for (Index offset = 0; offset < file.size();) {
    const std::string bytes = read_bytes(file, offset, std::min<Index>(4096, file.size() - offset), "a record");
    const std::optional<mseed::Record> record = mseed::parse_record(bytes, 0, file.path, offset);
    if (!record || !record->opaque_data.starts_with(fingerprint_mark)) break;
    (fingerprint ? *fingerprint : fingerprint.emplace()) += record->opaque_data.substr(fingerprint_mark.size());
    offset += record->bytes;
  }
  return fingerprint;
}

}  // namespace

const Writer& mseed_writer() {
  static const Writer writer{.plan = plan,
                             .read_fingerprint = fingerprint_in<read_mseed_fingerprint>,
                             .format = "mseed",
                             .suffixes = {".mseed", ".miniseed"}};
  return writer;
}

}  // namespace framepipe
