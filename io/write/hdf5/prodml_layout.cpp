// `layout: prodml`: one frame of time and distance as PRODML 2.1.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/time.hpp"
#include "io/drivers/day_time.hpp"
#include "io/formats/format.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/types.hpp"
#include "io/write/format_limits.hpp"
#include "io/write/hdf5/file_layout.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

/// What the input states under a key, if it is of that type.
template <class Value>
std::optional<Value> claimed(const InputSource* input, const char* key) {
  if (input == nullptr) return std::nullopt;
  for (const claims::Claim& claim : input->facts().claims.all()) {
    const Value* value = std::get_if<Value>(&claim.value);
    if (claim.key == key && claim.verdict == claims::Verdict::won && value != nullptr) return *value;
  }
  return std::nullopt;
}

/// Made from a text and not by chance, so that equal results give equal bytes.
std::string uuid_for(const std::string& text) {
  const std::uint64_t high = std::hash<std::string>()(text);
  const std::uint64_t low = std::hash<std::string>()(text + "+");
  return fmt::format("{:08x}-{:04x}-8{:03x}-a{:03x}-{:012x}", high >> 32U, high >> 16U & 0xffffU, high & 0xfffU,
                     low >> 52U, low & 0xffffffffffffU);
}

void set_measure(const Node& node, const std::string& name, double value, const char* unit) {
  hdf5::set_number(node, name, value);
  hdf5::set_fixed_text(node, name + ".uom", unit);
}

class ProdmlLayout final : public FileLayout {
 public:
  ProdmlLayout(OutputOptions options, Signal signal, const InputSource* input)
      : options_(std::move(options)),
        signal_(std::move(signal)),
        limits_("PRODML", options_, signal_),
        layout_({StoredRole::sample, StoredRole::vector}, {signal_.axes.sample.size, signal_.axes.vector.size}),
        gauge_length_(claimed<double>(input, claims::gauge_length_key)),
        quantity_(signal_.same_quantity ? claimed<std::string>(input, claims::quantity_key) : std::nullopt),
        step_(limits_.step_in_microsecond_stamps()) {
    limits_.require_real();
    limits_.require_one_frame();
    limits_.require_no_gaps();
    limits_.require_unscaled();
    if (signal_.lagged) limits_.refuse("lags, which are not time", "Hand the result to DASCore in Python");
    if (signal_.axes.sample.size < 2) limits_.refuse("a single sample, as its readers need a step", "Keep more");
    if (std::ranges::count(options_.tables, "Acquisition") > 0) limits_.refuse("a table 'Acquisition'", "Rename it");
    part_times_ = {formats::prodml_time(limits_.instant(0)),
                   formats::prodml_time(limits_.instant(signal_.axes.sample.size - 1))};
    place_loci(input != nullptr ? input->signal() : signal_);
  }

  const ArrayLayout& samples() const override { return layout_; }
  Index other_bytes() const override { return 8 * signal_.axes.sample.size; }

  std::unique_ptr<ArrayWriter> build(const Destination& destination, const Dims& block) const override {
    const Node& root = destination.container.root();
    const Node acquisition = hdf5::create_group(root, "Acquisition");
    const Node raw = hdf5::create_group(acquisition, "Raw[0]");
    const std::string identity = options_.fingerprint + (signal_.history.empty() ? "" : signal_.history.back());
    for (const Node& group : {root, acquisition, raw})
      hdf5::set_fixed_text(group, "uuid", uuid_for(identity + group.path()));
    hdf5::set_fixed_text(acquisition, "AcquisitionId", uuid_for(identity));
    describe(acquisition, raw);

    const Index size = signal_.axes.sample.size;
    write_series(destination, raw, "RawDataTime", Scalar::i64, size, [&](Range range, std::byte* memory) {
      auto* stamps = reinterpret_cast<std::int64_t*>(memory);
      for (Index i = range.begin; i < range.end; ++i) *stamps++ = whole_microseconds(limits_.instant(i)) / 1000;
    });
    const Type type{options_.encoding.scalar};
    auto writer = create_array(destination, raw, "RawData",
                               {hdf5::make_type(type), type.bytes(), layout_.dims(), options_.compression, block});
    describe_part(raw["RawDataTime"], size);
    hdf5::set_fixed_text(raw["RawDataTime"], "StartTime", part_times_[0]);
    hdf5::set_fixed_text(raw["RawDataTime"], "Uom", "us");
    describe_part(raw["RawData"], count(signal_.shape()));
    hdf5::set_texts(raw["RawData"], "Dimensions", {"time", "locus"});
    return writer;
  }

 private:
  void place_loci(const Signal& before) {
    const Axis& axis = signal_.axes.vector;
    spacing_ = axis.step.value_or(0);
    if (axis.unit != "m" || spacing_ <= 0) {
      limits_.refuse("channels that do not rise by one step in metres",
                     spacing_ < 0 ? "Keep their order" : "Set input.vector_step");
    }
    const double first = std::round(axis.start / spacing_);
    if (std::abs(axis.start / spacing_ - first) > formats::rounding_only || std::abs(first) > 0x1p53) {
      // Stages may have moved the start, and the user can set only the input's.
      const double fitting = before.axes.vector.coordinate(0) - axis.start + first * spacing_;
      limits_.refuse(fmt::format("a first channel at {:.10g} m, which is no whole number of steps of {:.10g} m from 0",
                                 axis.start, spacing_),
                     fmt::format("Set input.vector_start to the nearest value that fits, {:.10g}", fitting));
    }
    first_locus_ = std::llround(first);
  }

  void describe(const Node& acquisition, const Node& raw) const {
    hdf5::set_fixed_text(acquisition, "schemaVersion", "2.1");
    hdf5::set_fixed_text(acquisition, "MeasurementStartTime", part_times_[0]);
    set_measure(acquisition, "SpatialSamplingInterval", spacing_, "m");
    set_measure(acquisition, "MinimumFrequency", 0, "Hz");
    set_measure(acquisition, "MaximumFrequency", 0.5 / step_, "Hz");
    if (gauge_length_) set_measure(acquisition, "GaugeLength", *gauge_length_, "m");
    // Readers know the format by these two.
    set_measure(acquisition, "PulseRate", NAN, "Hz");
    set_measure(acquisition, "PulseWidth", NAN, "ns");
    for (const Node& group : {acquisition, raw}) {
      hdf5::set_integer(group, "NumberOfLoci", signal_.axes.vector.size);
      hdf5::set_integer(group, "StartLocusIndex", first_locus_);
    }
    hdf5::set_integer(raw, "RawIndex", 0);
    set_measure(raw, "OutputDataRate", 1 / step_, "Hz");
    if (!signal_.unit.empty()) hdf5::set_fixed_text(raw, "RawDataUnit", signal_.unit);
    if (quantity_) hdf5::set_fixed_text(raw, "RawDescription", *quantity_);
  }

  void describe_part(const Node& dataset, Index values) const {
    hdf5::set_integer(dataset, "Count", values);
    hdf5::set_integer(dataset, "StartIndex", 0);
    hdf5::set_fixed_text(dataset, "PartStartTime", part_times_[0]);
    hdf5::set_fixed_text(dataset, "PartEndTime", part_times_[1]);
  }

  OutputOptions options_;
  Signal signal_;
  FormatLimits limits_;
  ArrayLayout layout_;
  std::optional<double> gauge_length_;
  std::optional<std::string> quantity_;
  double step_;
  double spacing_ = 0;
  Index first_locus_ = 0;
  std::array<std::string, 2> part_times_;
};

}  // namespace

std::unique_ptr<FileLayout> prodml_layout(const OutputOptions& options, const Signal& signal, const InputSource* input,
                                          std::vector<std::string>& warnings) {
  if (!signal.start_time)
    warnings.emplace_back("PRODML needs a start time, and gets 1970; input.start_time gives another");
  return std::make_unique<ProdmlLayout>(options, signal, input);
}

}  // namespace framepipe
