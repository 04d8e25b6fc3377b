#include "io/formats/ultrasound.hpp"

#include <algorithm>
#include <cmath>

namespace framepipe::formats {
namespace {

void set_unless_zero(const char* name, std::vector<double> values, const std::string& origin, Description& found) {
  if (std::ranges::any_of(values, [](double value) { return value != 0; })) {
    found.set_geometry(name, std::move(values), origin);
  }
}

void set_vector_axis(const std::vector<double>& x, const std::string& origin, Description& found) {
  if (x.size() < 2) return;
  const double pitch = (x.back() - x.front()) / static_cast<double>(x.size() - 1);
  const auto uneven = [&](double a, double b) { return !(std::abs(b - a - pitch) <= 0.01 * pitch); };
  if (std::ranges::adjacent_find(x, uneven) != x.end()) return;
  found.set_step(Role::vector, {pitch, origin});
  found.set_start(Role::vector, {x.front(), origin});
}

}  // namespace

std::vector<double> numbers_in(const Node& dataset, const char* base) {
  std::vector<double> numbers = dataset.numbers();
  if (const std::optional<Unit> unit = parse_stored_unit(unit_beside(dataset)); unit && unit->base == base) {
    for (double& number : numbers) number = unit->to_base(number);
  }
  return numbers;
}

Fact fact_in(const Node& dataset, const char* base) {
  const std::vector<double> numbers = numbers_in(dataset, base);
  const bool known = !numbers.empty() && std::isfinite(numbers[0]);
  return {known ? std::optional(numbers[0]) : std::nullopt, dataset.path()};
}

Probe probe_in(const Node& table, bool elements_first, const Description& found) {
  const Dims dims = table.dims();
  const std::vector<double> values = numbers_in(table, "m");
  const std::string unit = unit_beside(table);
  // Verasonics, for one, gives positions in wavelengths.
  const bool is_length =
      claims::is_placeholder(unit) || unit == "unitless" || parse_stored_unit(unit).value_or(Unit{}).base == "m";
  if (dims.size() != 2 || values.empty() || !is_length) return {};
  const Index vectors = found.size(Role::vector);
  const bool in_rows = (dims[0] == vectors) == (dims[1] == vectors) ? elements_first : dims[0] == vectors;
  const Index elements = dims[in_rows ? 0 : 1];
  const Index coordinates = dims[in_rows ? 1 : 0];
  const auto coordinate = [&](Index k) {
    std::vector<double> list;
    for (Index i = 0; k < coordinates && i < elements; ++i) {
      list.push_back(values[static_cast<std::size_t>(in_rows ? i * coordinates + k : k * elements + i)]);
    }
    return list;
  };
  return coordinates == 2 ? Probe{coordinate(0), {}, coordinate(1)}
                          : Probe{coordinate(0), coordinate(1), coordinate(2)};
}

std::vector<double> centred(Index count, double pitch) {
  std::vector<double> positions;
  const double half = pitch * static_cast<double>(count - 1) / 2;
  for (Index i = 0; i < count; ++i) positions.push_back(static_cast<double>(i) * pitch - half);
  return positions;
}

void set_probe(const Probe& probe, const std::string& origin, Description& found) {
  // The probe's shape counts even if the file does not tell which of its elements were heard.
  set_unless_zero("elements_y", probe.y, origin, found);
  set_unless_zero("elements_z", probe.z, origin, found);
  if (std::ssize(probe.x) != found.size(Role::vector)) return;
  set_vector_axis(probe.x, origin, found);
  found.set_geometry("elements", probe.x, origin);
}

void set_transmits(const std::vector<Transmit>& transmits, const Node& initial_times, const std::string& origin,
                   Description& found) {
  std::vector<double> fronts;
  std::vector<double> angles;
  std::vector<double> delays;
  for (const Transmit& transmit : transmits) {
    fronts.push_back(number_of(transmit.front));
    angles.push_back(transmit.angle);
    delays.push_back(transmit.arrival);
  }
  set_unless_zero("wavefronts", std::move(fronts), origin, found);
  found.set_geometry("angles", std::move(angles), origin);

  const std::vector<double> starts = numbers_in(initial_times, "s");
  found.set_start(Role::sample, fact_in(initial_times, "s"));
  if (delays.size() <= 1)
    delays.resize(std::max<std::size_t>(starts.size(), 1), delays.empty() ? 0 : double{delays[0]});
  for (std::size_t i = 0; delays.size() == starts.size() && i < starts.size(); ++i) delays[i] -= starts[i] - starts[0];
  set_unless_zero("delays", std::move(delays), "the timing of the transmits", found);
}

void set_carrier_unless_zero(const Node& frequency, Description& found) {
  const std::vector<double> values = frequency.numbers();
  // Transmits with different carriers have none in common.
  if (values.empty() || values[0] == 0 || std::ranges::count(values, values[0]) != std::ssize(values)) return;
  found.set_carrier(fact_in(frequency, "Hz"));
}

}  // namespace framepipe::formats
