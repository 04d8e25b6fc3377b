// The jobs of this folder for `run_items`. Those on `Runs` serve the GPU only.
#pragma once

#include <limits>

#include "base/sites.hpp"
#include "kernels/order/keys.hpp"
#include "kernels/vectors/neighbours.hpp"
#include "kernels/vectors/runs.hpp"

namespace framepipe::vectors {

template <class T>
struct Differences {
  Runs runs;
  Frames<const T> in;
  Frames<T> out;
  Index span;
  T factor;

  FRAMEPIPE_HD Index size() const { return runs.size(); }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Runs::Run run = runs[item];
    T near[Runs::length];
    T far[Runs::length];
    runs.load(in, run, run.vector, near);
    runs.load(in, run, run.vector + span, far);
    for (int j = 0; j < Runs::length; ++j) far[j] = (far[j] - near[j]) * factor;
    runs.store(out, run, far);
  }
};

/// For neighbourhoods too large for `Bands`: one value at a time, from the caches.
template <class T>
struct WideReference {
  Frames<const T> in;
  Frames<T> out;
  Lists near;
  bool median;

  static constexpr Index lanes = 64;

  FRAMEPIPE_HD Index stretches() const { return ceil_div(in.size.sample, lanes); }
  FRAMEPIPE_HD Index size() const { return in.size.frame * stretches() * in.size.vector * lanes; }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Index vector = item / lanes % in.size.vector;
    const Index stretch = item / lanes / in.size.vector;
    const Index frame = stretch / stretches();
    const Index sample = stretch % stretches() * lanes + item % lanes;
    if (sample >= in.size.sample) return;
    const T* column = &in(frame, 0, sample);
    const std::int32_t* list = near.vectors + near.starts[vector];
    const auto count = static_cast<int>(near.starts[vector + 1] - near.starts[vector]);
    const auto each = [&](auto visit) {
      for (int k = 0; k < count; ++k) visit(column[list[k] * in.stride.vector]);
    };
    const T x = column[vector * in.stride.vector];
    const T share = T{1} / static_cast<T>(count);
    int present = 0;
    T sum = 0;
    T low = infinity;
    T high = -infinity;
    each([&](T other) {
      present += is_missing(other) ? 0 : 1;
      sum += is_missing(other) ? 0 : (x - other) * share;
      low = std::fmin(low, other);
      high = std::fmax(high, other);
    });
    out(frame, vector, sample) = median && present > 0 ? median_of(each, present, low, high).subtracted_from(x)
                                                       : sum * (static_cast<T>(count) / static_cast<T>(present));
  }

 private:
  static constexpr T infinity = std::numeric_limits<T>::infinity();

  /// Halves the range of the values, whose ends move to values each time, until a cut parts the middle two.
  template <class Each>
  FRAMEPIPE_HD static Level<T> median_of(const Each& each, int present, T low, T high) {
    const int wanted = (present + 1) / 2;
    while (low < high) {
      const T middle = low / 2 + high / 2;
      const T cut = low < middle && middle < high ? middle : low;
      int under = 0;
      T below = -infinity;
      T above = infinity;
      each([&](T other) {
        if (other <= cut) {
          ++under;
          below = std::fmax(below, other);
        } else {
          above = std::fmin(above, other);
        }
      });
      if (under == wanted) return level_between(below, present % 2 == 0 ? above : below, T{0.5});
      high = under > wanted ? below : high;
      low = under > wanted ? low : above;
    }
    return {low, 0};
  }
};

/// The weight at a distance d is exp(-(d / distance)^power).
struct Kriging {
  static constexpr double power = 1.3;

  double distance;
  double negligible;  ///< Weights this many e-folds below the largest do not count.

  FRAMEPIPE_HD double exponent(double apart) const { return std::pow(apart / distance, power); }
  FRAMEPIPE_HD double reach(double least_exponent) const {
    return distance * std::pow(least_exponent + negligible, 1 / power);
  }
};

/// Fills what `NearFill` leaves, a sample at a time, from the nearest present values however far they are.
template <class T>
struct FarFill {
  Frames<const T> in;
  Frames<T> out;
  const std::uint8_t* unsettled;
  const VectorSite* sites;  ///< As `Sites::sorted` has them.
  Kriging kriging;
  T empty_value;

  FRAMEPIPE_HD Index size() const { return in.size.frame * in.size.sample; }
  FRAMEPIPE_HD void operator()(Index item) const {
    if (unsettled[item] == 0) return;
    const T* from = &in(item / in.size.sample, 0, item % in.size.sample);
    T* to = &out(item / in.size.sample, 0, item % in.size.sample);
    Index before = -1;
    Index after = 0;
    for (Index own = 0; own < in.size.vector; ++own) {
      if (!is_missing(value(from, own))) before = own;
      T& result = to[sites[own].vector * out.stride.vector];
      if (!is_missing(result)) continue;
      while (after < in.size.vector && (after <= own || is_missing(value(from, after)))) ++after;
      result = mean_around(from, sites[own], before, after);
    }
  }

 private:
  FRAMEPIPE_HD T value(const T* column, Index site) const { return column[sites[site].vector * in.stride.vector]; }

  /// Weights count relative to the largest so far, since they may all be below the range of a double.
  FRAMEPIPE_HD T mean_around(const T* column, const VectorSite& own, Index before, Index after) const {
    double least = std::numeric_limits<double>::infinity();
    double reach = least;
    double mean = 0;
    double total = 0;
    for (Index way = -1; way <= 1; way += 2) {
      for (Index i = way < 0 ? before : after; i >= 0 && i < in.size.vector; i += way) {
        if (sites[i].group != own.group || std::abs(sites[i].along - own.along) > reach) break;
        if (is_missing(value(column, i))) continue;
        const double exponent = kriging.exponent(own.distance_to(sites[i]));
        if (exponent < least) {
          total *= std::exp(exponent - least);
          least = exponent;
          reach = kriging.reach(least);
        }
        const double weight = std::exp(least - exponent);
        total += weight;
        mean += (value(column, i) - mean) * (weight / total);
      }
    }
    return total > 0 ? static_cast<T>(mean) : empty_value;
  }
};

}  // namespace framepipe::vectors
