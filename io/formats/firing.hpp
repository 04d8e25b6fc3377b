// The shape of a wave, from the times at which the elements fire.
#pragma once

#include <span>

#include "io/formats/ultrasound.hpp"

namespace framepipe::formats {

class Firing {
 public:
  /// Elements of weight 0 are silent. `tolerance` is how far a time may stray from a wave that it fits.
  Firing(const Probe& probe, std::span<const double> times, std::span<const double> weights, double speed,
         double tolerance);

  /// Corrects a plane wave's angle and adds its arrival. False if the times are those of no plane wave.
  bool follow_plane(Transmit& transmit) const;

  /// For a wave that is said to focus `distance` along `way` from `origin`, or to diverge from there if that is
  /// negative. False if the times say otherwise.
  bool follow_source(const Place& origin, const Place& way, double distance, Transmit& transmit) const;

  /// For any other wave: the focus that the times have, or else the times themselves.
  void follow_times(Transmit& transmit) const;

  /// Some converters leave all times at 0.
  bool tells_nothing() const;

 private:
  struct Shot {
    Place place;
    double time;
  };
  struct Spread {
    double mean;
    double most;  ///< From the mean.
  };

  /// Of each element's time plus `lead` of its place.
  Spread spread(FunctionRef<double(const Place&)> lead) const;
  Place middle() const;
  bool take_source(const Place& source, bool focused, Transmit& transmit) const;
  Place best_focus() const;

  std::vector<double> times_;
  std::vector<Shot> shots_;
  double speed_;
  double tolerance_;
};

}  // namespace framepipe::formats
