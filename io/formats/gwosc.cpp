// Strain from the Gravitational Wave Open Science Center.
#include "base/leap_seconds.hpp"
#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  const Node samples = root["strain/Strain"];
  return samples.has_attribute("Xspacing") ? dataset_paths({samples}) : std::vector<std::string>();
}

/// GPS time begins in 1980 and has no leap seconds.
double unix_seconds(double gps) {
  const double atomic = gps + 315964800 + 19;
  return atomic - leap_seconds(atomic - leap_seconds(atomic));
}

void describe(const Node& root, const Node& samples, Description& found) {
  found.set_time_major();
  found.set_step(Role::sample, fact(samples, "Xspacing").in(samples.text("Xunits")));
  const Fact duration = fact(root["meta/Duration"]).supporting();
  found.set_step(Role::sample, duration.times(1 / static_cast<double>(found.size(Role::sample))));
  for (Fact start : {fact(samples, "Xstart"), fact(root["meta/GPSstart"]).supporting()}) {
    if (start.value) start.value = unix_seconds(*start.value);
    found.set_start_time(start);
  }
  found.set_unit(samples, "Yunits");
}

void write_quantity(WriteBack& file) {
  if (!file.after().same_quantity) file.update_text(file.samples(), "Ylabel", "");
}

}  // namespace

extern const Format gwosc{"gwosc", find, describe, nullptr, nullptr, write_quantity};

}  // namespace framepipe::formats
