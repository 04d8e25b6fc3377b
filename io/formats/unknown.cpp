// A file of no known format still gets each convention that it shows.
#include "io/formats/cf.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  cf::describe_axes(samples, "", found);
  cf::describe_values(samples, found);
  // GWpy's series.
  if (const std::string unit = samples.text("xunit"); found.dims.size() == 1 && !unit.empty()) {
    found.set_step(Role::sample, fact(samples, "dx").in(unit));
    found.set_start(Role::sample, fact(samples, "x0").in(unit));
  }
}

void write_scale(WriteBack& file) {
  // Its own readers may know nothing of CF.
  if (file.scale() != 1 && !file.samples().has_attribute("scale_factor")) {
    file.refuse("the file has no place for output.scale");
  }
  cf::write_scale(file);
}

}  // namespace

extern const Format unknown{"unknown", nullptr, describe, write_scale, nullptr, cf::write_quantity};

}  // namespace framepipe::formats
