// Sensors & Software's pulseEKKO: traces in a .DT1, each behind a header, and their description in an .HD.
#include <fmt/core.h>

#include "base/text.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/key_values.hpp"

namespace framepipe {
namespace {

constexpr Index trace_header_bytes = 128;

/// Of the samples, by the first trace's header.
Scalar stored_type(const OpenFile& file, Index samples) {
  const std::string bytes = read_bytes(file, 0, trace_header_bytes, "one trace");
  const Fields trace(bytes, file.path);
  const auto own = trace.at<float>(8);
  if (own != 0 && own != static_cast<float>(samples)) {
    refuse_damaged(file.path, fmt::format("its first trace has {} samples, but NUMBER OF PTS/TRC is {}", own, samples));
  }
  const auto width = trace.at<float>(20);
  if (width != 0 && width != 2 && width != 4) refuse_damaged(file.path, fmt::format("no sample has {} bytes", width));
  return width == 4 ? Scalar::f32 : Scalar::i16;
}

void describe_positions(const KeyValues& header, claims::Description& found) {
  const std::string unit = lower_case(header.text("POSITION UNITS"));
  const claims::Fact step = header.fact("STEP SIZE USED");
  const claims::Fact first = header.fact("STARTING POSITION");
  const std::optional<double> last = header.number("FINAL POSITION");
  if (step.value.value_or(0) == 0) return;
  const bool backwards = step.value > 0 && last && last < first.value;
  found.set_step(Role::vector, step.times(backwards ? -1 : 1).in(unit.empty() ? "m" : unit));
  found.set_start(Role::vector, first.in(unit));
}

class Dt1Input final : public ArrayInput {
 public:
  Dt1Input(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(require_companion(path, {".dt1"}, "the samples"));
    const KeyValues header(context().files.open(require_companion(path, {".hd"}, "the header")), '=');
    const Index samples = header.required_count("NUMBER OF PTS/TRC");
    const Scalar scalar = stored_type(file, samples);
    const Index trace_bytes = trace_header_bytes + array_bytes(header.path(), {samples}, bytes_of(scalar));

    claims::Description found({whole_rows(file, 0, trace_bytes, "trace"), samples}, 1, options);
    compare_traces(file.path, found.dims[0], header, "NUMBER OF TRACES", found);
    found.set_axes({StoredRole::vector, StoredRole::sample});
    found.set_step(Role::sample, {header.number("TOTAL TIME WINDOW").value_or(0) / (1e9 * static_cast<double>(samples)),
                                  "TOTAL TIME WINDOW / NUMBER OF PTS/TRC"});
    describe_positions(header, found);
    found.settle();
    adopt("dt1", "traces",
          strided_array({found.dims, {scalar}}, file, trace_header_bytes, {trace_bytes, bytes_of(scalar)}), found);
  }
};

bool is_dt1(const Candidate& file) { return !file.head.empty() && (file.suffix == ".dt1" || file.suffix == ".hd"); }

}  // namespace

const Driver& dt1_driver() {
  static const Driver driver{
      .suffixes = {".dt1"}, .probe = is_dt1, .open = open_as<Dt1Input>, .main_file = [](const std::string& path) {
        return find_companion(path, {".dt1"}).value_or(path);
      }};
  return driver;
}

}  // namespace framepipe
