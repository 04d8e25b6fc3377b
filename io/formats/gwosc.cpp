// Strain from the Gravitational Wave Open Science Center.
#include <algorithm>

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
  constexpr std::array leaps{46828800,  78364801,  109900802, 173059203,  252028804,  315187205,
                             346723206, 393984007, 425520008, 457056009,  504489610,  551750411,
                             599184012, 820108813, 914803214, 1025136015, 1119744016, 1167264017};
  const auto passed = std::count_if(leaps.begin(), leaps.end(), [&](int leap) { return leap <= gps; });
  return gps + 315964800 - static_cast<double>(passed);
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  found.set_time_major();
  found.set_step(Role::sample, fact(samples, "Xspacing"));
  if (const auto gps = samples.number("Xstart"))
    found.set_start_time({unix_seconds(*gps), origin_of(samples, "Xstart")});
  found.set_unit(samples, "Yunits");
}

void write_quantity(WriteBack& file) {
  if (!file.after().same_quantity) file.update_text(file.samples(), "Ylabel", "");
}

}  // namespace

extern const Format gwosc{"gwosc", find, describe, nullptr, nullptr, write_quantity};

}  // namespace framepipe::formats
