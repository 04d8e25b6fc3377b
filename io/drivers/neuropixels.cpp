#include "io/drivers/neuropixels.hpp"

#include <algorithm>
#include <cmath>

#include "base/sites.hpp"

namespace framepipe::neuropixels {
namespace {

/// Of the largest probe.
constexpr Index most_channels = 1536;

/// Two columns, 32 um apart. The first lies 27 um from the shank's edge in even rows.
struct Grid {
  double odd_row_start;
  double row_pitch;
};

std::optional<Grid> grid_of(double type, std::string_view part) {
  if (type == 0) return Grid{part == "NP1015" || part == "NP1016" || part == "NP1017" ? 27. : 11., 20};
  constexpr std::array straight{21, 24, 2003, 2004, 2013, 2014};
  return std::ranges::count(straight, type) > 0 ? std::optional(Grid{27, 15}) : std::nullopt;
}

}  // namespace

Generation generation_of_type(double type) {
  if (type == 21 || type == 24 || (type >= 2000 && type < 3000)) return Generation::second;
  const bool has_128_channels = type >= 1200 && type < 1300;
  return type == 0 || (type >= 1000 && type < 2000 && !has_128_channels) ? Generation::first : Generation::unknown;
}

Generation generation_of_part(std::string_view part_number) {
  if (part_number.starts_with("PRB2") || part_number.starts_with("NP2")) return Generation::second;
  const bool first =
      part_number.starts_with("PRB_1") || (part_number.starts_with("NP1") && !part_number.starts_with("NP12"));
  return first ? Generation::first : Generation::unknown;
}

Multiplexer Multiplexer::of(Generation generation) {
  if (generation == Generation::unknown) return {};
  Multiplexer usual{.turns = generation == Generation::first ? 12 : 16};
  for (Index channel = 0; channel < most_channels; ++channel)
    usual.turn_of_channel.push_back(channel / 2 % usual.turns);
  return usual;
}

void set_delays(const Multiplexer& multiplexer, const std::vector<Index>& channels, bool ap_beside_lf, double rate,
                const std::string& origin, claims::Description& found) {
  const double turns_per_second = rate * static_cast<double>(multiplexer.turns + (ap_beside_lf ? 1 : 0));
  std::vector<double> delays;
  for (const Index channel : channels) {
    if (channel < 0 || channel >= std::ssize(multiplexer.turn_of_channel)) return;
    const Index turn = multiplexer.turn_of_channel[static_cast<std::size_t>(channel)];
    if (turn < 0) return;
    delays.push_back(static_cast<double>(turn) / turns_per_second);
  }
  found.set_geometry(delay_list, std::move(delays), origin);
}

void Electrodes::claim(const std::string& origin, claims::Description& found) const {
  const auto in_metres = [](std::vector<double> values) {
    for (double& value : values) value /= 1e6;
    return values;
  };
  found.set_geometry(position_lists[0], in_metres(x), origin);
  found.set_geometry(position_lists[1], in_metres(y), origin);
  found.set_geometry(group_list, shank, origin);
}

Electrodes on_grid(const std::vector<std::vector<double>>& places, double type, std::string_view part_number) {
  constexpr double shank_pitch = 250;
  const std::optional<Grid> grid = grid_of(type, part_number);
  Electrodes all;
  for (const std::vector<double>& place : places) {
    all.shank.push_back(place[0]);
    if (!grid) continue;
    const bool even = std::fmod(place[2], 2) == 0;
    all.x.push_back(place[0] * shank_pitch + (even ? 27 : grid->odd_row_start) + place[1] * 32);
    all.y.push_back(place[2] * grid->row_pitch);
  }
  return all;
}

}  // namespace framepipe::neuropixels
