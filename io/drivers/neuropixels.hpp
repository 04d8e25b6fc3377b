// What the files of Neuropixels probes leave out, because the probe's model fixes it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "io/claims/description.hpp"

namespace framepipe::neuropixels {

/// How the converters take their channels in turn.
enum class Generation : std::uint8_t { unknown, first, second };

Generation generation_of_type(double type);
Generation generation_of_part(std::string_view part_number);

/// When each channel is sampled, in turns of its converter. The channels of a band count from 0.
struct Multiplexer {
  std::vector<Index> turn_of_channel;
  Index turns = 0;

  /// Empty if the generation is unknown.
  static Multiplexer of(Generation generation);
};

/// Claims the delays of `channels` if all are known. Where a probe has an LF band, its AP band gives that a turn.
void set_delays(const Multiplexer& multiplexer, const std::vector<Index>& channels, bool ap_beside_lf, double rate,
                const std::string& origin, claims::Description& found);

/// The electrodes of the saved channels, in um.
struct Electrodes {
  std::vector<double> x, y, shank;

  void claim(const std::string& origin, claims::Description& found) const;
};

/// From (shank:column:row:used) for each channel. Only the shanks, for a model whose grid is not known here.
Electrodes on_grid(const std::vector<std::vector<double>>& places, double type, std::string_view part_number);

}  // namespace framepipe::neuropixels
