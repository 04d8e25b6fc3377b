// Long or complex FIR filters, by overlap-save.
#include <algorithm>

#include "kernels/fft/gains.hpp"
#include "kernels/fft/layout.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "kernels/spectra/spectra.hpp"
#include "kernels/spectra/transforming.hpp"

namespace framepipe {
namespace fft {
namespace {

/// Segments start at multiples of this, so that aligned lines give aligned loads.
constexpr Index alignment = 4;

/// The input points that an output needs on either side of it.
struct Reach {
  Index before;
  Index after;

  Index hop(Index size) const { return (size - before - after) / alignment * alignment; }
};

Index best_size(Index length, Reach reach, bool complex) {
  const Index least = reach.before + reach.after + alignment;
  const std::vector<Index> sizes = smooth_sizes(least, std::max<Index>(4 * least, 16384));
  const auto time = [&](Index size) {
    return static_cast<double>(ceil_div(length, reach.hop(size))) * transform_cost(size, complex);
  };
  return *std::min_element(sizes.begin(), sizes.end(), [&](Index a, Index b) { return time(a) < time(b); });
}

template <class T>
class Convolve final : public TransformOperation {
 public:
  Convolve(const ArrayInfo& array, Role along, const std::vector<std::complex<double>>& taps, Type result,
           Index advance, Reach reach)
      : TransformOperation("overlap-save", array, {array.shape, result}, along, Need::margin,
                           best_size(array.shape[along], reach, result.complex), result),
        reach_(reach) {
    // Output i of a segment is at its point i + before. Taps that never meet the line are left out.
    const Index size = transform().size();
    std::vector<Complex<double>> response(static_cast<std::size_t>(size));
    double largest_tap = 0;
    for (Index j = 0; j < std::ssize(taps); ++j) {
      const Index offset = advance - j;
      if (offset < -reach.before || offset > reach.after) continue;
      const std::complex<double> tap = taps[static_cast<std::size_t>(j)];
      response[static_cast<std::size_t>((size - reach.before - offset) % size)] = {tap.real(), tap.imag()};
      largest_tap = std::max(largest_tap, std::abs(tap));
    }
    gains_ = gains_of<T>(std::move(response), transform());
    own_traits().bridging = local_bridging(along);
    own_traits().least_safe_input = least_to_multiply(array.type.scalar, largest_tap);
  }

  Range input_range(Range out) const override { return {out.begin - reach_.before, out.end + reach_.after}; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    return transform().scratch_bytes(backend, line_count(in) * ceil_div(out[along()], reach_.hop(transform().size())));
  }

  void run(Context& context, const Call& call) const override {
    Segments<T> in = whole_lines<T>(call.in, along());
    Segments<T> out = whole_lines<T>(call.out, along());
    in.used = transform().size();
    in.first = out.lines.first - reach_.before - in.lines.first;
    in.hop = out.hop = out.used = reach_.hop(transform().size());
    in.count = out.count = ceil_div(out.lines.length, out.hop);
    transform().template run<T>(
        context, FilterJob<T>{.rows = rows_of(in, in.count), .in = in, .out = out, .gain = {context.table(gains_)}});
  }

 private:
  Reach reach_;
  Table<Complex<T>> gains_;
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> convolve(const ArrayInfo& array, Role along,
                                          const std::vector<std::complex<double>>& taps, bool complex_taps,
                                          Index advance) {
  const Index farthest = array.shape[along] - 1;
  const fft::Reach reach{round_up(std::min(std::ssize(taps) - 1 - advance, farthest), fft::alignment),
                         std::min(advance, farthest)};
  const Type result = complex_taps ? array.type.as_complex() : array.type;
  return fft::make_in_precision<fft::Convolve>(array, along, taps, result, advance, reach);
}

}  // namespace framepipe
