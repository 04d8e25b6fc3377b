// The first bins of real lines, for stages that scale up faint ones. A line is transformed without its offset, which
// would cost precision, so a constant one leaves exact zeros.
#pragma once

#include "kernels/fft/transform.hpp"
#include "kernels/runtime/items.hpp"

namespace framepipe::fft {

/// Gives bin 0 back what `Loading::centred` took off each line.
template <class T>
struct RestoreBinZero {
  Segments<T> lines;
  Lines<T> spectra;

  FRAMEPIPE_HD Index size() const { return spectra.count(); }
  FRAMEPIPE_HD void operator()(Index line) const {
    *spectra.line(line) += lines.template at<Index>(line, 0).middle(Packing::real).re * static_cast<T>(lines.used);
  }
};

template <class T>
void find_low_bins(Context& context, const Transform& transform, const Segments<T>& lines, const Segments<T>& bins) {
  transform.run<T>(context, SpectrumJob<T>{rows_of(lines), lines, bins, 0, {.centred = true}});
  run_items(context, RestoreBinZero<T>{lines, bins.lines}, 1);
}

}  // namespace framepipe::fft
