#include "kernels/spectra/transforming.hpp"

#include "kernels/fft/fftw.hpp"

namespace framepipe::fft {

template <class T>
Table<Complex<T>> gains_of(std::vector<Complex<double>> response, const Transform& transform) {
  std::vector<Complex<double>> bins(response.size());
  FftwPlan<double>(transform.size(), false).run(response.data(), bins.data());
  std::vector<Complex<T>> gains(static_cast<std::size_t>(transform.paired() ? transform.bins() : transform.size()));
  const auto size = static_cast<double>(transform.size());
  for (std::size_t k = 0; k < gains.size(); ++k) {
    gains[k] = {static_cast<T>(bins[k].re / size), static_cast<T>(bins[k].im / size)};
  }
  return Table(std::move(gains));
}
template Table<Complex<float>> gains_of(std::vector<Complex<double>>, const Transform&);
template Table<Complex<double>> gains_of(std::vector<Complex<double>>, const Transform&);

}  // namespace framepipe::fft
