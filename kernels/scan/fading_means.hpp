// The rule of the recursive STA/LTA: two means of the squares, each of which forgets a fixed share at every point.
#pragma once

#include "kernels/runtime/squares.hpp"
#include "kernels/scan/job.hpp"

namespace framepipe::scan {

template <class T>
struct FadingMeans {
  /// In double, the squares of float32 are all ordinary.
  static constexpr int sizes = is_float64<T> ? 3 : 1;
  static constexpr int absent = sizes;  ///< The part that is the weight of the missing points.
  static constexpr int parts = sizes + 1;

  struct Mean {
    double sums[parts];
    double forgotten;  ///< The share of what came before these points.
  };
  struct Means {
    Mean of[2];  ///< The short one first.
  };

  using In = T;
  using Out = T;
  using Local = Means;
  using Carry = Means;
  static constexpr bool reduces = false;

  double rates[2];  ///< One over the points of each mean.
  bool settled;     ///< Until then the result is 0.

  FRAMEPIPE_HD static Means widen(Means local) { return local; }
  FRAMEPIPE_HD static Means join(Means a, const Means& b) {
    for (int m = 0; m < 2; ++m) {
      const double kept = 1 - b.of[m].forgotten;
      for (int part = 0; part < parts; ++part) a.of[m].sums[part] = a.of[m].sums[part] * kept + b.of[m].sums[part];
      a.of[m].forgotten = a.of[m].forgotten * kept + b.of[m].forgotten;
    }
    return a;
  }

  FRAMEPIPE_HD T before_first(T x) const { return x; }
  FRAMEPIPE_HD Means advance(const Means& means, T /*previous*/, T x) const {
    const double value = is_missing(x) ? T{0} : x;
    Means point;
    for (int m = 0; m < 2; ++m) {
      for (int size = 0; size < sizes; ++size) {
        point.of[m].sums[size] = squared(value * scale_of<double>(static_cast<Size>(size))) * rates[m];
      }
      point.of[m].sums[absent] = is_missing(x) ? rates[m] : 0;
      point.of[m].forgotten = rates[m];
    }
    return join(means, point);
  }

  FRAMEPIPE_HD T result(const Means& means, T x) const {
    double recent = means.of[0].sums[0];
    double usual = means.of[1].sums[0];
    if constexpr (sizes > 1) {
      const Size size = is_missing(recent) ? Size::huge : size_of_squares(usual);
      for (int other = 1; other < sizes; ++other) {
        recent = size == static_cast<Size>(other) ? means.of[0].sums[other] : recent;
        usual = size == static_cast<Size>(other) ? means.of[1].sums[other] : usual;
      }
    }
    const double recent_weight = 1 - means.of[0].sums[absent];
    const double usual_weight = 1 - means.of[1].sums[absent];
    const auto ratio = static_cast<T>(recent * usual_weight / (usual * recent_weight));
    const bool known = settled & (usual > 0) & (recent_weight >= 0.5) & (usual_weight >= 0.5);
    return is_missing(x) ? x : known ? ratio : T{0};
  }
};

/// The job must have states.
template <class T>
void fade_on_cpu(const Job<FadingMeans<T>>& job);

}  // namespace framepipe::scan
