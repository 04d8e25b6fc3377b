// SigMF: interleaved samples in a .sigmf-data, described by the JSON of a .sigmf-meta.
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/time.hpp"
#include "io/array/derived.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/numpy_type.hpp"
#include "io/json_attributes.hpp"
#include "io/text/words.hpp"

namespace framepipe {
namespace {

using nlohmann::json;

/// Such as "ci16_le" or "ru8".
OrderedType parse_datatype(const std::string& text, const std::string& path) {
  const std::string_view body = std::string_view(text).substr(0, text.find('_'));
  const std::string_view order = std::string_view(text).substr(body.size());
  const Index bits = body.size() > 2 ? as_count(parse_number(body.substr(2))).value_or(0) : 0;
  const auto part = bits > 0 && bits % 8 == 0 ? parse_numpy_type(body[1] + std::to_string(bits / 8)) : std::nullopt;
  if (!part || part->type.complex || body.find_first_of("rc") != 0 ||
      (!order.empty() && order != "_le" && order != "_be")) {
    refuse_unsupported(path, fmt::format("the core:datatype '{:.40}'", text), "Name one such as ci16_le or rf32_le.");
  }
  return {{part->type.scalar, body[0] == 'c'}, order == "_be"};
}

class Metadata {
 public:
  explicit Metadata(const OpenFile& file) : path_(file.path), all_(parse_json_object(read_text(file), file.path)) {}

  const json& global() const { return member(all_, "global"); }
  const json& captures() const { return member(all_, "captures"); }

  Index count(const json& object, const char* key, Index absent) const {
    if (member(object, key).is_null()) return absent;
    const std::optional<Index> value = as_count(number_in(object, key));
    if (!value) refuse_damaged(path_, fmt::format("{} is no count", key));
    return *value;
  }

  /// A file of any name may stand in for the .sigmf-data.
  std::string samples_path(const std::string& named) const {
    const std::string other = text_in(global(), "core:dataset");
    if (other.empty() || named != path_) return require_companion(named, {".sigmf-data"}, "the samples");
    std::string path = path_.substr(0, path_.rfind('/') + 1) + other.substr(other.rfind('/') + 1);
    if (!stamp_of(path).regular) refuse_missing_companion(path_, path, "the samples");
    return path;
  }

  Index header_bytes() const {
    Index bytes = 0;
    for (Index number = 0; const json& capture : captures()) {
      const Index own = count(capture, "core:header_bytes", 0);
      if (number++ > 0 && own > 0) refuse_unsupported(path_, "a header between two captures", "Cut the file there.");
      bytes += own;
    }
    return bytes;
  }

  void describe_time(claims::Description& found) const {
    const std::optional<double> rate = number_in(global(), "core:sample_rate");
    found.set_time_major();
    found.set_rate(Role::sample, {rate, "core:sample_rate"});
    const std::optional<double> step = rate > 0 ? 1 / *rate : found.config().overrides.sample.step;
    const Index offset = count(global(), "core:offset", 0);
    std::optional<std::int64_t> start;
    std::optional<Index> first_skip;
    std::vector<Break> segments{{0, 0}};
    for (const json& capture : captures()) {
      const Index number = count(capture, "core:sample_start", offset);
      const Index point = number >= offset ? number - offset : number;
      const double passed = static_cast<double>(point) * step.value_or(0);
      if (point < segments.back().point || point >= found.dims[0] || (point > 0 && !step)) continue;
      const double expected =
          segments.back().coordinate + static_cast<double>(point - segments.back().point) * step.value_or(0);
      const std::string stamp = text_in(capture, "core:datetime");
      const std::optional<std::int64_t> instant = parse_time(stamp);
      if (instant && !start) start = add_seconds(*instant, -expected);
      if (const Index index = count(capture, "core:global_index", -1); index >= 0 && step) {
        first_skip = first_skip.value_or(index - point);
        segments.push_back({point, passed + static_cast<double>(index - point - *first_skip) * *step});
      } else if (instant && start) {
        const auto stated = static_cast<double>((static_cast<claims::Instant>(*instant) - *start) / 1e9L);
        if (std::abs(stated - expected) >= resolution_of(stamp)) segments.push_back({point, stated});
      }
    }
    found.set_start_time(start, "core:datetime");
    if (segments.back().point > 0) found.set_segments(std::move(segments), "captures");
  }

  void describe_carrier(claims::Description& found) const {
    std::optional<double> carrier;
    for (const json& capture : captures()) {
      const std::optional<double> own = number_in(capture, "core:frequency");
      if (carrier && own && own != carrier) {
        found.notes.emplace_back("the receiver was retuned between captures, so the recording has no one carrier");
        return;
      }
      if (own && std::isfinite(*own)) carrier = own;
    }
    found.set_carrier({carrier, "core:frequency"});
  }

 private:
  /// The place of a time's last digit, in seconds.
  static double resolution_of(const std::string& stamp) {
    const std::size_t point = stamp.find('.');
    if (point == std::string::npos) return 1;
    const std::size_t end = std::min(stamp.find_first_not_of("0123456789", point + 1), stamp.size());
    return std::pow(0.1, static_cast<double>(std::min<std::size_t>(end - point - 1, 9)));
  }

  std::string path_;
  json all_;
};

/// Subtracts half the range from both parts, which an offset in the calibration cannot.
ReaderPointer centred(ReaderPointer stored, Scalar signed_type) {
  return derived_array(std::move(stored), signed_type,
                       [width = bytes_of(signed_type)](const ArrayReader& array, const Slab& into) {
                         fill_by_pieces(into, [&](const Slab& piece) {
                           array.read(piece);
                           std::byte* const bytes = piece.data;
                           const Index size = piece.bytes();
                           const Index low = width - 1;
                           for (Index i = 0; i < size; ++i)
                             bytes[i] ^= (i & low) == low ? std::byte{0x80} : std::byte{0};
                         });
                       });
}

class SigmfInput final : public ArrayInput {
 public:
  SigmfInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    if (suffix_of(path) == ".sigmf") refuse_unsupported(path, "a SigMF archive", "Unpack it with `tar -xf`.");
    const OpenFile header = context().files.open(require_companion(path, {".sigmf-meta"}, "the header"));
    const Metadata meta(header);
    const OpenFile file = context().files.open(meta.samples_path(path));
    const OrderedType stored = parse_datatype(text_in(meta.global(), "core:datatype"), header.path);
    const Index channels = meta.count(meta.global(), "core:num_channels", 1);
    const Index other_bytes = meta.header_bytes() + meta.count(meta.global(), "core:trailing_bytes", 0);
    const Index rows =
        whole_rows(file, other_bytes, array_bytes(header.path, {channels}, stored.type.bytes()), "sample");

    claims::Description found(channels == 1 ? Dims{rows} : Dims{rows, channels}, 1, options);
    meta.describe_time(found);
    if (stored.type.complex) meta.describe_carrier(found);
    ReaderPointer samples = plain_array({found.dims, stored.type}, file, meta.header_bytes(), stored.swaps());
    if (const Scalar scalar = stored.type.scalar; is_integer(scalar)) {
      found.set_calibration({std::ldexp(1, 1 - 8 * static_cast<int>(bytes_of(scalar)))}, {},
                            "the range of core:datatype");
      const std::string name = name_of(scalar);
      if (options.calibrate && name.starts_with('u'))
        samples = centred(std::move(samples), *scalar_named(name.substr(1)));
    }
    found.settle();
    adopt("sigmf", "samples", std::move(samples), found).dataset.dtype = name_of(stored.type);
  }
};

bool is_sigmf(const Candidate& file) {
  return !file.head.empty() &&
         (file.suffix == ".sigmf-data" || file.suffix == ".sigmf-meta" || file.suffix == ".sigmf");
}

}  // namespace

const Driver& sigmf_driver() {
  static const Driver driver{
      .suffixes = {".sigmf-data"},
      .probe = is_sigmf,
      .open = open_as<SigmfInput>,
      .main_file = [](const std::string& path) { return find_companion(path, {".sigmf-data"}).value_or(path); }};
  return driver;
}

}  // namespace framepipe
