// What both back ends share for the statistics that come from moving sums.
#pragma once

#include <cstdint>

#include "kernels/moving/window.hpp"
#include "kernels/runtime/call.hpp"
#include "kernels/runtime/squares.hpp"

namespace framepipe::moving {

enum class Statistic : std::uint8_t { mean, residual, rms, gain_control, power_ratio };

struct Sums {
  Statistic statistic;
  Role along;
  Window window;
  // For `power_ratio`, where `window` is the long one:
  Index short_size = 0;
  double ratio_scale = 0;  ///< The long window's size over the short one's.

  bool real_result() const { return statistic == Statistic::rms || statistic == Statistic::power_ratio; }

  /// What takes the place of `ratio_scale` where values are missing: 0 unless half of each window is present.
  template <class T>
  FRAMEPIPE_HD T ratio_scale_for(T short_count, T long_count) const {
    const bool enough =
        2 * short_count >= static_cast<T>(short_size) && 2 * long_count >= static_cast<T>(window.size());
    return enough ? long_count / short_count : 0;
  }
};

/// The real quantities that are summed.
enum class Term : std::uint8_t { real_part, imaginary_part, presence, power, tiny_power, huge_power };

/// The size of the values that a power is meant for.
constexpr Size size_of(Term term) {
  return term == Term::tiny_power ? Size::tiny : term == Term::huge_power ? Size::huge : Size::ordinary;
}

template <Term term, class V>
FRAMEPIPE_HD V scaled_for(V x) {
  return term == Term::power ? x : x * scale_of<RealOf<V>>(size_of(term));
}

template <Term term, class V>
FRAMEPIPE_HD RealOf<V> term_of_present(V x, RealOf<V> reference = 0) {
  RealOf<V> value = 1;
  if constexpr (term >= Term::power) {
    value = squared(scaled_for<term>(x));
  } else if constexpr (term != Term::presence && is_complex<V>) {
    value = (term == Term::real_part ? x.re : x.im) - reference;
  } else if constexpr (term != Term::presence) {
    value = x - reference;
  }
  return value;
}

/// A missing value adds nothing.
template <Term term, class V>
FRAMEPIPE_HD RealOf<V> term_of(V x, RealOf<V> reference = 0) {
  return is_missing(x) ? 0 : term_of_present<term>(x, reference);
}

/// `result`, or a missing value where x is.
template <class V, class Result>
FRAMEPIPE_HD Result where_present(V x, Result result) {
  return is_missing(x) ? missing_value<Result>() : result;
}

/// False if either is missing.
template <class T>
FRAMEPIPE_HD bool differ(T a, T b) {
  return a < b || a > b;
}

void sums_on_cpu(Context& context, const Sums& sums, const Call& call);
void sums_on_gpu(Context& context, const Sums& sums, const Call& call);
/// The quicker way, for the squares of real float32 with no value missing. Returns false if it does not apply.
bool march_powers_on_gpu(Context& context, const Sums& sums, const Call& call);

/// The CPU works on this many neighbouring lines at once if there are at least half as many, else on one.
inline constexpr Index cpu_lanes = 16;
Index sums_scratch_on_cpu(const Sums& sums, Type type, const Shape& in, const Shape& out);
/// The GPU adds up shorter windows directly, and longer ones from a tree of partial sums.
inline constexpr Index longest_direct_window = 80;

}  // namespace framepipe::moving
