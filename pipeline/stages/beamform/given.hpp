// `beamform` takes its probe and its waves from its options or, where those are silent, from the recording.
#pragma once

#include "base/acquisition.hpp"
#include "base/signal.hpp"
#include "kernels/beamform/imaging.hpp"
#include "pipeline/options.hpp"

namespace framepipe::beams {

struct GivenProbe {
  std::optional<double> pitch;
  Numbers elements;
  Numbers normals;
};

struct GivenWaves {
  Numbers angles;
  Numbers sources;
  Numbers firing_times;
  std::vector<Index> transmitters;
  std::vector<Index> receivers;
  Numbers delays;
  Numbers directions;
  std::optional<double> beam_width;
};

// Each fills its part of `imaging` and may use the parts before, or throws OptionError.
void choose_pairs(const GivenWaves& given, const Signal& signal, Imaging& imaging);
void choose_probe(const GivenProbe& given, const Signal& signal, Imaging& imaging);
void choose_waves(const GivenWaves& given, const Signal& signal, Imaging& imaging);

/// The table with rows and columns exchanged, as MATLAB stores it.
Numbers transposed(const Numbers& table);

/// From rows of [x, z] or [x, y, z], or from one such list.
std::vector<Point> points_in(const char* option, const Numbers& table);

/// As many as the list of x has. Lists of y or z that are absent or of another length give 0.
std::vector<Point> points_in(const Geometry& geometry, const PointLists& names);

/// The median distance between neighbours in x; 0 for one point.
double spacing_of(std::vector<Point> points);

}  // namespace framepipe::beams
