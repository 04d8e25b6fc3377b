#include "io/formats/ultrasound.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/acquisition.hpp"

namespace framepipe::formats {
namespace {

void set_unless_zero(const char* name, std::vector<double> values, const std::string& origin,
                     claims::Description& found) {
  if (std::ranges::any_of(values, [](double value) { return value != 0; })) {
    found.set_geometry(name, std::move(values), origin);
  }
}

void set_vector_axis(const std::vector<double>& x, const std::string& origin, claims::Description& found) {
  if (x.size() < 2) return;
  const double pitch = (x.back() - x.front()) / static_cast<double>(x.size() - 1);
  const auto uneven = [&](double a, double b) { return !(std::abs(b - a - pitch) <= 0.01 * pitch); };
  if (std::ranges::adjacent_find(x, uneven) != x.end()) return;
  found.set_step(Role::vector, {pitch, origin});
  found.set_start(Role::vector, {x.front(), origin});
}

template <class Get>
std::vector<double> list_from(const std::vector<Transmit>& transmits, const Get& get) {
  std::vector<double> list(transmits.size());
  std::ranges::transform(transmits, list.begin(), get);
  return list;
}

void set_sources(const std::vector<Transmit>& transmits, const std::string& origin, claims::Description& found) {
  const auto has_source = [](const Transmit& wave) { return wave.source.has_value(); };
  const auto is_unknown = [](const Transmit& wave) {
    return wave.front == Wavefront::curved && !wave.source && wave.firing.empty();
  };
  if (std::ranges::none_of(transmits, has_source) || std::ranges::any_of(transmits, is_unknown)) return;
  const std::array axes{&Place::x, &Place::y, &Place::z};
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const auto coordinate = [&](const Transmit& wave) { return wave.source.value_or(Place{}).*axes[k]; };
    found.set_geometry(source_lists[k], list_from(transmits, coordinate), origin);
  }
  set_unless_zero(direction_list, list_from(transmits, &Transmit::angle), origin, found);
}

/// Transmits that fire alike share a row, so that stages see them as one wave.
void set_firing(const std::vector<Transmit>& transmits, const Probe& probe, const std::string& origin,
                claims::Description& found) {
  std::map<std::vector<double>, double> known;
  std::vector<double> table;
  std::vector<double> rows;
  for (const Transmit& wave : transmits) {
    std::vector<double> times = wave.firing;
    std::ranges::replace_if(
        times, [](double time) { return !std::isfinite(time); }, never_fires);
    if (!times.empty() && known.emplace(times, known.size()).second)
      table.insert(table.end(), times.begin(), times.end());
    rows.push_back(times.empty() ? -1 : known[times]);
  }
  if (table.empty()) return;
  found.set_geometry(firing_row_list, std::move(rows), origin);
  found.set_geometry(firing_table, std::move(table), origin);
  found.set_geometry(emitter_lists[0], probe.x, origin);
  set_unless_zero(emitter_lists[1], probe.y, origin, found);
  set_unless_zero(emitter_lists[2], probe.z, origin, found);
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

Probe row_of_elements(Index count, double pitch, double radius) {
  if (radius < pitch) return {centred(count, pitch)};
  Probe curved;
  for (const double angle : centred(count, 2 * std::asin(pitch / 2 / radius))) {
    curved.x.push_back(radius * std::sin(angle));
    curved.z.push_back(radius * (std::cos(angle) - 1));
  }
  return curved;
}

void set_probe(const Probe& probe, const std::string& origin, claims::Description& found) {
  // The probe's shape counts even if the file does not tell which of its elements were heard.
  set_unless_zero("elements_y", probe.y, origin, found);
  set_unless_zero("elements_z", probe.z, origin, found);
  if (std::ssize(probe.x) != found.size(Role::vector)) return;
  set_vector_axis(probe.x, origin, found);
  found.set_geometry("elements", probe.x, origin);
}

void set_sequence(const std::vector<Transmit>& transmits, const Probe& probe, const std::vector<double>& starts,
                  const std::string& origin, claims::Description& found) {
  const auto front = [](const Transmit& wave) { return number_of(wave.front); };
  set_unless_zero("wavefronts", list_from(transmits, front), origin, found);
  found.set_geometry("angles", list_from(transmits, &Transmit::angle), origin);
  set_unless_zero(elevation_list, list_from(transmits, &Transmit::elevation), origin, found);
  set_sources(transmits, origin, found);
  set_firing(transmits, probe, origin, found);

  std::vector<double> delays = list_from(transmits, &Transmit::arrival);
  if (delays.size() <= 1)
    delays.resize(std::max<std::size_t>(starts.size(), 1), delays.empty() ? 0 : double{delays[0]});
  for (std::size_t i = 0; delays.size() == starts.size() && i < starts.size(); ++i) delays[i] -= starts[i] - starts[0];
  set_unless_zero("delays", std::move(delays), "the timing of the transmits", found);
}

void set_transmits(const std::vector<Transmit>& transmits, const Probe& probe, const Node& initial_times,
                   const std::string& origin, Description& found) {
  found.set_start(Role::sample, fact_in(initial_times, "s"));
  set_sequence(transmits, probe, numbers_in(initial_times, "s"), origin, found);
}

void set_carrier_unless_zero(const Node& frequency, Description& found) {
  const std::vector<double> values = frequency.numbers();
  // Transmits with different carriers have none in common.
  if (values.empty() || values[0] == 0 || std::ranges::count(values, values[0]) != std::ssize(values)) return;
  found.set_carrier(fact_in(frequency, "Hz"));
}

}  // namespace framepipe::formats
