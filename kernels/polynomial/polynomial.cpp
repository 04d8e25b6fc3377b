#include "kernels/polynomial/polynomial.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/polynomial/gapped_fit.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {
namespace polynomial {
namespace {

/// The polynomials that are orthonormal over evenly spaced points.
std::vector<double> orthonormal_basis(Index length, int terms) {
  const auto points = static_cast<double>(length);
  std::vector<double> basis(most_terms * most_terms);
  std::array<double, most_terms> before{};
  std::array<double, most_terms> now{1};
  double squares = points;
  double ratio = 0;
  for (int degree = 0; degree < terms; ++degree) {
    for (int k = 0; k < most_terms; ++k) basis[degree * most_terms + k] = now[k] / std::sqrt(squares);
    for (int k = 0; k < most_terms; ++k) before[k] = (k > 0 ? now[k - 1] : 0) - ratio * before[k];
    std::swap(before, now);
    const double next = squared(degree + 1.0);
    ratio = next * (points * points - next) / ((4 * next - 1) * squared(points - 1));
    squares *= ratio;
  }
  return basis;
}

Cuts cuts_for(Backend backend, bool rows, Index length) {
  const int points = backend == Backend::cpu ? 1024 : 256;
  const int lanes = backend == Backend::cpu || !rows || length < 64 ? 1 : length < 8192 ? 8 : 32;
  return {points, lanes, ceil_div(length, Index{lanes} * points) * lanes};
}

class RemovePolynomial final : public LineOperation, public Gatherer {
 public:
  RemovePolynomial(const ArrayInfo& array, Role along, int order)
      : LineOperation("detrend", array, array, along, Need::statistic,
                      {.state_bytes = sizeof(GappedFit::Sums), .cost = 2, .lines_wanted = 16}),
        terms_(order + 1),
        basis_(orthonormal_basis(array.shape[along], terms_)) {}

  /// A short row costs more to finish than to sum.
  Order input_order(Backend backend, const Order& at_hand) const override {
    const Order order = LineOperation::input_order(backend, at_hand);
    const Shape& shape = input().shape;
    if (fastest_role(order, shape) != along() || shape[along()] >= 64) return order;
    const Order others = with_fastest(order, along());
    const Role across = shape[others[1]] >= 16 ? others[1] : others[0];
    return shape[across] >= 16 ? with_fastest(order, across) : order;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Index length = in[along()];
    const Index segments = cuts_for(backend, true, length).per_line;
    const bool single = segments == 1 && length == input().shape[along()];
    return single ? 0 : count(in) / length * (segments + segments / 8 + 4) * traits().state_bytes;
  }

  const Gatherer* gatherer() const override { return this; }
  void gather(Context& context, const Call& call) const override {
    with_precision(input().type.scalar, [&]<class T>(T) {
      add_up(context, GappedFit{terms_}, lines_of<const T>(call.in, along()),
             reinterpret_cast<GappedFit::Sums*>(call.state));
    });
  }

  void run(Context& context, const Call& call) const override {
    with_precision(input().type.scalar, [&]<class T>(T) {
      const auto in = lines_of<const T>(call.in, along());
      const auto out = lines_of<T>(call.out, along());
      if (call.missing || call.state != nullptr || in.length <= terms_) {
        return subtract(context, GappedFit{terms_}, in, out, reinterpret_cast<GappedFit::Sums*>(call.state));
      }
      const WholeFit fit{{0, in.length - 1}, context.table(basis_)};
      FRAMEPIPE_ON_BACKEND(context, subtract_on_cpu(fit, terms_, in, out), subtract(context, fit, in, out, nullptr));
    });
  }

 private:
  /// Each line's sums, added to `state` or else in scratch.
  template <class Fit, class T>
  static typename Fit::Sums* add_up(Context& context, const Fit& fit, const Lines<const T>& in,
                                    typename Fit::Sums* state) {
    using Sums = typename Fit::Sums;
    const Cuts cuts = cuts_for(context.backend(), in.rows(), in.length);
    auto* sums = context.scratch<Sums>(in.count() * cuts.per_line);
    run_items(context, FitSegments<Fit, T>{fit, cuts, in, sums, {}}, 8 * cuts.points);
    for (Index per_line = cuts.per_line;;) {
      JoinSums<Fit> job{fit, in.count(), per_line, sums, state, state != nullptr};
      per_line = job.left();
      job.adds = job.adds && per_line == 1;
      sums = job.to = job.adds ? state : context.scratch<Sums>(job.size());
      run_items(context, job, 1 << 12);
      if (per_line == 1) return sums;
    }
  }

  template <class Fit, class T>
  static void subtract(Context& context, const Fit& fit, const Lines<const T>& in, const Lines<T>& out,
                       typename Fit::Sums* sums) {
    const Cuts cuts = cuts_for(context.backend(), in.rows(), in.length);
    if (sums == nullptr && cuts.per_line > 1) sums = add_up(context, fit, in, nullptr);
    run_items(context, FitSegments<Fit, T>{fit, cuts, in, sums, out}, 8 * std::min<Index>(cuts.points, in.length));
  }

  int terms_;
  Table<double> basis_;
};

}  // namespace
}  // namespace polynomial

std::shared_ptr<const Operation> remove_polynomial(const ArrayInfo& array, Role along, int order) {
  return std::make_shared<polynomial::RemovePolynomial>(array, along, order);
}

}  // namespace framepipe
