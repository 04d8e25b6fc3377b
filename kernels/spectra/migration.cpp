// Stolt's migration: a transform across the vectors, a change of frequencies for each wavenumber, and the way back.
// In that order, neither the padding in time nor its spectrum ever fills a whole array.
#include "kernels/spectra/migration.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/fft/layout.hpp"
#include "kernels/spectra/planes.hpp"
#include "kernels/spectra/stolt_mapping.hpp"

namespace framepipe {
namespace fft {
namespace {

/// Kaiser's window over some bins, in the shape that suits a spectrum with twice the bins that it needs.
class KaiserBins {
 public:
  explicit KaiserBins(int taps)
      : taps_(taps), beta_(std::numbers::pi * std::sqrt(0.5625 * taps * taps - 0.8)), peak_(bessel(beta_)) {}

  double at(double bins) const { return bessel(beta_ * std::sqrt(1 - squared(2 * bins / taps_))) / peak_; }
  /// At a time in periods of bin 1.
  double transform(double time) const {
    const double root = std::sqrt(squared(beta_) - squared(std::numbers::pi * taps_ * time));
    return taps_ * std::sinh(root) / root / peak_;
  }

 private:
  static double bessel(double x) { return std::cyl_bessel_i(0.0, x); }

  double taps_;
  double beta_;
  double peak_;
};

/// Interpolates each tap at Chebyshev's nodes, by Newton's divided differences.
template <class T>
BinWindow<T> polynomials_of(const KaiserBins& kaiser) {
  constexpr int terms = BinWindow<T>::terms;
  BinWindow<T> window{};
  for (int tap = 0; tap < window.taps / 2; ++tap) {
    std::array<double, terms> nodes{};
    std::array<double, terms> sums{};
    for (int i = 0; i < terms; ++i) {
      nodes[i] = std::cos(std::numbers::pi * (i + 0.5) / terms) / 2;
      sums[i] = kaiser.at(nodes[i] + (window.taps - 1) / 2.0 - tap);
    }
    for (int order = 1; order < terms; ++order) {
      for (int i = terms - 1; i >= order; --i) sums[i] = (sums[i] - sums[i - 1]) / (nodes[i] - nodes[i - order]);
    }
    for (int node = terms - 2; node >= 0; --node) {
      for (int i = node; i < terms - 1; ++i) sums[i] -= nodes[node] * sums[i + 1];
    }
    for (int i = 0; i < terms; ++i) window.polynomials[tap][terms - 1 - i] = static_cast<T>(sums[i]);
  }
  return window;
}

template <class T>
class StoltSteps final : public PlaneSteps {
 public:
  StoltSteps(const ArrayInfo& array, double speed, double start)
      : PlaneSteps(array, Role::vector, 2 * array.shape.vector, false),
        fine_(fast_size(2 * array.shape.sample, true), array.type.as_complex()),
        back_(2 * array.shape.sample, array.type.as_complex()),
        before_(fine_.size() / 2 - array.shape.sample / 2) {
    const KaiserBins kaiser(BinWindow<T>::taps);
    const auto period = static_cast<double>(back_.size());
    const auto fine = static_cast<double>(fine_.size());
    mapping_ = {.fine = static_cast<int>(fine_.size()),
                .samples = static_cast<int>(array.shape.sample),
                .per_wavenumber = speed / 2 * period / static_cast<double>(transform().size()),
                .fine_per_bin = fine / period,
                .start = start / period,
                .middle = (fine / 2 - static_cast<double>(before_)) / period,
                .scale = static_cast<T>(1 / period),
                .window = polynomials_of<T>(kaiser)};
    std::vector<Complex<T>> weights(static_cast<std::size_t>(fine_.size()));
    for (Index point = before_; point < before_ + array.shape.sample; ++point) {
      const auto weight = static_cast<T>(1 / kaiser.transform(static_cast<double>(point) / fine - 0.5));
      weights[static_cast<std::size_t>(point)] = {weight, weight};
    }
    weights_ = Table(std::move(weights));
  }

  void filter(Context& context, const View& from, const View& to) const override {
    const ScratchScope scope(context);
    const Index rows = rows_at_once(context.backend(), from.shape(), threads_at_hand());
    T* spectra = context.scratch<T>(2 * rows * fine_.size());
    T* mapped = context.scratch<T>(2 * rows * back_.size());
    StoltMapping<T> mapping = mapping_;
    mapping.spectra = reinterpret_cast<const Complex<T>*>(spectra);
    mapping.mapped = reinterpret_cast<Complex<T>*>(mapped);
    const Tiling parts(from.box, run_shape(from.shape(), all_roles, rows * from.size(Role::sample)), all_roles);
    for (Index number = 0; number < parts.size(); ++number) {
      const Box part = parts[number];
      Segments<T> in = whole_lines<T>(from.slice(part), Role::sample);
      in.first = -before_;
      in.used = fine_.size();
      const Rows lines = rows_of(in);
      fine_.run<T>(context, SpectrumJob<T>{.rows = lines,
                                           .in = in,
                                           .out = packed_segments(spectra, true, lines.count(), 1, fine_.size()),
                                           .rotation = fine_.size() / 2,
                                           .loading = {.weights = context.table(weights_)}});
      mapping.size = {part.frame.size(), part.vector.size(), part.sample.size() + 1};
      mapping.first_wavenumber = part.vector.begin;
      sweep(context, mapping);
      back_.run<T>(context, SpectrumJob<T>{lines, packed_segments(mapped, true, lines.count(), 1, back_.size()),
                                           whole_lines<T>(to.slice(part), Role::sample)});
    }
  }

  Index filter_scratch_bytes(Backend backend, const Shape& bins) const override {
    const Index rows = rows_at_once(backend, bins, thread_limit());
    return rows * row_bytes() + std::max(fine_.scratch_bytes(backend, rows), back_.scratch_bytes(backend, rows));
  }
  bool reads_any_order(Backend /*backend*/) const override { return true; }
  Order bins_order(Backend /*backend*/, const Order& /*input*/) const override { return all_roles; }

 private:
  Index row_bytes() const { return (fine_.size() + back_.size()) * fine_.slot_bytes(); }

  /// Few enough to stay in cache from one transform to the next, or enough to give each thread a share.
  Index rows_at_once(Backend backend, const Shape& bins, Index threads) const {
    const Index bytes = backend == Backend::cuda ? Index{256} << 20 : threads > 1 ? threads << 23 : 0;
    const Index rows = bins.frame * bins.vector;
    return std::min(rows, round_up(std::max<Index>(std::min(bytes / row_bytes(), rows / 2), 1), 16));
  }

  Transform fine_;
  Transform back_;
  Index before_;  ///< The zeros before a line in the first transform.
  StoltMapping<T> mapping_{};
  Table<Complex<T>> weights_;
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> migrate(const ArrayInfo& array, double speed, double start) {
  return with_precision(array.type.scalar, [&]<class T>(T) {
    return fft::plane_filter("migrate", std::make_shared<fft::StoltSteps<T>>(array, speed, start));
  });
}

}  // namespace framepipe
