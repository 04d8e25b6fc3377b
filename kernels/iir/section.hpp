// A second-order section in delta form, which stays accurate at cut-offs where direct forms fail.
#pragma once

#include <vector>

#include "base/shape.hpp"

namespace framepipe {

/// With d = z - 1, the response is (high d^2 + rate (band d + low)) / (d^2 + rate (damping d + 1)). Poles near z = 1
/// make `rate` small rather than a small difference of large coefficients, so rounding hardly moves them.
template <class C>
struct Section {
  C rate;
  C damping;
  C high;
  C band;
  C low;  ///< The gain for a constant input.

  /// Whether the output is the curvature as it is, which saves three of a step's seven operations.
  FRAMEPIPE_HD bool bare() const { return high == 1 && band == 0 && low == 0; }

  template <class To>
  Section<To> as() const {
    return {static_cast<To>(rate), static_cast<To>(damping), static_cast<To>(high), static_cast<To>(band),
            static_cast<To>(low)};
  }
};

using Sections = std::vector<Section<double>>;

/// Two integrators. A constant input x leaves them at {x, 0}.
template <class C>
struct alignas(2 * sizeof(C)) SectionState {
  C level;
  C slope;
};

template <bool bare = false, class C>
FRAMEPIPE_HD C advance(const Section<C>& section, SectionState<C>& state, C x) {
  const C curvature = (x - state.level) - section.damping * state.slope;
  const C y = bare ? curvature : section.low * state.level + section.band * state.slope + section.high * curvature;
  state.level += state.slope;
  state.slope += section.rate * curvature;
  return y;
}

}  // namespace framepipe
