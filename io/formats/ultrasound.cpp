#include "io/formats/ultrasound.hpp"

#include <algorithm>
#include <cmath>

namespace framepipe::formats {

void set_elements(const Node& positions, bool elements_first, Description& found) {
  const Dims dims = positions.dims();
  const Index elements = found.size(Role::vector);
  if (dims.size() != 2 || (dims[0] != elements && dims[1] != elements)) return;
  const bool in_rows = dims[0] == dims[1] ? elements_first : dims[0] == elements;
  const std::vector<double> table = positions.numbers();
  if (table.empty()) return;
  std::vector<double> x;
  for (Index i = 0; i < elements; ++i) x.push_back(table[static_cast<std::size_t>(in_rows ? i * dims[1] : i)]);
  if (x.size() > 1) {
    const double pitch = (x.back() - x.front()) / static_cast<double>(x.size() - 1);
    const auto uneven = [&](double a, double b) { return !(std::abs(b - a - pitch) <= 0.01 * pitch); };
    if (std::adjacent_find(x.begin(), x.end(), uneven) == x.end()) {
      found.set_step(Role::vector, {pitch, positions.path()});
      found.set_start(Role::vector, {x.front(), positions.path()});
    }
  }
  found.set_geometry("elements", std::move(x), positions.path());
}

void set_timing(const Node& initial_times, std::vector<double> arrivals, Description& found) {
  const std::vector<double> starts = initial_times.numbers();
  found.set_start(Role::sample, fact(initial_times));
  if (arrivals.size() <= 1)
    arrivals.resize(std::max<std::size_t>(starts.size(), 1), arrivals.empty() ? 0 : arrivals[0]);
  if (arrivals.size() == starts.size()) {
    for (std::size_t i = 0; i < starts.size(); ++i) arrivals[i] -= starts[i] - starts[0];
  }
  if (std::any_of(arrivals.begin(), arrivals.end(), [](double delay) { return delay != 0; })) {
    found.set_geometry("delays", std::move(arrivals), "the timing of the transmits");
  }
}

}  // namespace framepipe::formats
