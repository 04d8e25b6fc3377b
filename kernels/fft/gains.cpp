#include "kernels/fft/gains.hpp"

#include "kernels/fft/line_plan.hpp"

namespace framepipe::fft {

template <class T>
Table<Complex<T>> gains_of(std::vector<Complex<double>> response, const Transform& transform) {
  const LineMethod method = line_method(transform.size(), Scalar::f64, LineCount::few);
  transform_alone(*make_line_plan<double>(method), method, response.data());
  std::vector<Complex<T>> gains(static_cast<std::size_t>(transform.paired() ? transform.bins() : transform.size()));
  const auto size = static_cast<double>(transform.size());
  for (std::size_t k = 0; k < gains.size(); ++k) {
    gains[k] = {static_cast<T>(response[k].re / size), static_cast<T>(response[k].im / size)};
  }
  return Table(std::move(gains));
}
template Table<Complex<float>> gains_of(std::vector<Complex<double>>, const Transform&);
template Table<Complex<double>> gains_of(std::vector<Complex<double>>, const Transform&);

}  // namespace framepipe::fft
