// What the ultrasound formats share.
#pragma once

#include "io/formats/format.hpp"

namespace framepipe::formats {

/// A dataset's numbers in the unit `base`, which the formats prescribe, also where the file names another beside them.
std::vector<double> numbers_in(const Node& dataset, const char* base);

/// The first of those.
Fact fact_in(const Node& dataset, const char* base);

/// The positions of a probe's elements. A list is empty if it is not known.
struct Probe {
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> z;
};

/// From a table that begins with x, y and z, and has the elements along either dimension. `elements_first` is the
/// format's own order.
Probe probe_in(const Node& table, bool elements_first, const Description& found);

/// `count` positions that are `pitch` apart and centred on 0.
std::vector<double> centred(Index count, double pitch);

/// Along an arc whose middle is the origin, or straight if `radius` is below the pitch.
Probe row_of_elements(Index count, double pitch, double radius);

void set_probe(const Probe& probe, const std::string& origin, claims::Description& found);

struct Place {
  double x = 0;
  double y = 0;
  double z = 0;
};

struct Transmit {
  Wavefront front = Wavefront::plane;
  double angle = 0;    ///< Of a plane wave, or of a focused one's beam.
  double arrival = 0;  ///< When the peak of the wave passes the origin, or how long it follows `firing`.
  double elevation = 0;
  std::optional<Place> source;  ///< A curved wave has one of these two, as far as the file tells.
  std::vector<double> firing;   ///< When each element of the probe fires; NaN for never.
};

/// `transmits` may be empty. `starts` are the times of their first samples: `delays` make up for any differences.
void set_sequence(const std::vector<Transmit>& transmits, const Probe& probe, const std::vector<double>& starts,
                  const std::string& origin, claims::Description& found);

/// Likewise, and the start of `sample` is the first initial time.
void set_transmits(const std::vector<Transmit>& transmits, const Probe& probe, const Node& initial_times,
                   const std::string& origin, Description& found);

/// The frequency that a node holds, unless that is 0 for none.
void set_carrier_unless_zero(const Node& frequency, Description& found);

}  // namespace framepipe::formats
