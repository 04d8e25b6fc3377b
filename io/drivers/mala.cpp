// MALA's ground radar: bare traces in an .rd3 or an .rd7, and their description in a .rad.
#include "io/drivers/array_input.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/key_values.hpp"

namespace framepipe {
namespace {

void describe_positions(const KeyValues& header, claims::Description& found) {
  const claims::Fact step = header.fact("DISTANCE INTERVAL");
  if (!(step.value > 0)) return;
  found.set_step(Role::vector, step);
  found.set_start(Role::vector, header.fact("START POSITION"));
  if (header.text("DISTANCE FLAG") == "0" && !found.config().overrides.vector.step) {
    found.notes.emplace_back("the traces were not triggered by distance, so DISTANCE INTERVAL is only nominal");
  }
}

class MalaInput final : public ArrayInput {
 public:
  MalaInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(require_companion(path, {".rd7", ".rd3"}, "the samples"));
    const KeyValues header(context().files.open(require_companion(path, {".rad"}, "the header")), ':');
    const Scalar scalar = suffix_of(file.path) == ".rd7" ? Scalar::i32 : Scalar::i16;
    const Index samples = header.required_count("SAMPLES");
    const Index traces = whole_rows(file, 0, array_bytes(header.path(), {samples}, bytes_of(scalar)), "trace");

    claims::Description found({traces, samples}, 1, options);
    compare_traces(file.path, traces, header, "LAST TRACE", found);
    found.set_axes({StoredRole::vector, StoredRole::sample});
    // TIMEWINDOW is twice too long in some files.
    found.set_rate(Role::sample, header.fact("FREQUENCY").times(1e6));
    describe_positions(header, found);
    found.settle();
    adopt("mala", "traces", plain_array({found.dims, {scalar}}, file, 0), found);
  }
};

bool is_mala(const Candidate& file) {
  return !file.head.empty() && (file.suffix == ".rd3" || file.suffix == ".rd7" || file.suffix == ".rad");
}

/// Some instruments write both. The .rd3 then is the .rd7 with fewer bits.
std::string widest_samples(const std::string& path) {
  return find_companion(path, {".rd7"}).value_or(find_companion(path, {".rd3"}).value_or(path));
}

}  // namespace

const Driver& mala_driver() {
  static const Driver driver{
      .suffixes = {".rd3", ".rd7"}, .probe = is_mala, .open = open_as<MalaInput>, .main_file = widest_samples};
  return driver;
}

}  // namespace framepipe
