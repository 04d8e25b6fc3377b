// gprMax: one trace per run, or (time, trace) once merged.
#include <cmath>

#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"
#include "io/formats/zeros.hpp"

namespace framepipe::formats {
namespace {

/// The file has one time step, and no start. In copies by framepipe 0.1, components state their own in these.
constexpr const char* own_step = "dt";
constexpr const char* own_start = "framepipe_sample_start";
constexpr const char* own_spacing = "framepipe_vector_step";
constexpr const char* own_position = "framepipe_vector_start";

/// A model in two dimensions leaves some components zero: Ez, unless it lies in the plane of x and y.
std::string main_component(const Node& receiver) {
  for (const char* name : {"Ez", "Ex", "Ey"}) {
    if (receiver[name].is_dataset() && !is_all_zero(receiver[name])) return name;
  }
  return "Ez";
}

std::vector<std::string> find(const Node& root) {
  if (!root.has_attribute("dt") || (!root.has_attribute("gprMax") && !root.has_attribute("Iterations"))) return {};
  std::vector<Node> components;
  for (const Node& receiver : root["rxs"].children()) {
    const std::string first = components.empty() ? main_component(receiver) : "Ez";
    components.push_back(receiver[first]);
    for (const Node& other : receiver.children()) {
      if (other.name() != first) components.push_back(other);
    }
  }
  return dataset_paths(components);
}

Fact trace_spacing(const Node& root) {
  const std::vector<double> cells = root.numbers("rxsteps");
  const std::vector<double> size = root.numbers(root.has_attribute("dx_dy_dz") ? "dx_dy_dz" : "dx, dy, dz");
  if (cells.size() != 3 || size.size() != 3) return {};
  return {std::hypot(cells[0] * size[0], cells[1] * size[1], cells[2] * size[2]), "/@rxsteps x the cell size"};
}

void describe(const Node& root, const Node& samples, Description& found) {
  found.set_time_major();
  found.set_step(Role::sample, fact(samples, own_step));
  found.set_step(Role::sample, fact(root, "dt").fallback());
  found.set_start(Role::sample, fact(samples, own_start));
  found.set_step(Role::vector, fact(samples, own_spacing));
  found.set_start(Role::vector, fact(samples, own_position));
  if (found.dims.size() == 2) found.set_step(Role::vector, trace_spacing(root).fallback());
}

void write_axes(WriteBack& file) {
  const Node& root = file.root();
  if (find(root).size() > 1 && (file.moved(Role::sample) || file.moved(Role::vector))) {
    file.refuse("its other components have the same dt, Iterations and traces, and would not follow");
  }
  if (file.changed(Role::vector) && file.stated().axes.vector.step) {
    file.refuse("rxsteps places its traces, and cannot follow a stage or input.vector_step");
  }
  if (!file.changed(Role::sample)) return;
  const double step = file.even_step(Role::sample);
  if (std::abs(file.after().axes.sample.start - file.stated().axes.sample.start) > rounding_only * step) {
    file.refuse("gprMax has no place for the new sample_start");
  }
  for (const Node& holder : {root, file.samples()}) file.update_number(holder, "dt", step);
  file.update_number(root, "Iterations", static_cast<double>(file.after().axes.sample.size));
}

}  // namespace

extern const Format gprmax{"gprmax", find, describe, nullptr, write_axes};

}  // namespace framepipe::formats
