// What the kinds of example data are built from.
#pragma once

#include <complex>
#include <map>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "base/side_array.hpp"
#include "base/signal.hpp"

namespace framepipe::synth {

constexpr double tau = 2 * std::numbers::pi;

/// The standard fixes the generator's numbers but not its distributions, so those are written out here.
class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}
  double uniform(double low, double high);
  double normal(double sigma = 1);
  std::vector<double> normals(Index count, double sigma = 1);

 private:
  std::mt19937_64 bits_;
};

/// One recording. It is stored as 16-bit counts, as instruments do.
class Scene {
 public:
  /// `roles` are those of the stored dimensions, slowest first.
  Scene(const PerRole<Axis>& axes, const std::vector<Role>& roles, bool complex = false);

  std::complex<double>& at(Index frame, Index vector, Index sample);

  /// Adds `value(vector, sample)`, of the coordinates, to every point of the first frame.
  template <class Function>
  void add(Function value) {
    for (Index v = 0; v < signal.axes.vector.size; ++v) {
      for (Index s = 0; s < signal.axes.sample.size; ++s) {
        at(0, v, s) += value(signal.axes.vector.coordinate(v), signal.axes.sample.coordinate(s));
      }
    }
  }
  /// Adds `shape(t - arrival)` to the samples of one vector that lie within `reach` of `arrival`.
  template <class Function>
  void add_pulse(Index frame, Index vector, double arrival, double reach, Function shape) {
    const Range near = samples_between(arrival - reach, arrival + reach);
    for (Index s = near.begin; s < near.end; ++s) {
      at(frame, vector, s) += shape(signal.axes.sample.coordinate(s) - arrival);
    }
  }
  void add_noise(Random& random, double sigma);

  /// Stores numbers at /GROUP/NAME.
  void attach(const std::string& group, const std::string& name, const std::vector<double>& numbers);
  void attach(const std::string& group, const std::string& name, const std::vector<std::complex<double>>& numbers);
  /// Stores numbers at /truth/NAME.
  void state(const std::string& name, const std::vector<double>& numbers) { attach("truth", name, numbers); }

  /// A copy of some of the samples, whose start time is that of the first one.
  Scene part(Range samples) const;

  void check(const std::string& path, bool overwrite) const;
  void write(const std::string& path, bool overwrite) const;

  Signal signal;
  bool for_must = false;  ///< Whether it is written as a MATLAB file, which states only the side arrays.
  double scale = 1;       ///< What one count stands for. The values here are counts.

 private:
  std::size_t offset(Index frame, Index vector, Index sample) const;
  Range samples_between(double first, double last) const;

  std::vector<std::complex<double>> values_;
  std::vector<SideArray> side_arrays_;
};

Axis time_axis(Index size, double rate, double start = 0);
Axis space_axis(Index size, double step, double start = 0);

/// exp(-x^2 / (2 sigma^2)).
double bell(double x, double sigma);
/// The usual seismic and radar wavelet: 1 at t = 0, and strongest at `frequency`. It is spent after 1.2 periods.
double ricker(double t, double frequency);

struct Kind {
  const char* name;
  const char* content;
  std::vector<Scene> (*make)(Random& random);
  bool in_parts = false;  ///< Whether `make` gives the consecutive parts of a recording, rather than one whole.
  /// In the place of `make`: the contents of a folder in an instrument's own format, by their names.
  std::map<std::string, std::string> (*make_files)(Random& random) = nullptr;

  bool in_folder() const { return in_parts || make_files != nullptr; }
};

std::vector<Kind> fibre_kinds();
std::vector<Kind> ultrasound_kinds();
std::vector<Kind> radar_kinds();
std::vector<Kind> electrode_kinds();

}  // namespace framepipe::synth
