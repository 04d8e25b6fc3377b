// Operations that change each value by itself, or by a statistic of its line. On the GPU, neighbours fuse.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/runtime/call.hpp"

namespace framepipe {

enum class ValueFunction : std::uint8_t { abs, power, sign, real, imag, phase };

/// Null if the function leaves such values as they are.
std::shared_ptr<const Operation> value_operation(const ArrayInfo& array, ValueFunction function);

/// x * factor + offset. Each list has one entry, or one per point `along`.
std::shared_ptr<const Operation> gain(const ArrayInfo& array, Role along, std::vector<double> factor,
                                      std::vector<double> offset);

/// A weight for each point of a line, as a function of u, which runs from 0 to 1.
struct Weights {
  enum class Kind : std::uint8_t { tukey, hann, hamming, blackman, ramp };
  Kind kind = Kind::tukey;
  double fraction = 0;  ///< tukey: the part tapered at each end.
  double power = 0;     ///< ramp: u^power * 10^(db * u / 20).
  double db = 0;
};
std::shared_ptr<const Operation> weigh(std::string name, const ArrayInfo& array, Role along, const Weights& weights);

/// Real data only.
std::shared_ptr<const Operation> clip(const ArrayInfo& array, double lowest, double highest);
std::shared_ptr<const Operation> fill_missing(const ArrayInfo& array, double value);

/// max(per_decade * log10(|x| / reference), -range) of real data. Without a reference, each frame's peak is.
std::shared_ptr<const Operation> decibels(const ArrayInfo& array, std::optional<double> reference, double per_decade,
                                          double range);

/// `mean` and `trend` are subtracted from the line; `rms` and `peak` divide it.
enum class LineStatistic : std::uint8_t { mean, trend, rms, peak };
std::shared_ptr<const Operation> remove_statistic(const ArrayInfo& array, Role along, LineStatistic statistic);

}  // namespace framepipe
