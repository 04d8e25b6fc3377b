#include "kernels/fir/direct.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "kernels/resample/polyphase.hpp"

namespace framepipe {

std::shared_ptr<const Operation> direct_fir(const ArrayInfo& real_array, Role along, const std::vector<double>& taps,
                                            Index advance) {
  if (taps.empty() || std::ssize(taps) > most_direct_taps) {
    throw UsageError(fmt::format("a direct FIR filter takes 1 to {} taps, not {}", most_direct_taps, taps.size()));
  }
  return polyphase("fir", real_array, along, {.taps = taps, .advances = {advance}});
}

}  // namespace framepipe
