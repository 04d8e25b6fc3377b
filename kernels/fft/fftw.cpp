#include "kernels/fft/fftw.hpp"

#include <fftw3.h>
#include <fmt/core.h>

#include <mutex>

#include "base/error.hpp"

namespace framepipe::fft {
namespace {

/// Of FFTW's functions, only those that run a plan are thread-safe.
std::mutex planner_mutex;

template <class T>
struct Fftw;

template <>
struct Fftw<float> {
  using Plan = fftwf_plan;
  using Value = fftwf_complex;
  static constexpr auto plan = fftwf_plan_guru64_dft;
  static constexpr auto execute = fftwf_execute_dft;
  static constexpr auto destroy = fftwf_destroy_plan;
};

template <>
struct Fftw<double> {
  using Plan = fftw_plan;
  using Value = fftw_complex;
  static constexpr auto plan = fftw_plan_guru64_dft;
  static constexpr auto execute = fftw_execute_dft;
  static constexpr auto destroy = fftw_destroy_plan;
};

}  // namespace

template <class T>
FftwPlan<T>::FftwPlan(Index points, bool inverse) {
  // An estimate looks only at the arrays' alignment, and at whether they differ.
  alignas(64) typename Fftw<T>::Value in[1]{};
  alignas(64) typename Fftw<T>::Value out[1]{};
  const fftw_iodim64 dimension{points, 1, 1};
  std::unique_lock lock(planner_mutex);
  const auto plan = Fftw<T>::plan(1, &dimension, 0, nullptr, in, out, inverse ? FFTW_BACKWARD : FFTW_FORWARD,
                                  FFTW_ESTIMATE | FFTW_DESTROY_INPUT);
  lock.unlock();
  if (plan == nullptr) throw RunError(fmt::format("FFTW cannot plan a transform of {} points", points));
  plan_ = std::shared_ptr<void>(plan, [](typename Fftw<T>::Plan unused) {
    const std::lock_guard held(planner_mutex);
    Fftw<T>::destroy(unused);
  });
}

template <class T>
void FftwPlan<T>::run(Complex<T>* in, Complex<T>* out) const {
  using Value = typename Fftw<T>::Value;
  Fftw<T>::execute(static_cast<typename Fftw<T>::Plan>(plan_.get()), reinterpret_cast<Value*>(in),
                   reinterpret_cast<Value*>(out));
}

template class FftwPlan<float>;
template class FftwPlan<double>;

}  // namespace framepipe::fft
