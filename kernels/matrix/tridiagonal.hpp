// The eigen-solver's arrays, and the arithmetic that its two back ends share. Matrices are scaled to a trace of 1.
#pragma once

#include <cstdint>

#include "kernels/matrix/eigen.hpp"
#include "kernels/runtime/exponent.hpp"

namespace framepipe::eigen {

/// Inverse iteration leaves vectors orthogonal to about 1e-16 over their eigenvalues' distance. Nearer ones are made
/// so.
inline constexpr double cluster_width = 1e-5;
inline constexpr int iterations = 2;
inline constexpr double lowest_share = -0x1p-30;
inline constexpr double highest_share = 1 + 0x1p-30;

/// Real and symmetric, with no negative value beside the diagonal.
struct Tridiagonal {
  double* diagonal;
  double* beside;  ///< beside[i] joins rows i - 1 and i; beside[0] and beside[size] are 0.
  double* norm;    ///< A bound on the eigenvalues, within a factor of 3.
  Index size;

  /// The number of eigenvalues above each limit: the signs that stay in the sequence of leading minors.
  template <int Lanes>
  FRAMEPIPE_HD void count_above(const double (&limits)[Lanes], double (&counts)[Lanes]) const {
    constexpr double least_square = 0x1p-160;  // Two minors in a row are then never 0.
    constexpr Index unscaled_rows = Lanes == 1 ? 8 : 4;
    double last[Lanes];
    double before[Lanes];
    for (int l = 0; l < Lanes; ++l) {
      last[l] = 1;
      before[l] = counts[l] = 0;
    }
    const auto add_row = [&](Index i) __attribute__((always_inline)) {
      const double square = beside[i] * beside[i] + least_square;
      for (int l = 0; l < Lanes; ++l) {
        const double minor = (diagonal[i] - limits[l]) * last[l] - square * before[l];
        counts[l] += (minor < 0) == (last[l] < 0) ? 1 : 0;
        before[l] = last[l];
        last[l] = minor;
      }
    };
    Index first = 0;
    for (; first + unscaled_rows <= size; first += unscaled_rows) {
      for (Index i = 0; i < unscaled_rows; ++i) add_row(first + i);
      for (int l = 0; l < Lanes; ++l) {
        const double scale = Exponent<double>({last[l], before[l]}).inverse;
        last[l] *= scale;
        before[l] *= scale;
      }
    }
    for (; first < size; ++first) add_row(first);
  }

  /// From a little way off, eigenvalues that only rounding tells apart are amplified alike. But among others that are
  /// nearly as close, such a shift would favour those.
  FRAMEPIPE_HD double shift_for(double eigenvalue) const {
    const double rounding = 0x1p-52 * *norm;
    double above[4];
    count_above(
        {eigenvalue - 64 * rounding, eigenvalue - 4 * rounding, eigenvalue + 4 * rounding, eigenvalue + 64 * rounding},
        above);
    const bool equal_and_apart = above[1] > above[2] + 1 && above[0] == above[1] && above[2] == above[3];
    return equal_and_apart ? eigenvalue + 8 * rounding : eigenvalue;
  }

  /// One step of inverse iteration on `z`, by elimination with row exchanges. `upper` has room for 2 * size numbers.
  FRAMEPIPE_HD void iterate(double eigenvalue, double* __restrict z, double* __restrict upper) const {
    const double least = 0x1p-58 * *norm;
    const double shift = shift_for(eigenvalue);
    const auto inverse = [&](double pivot) { return 1 / (std::abs(pivot) < least ? least : pivot); };
    const double* __restrict on = diagonal;
    const double* __restrict off = beside;
    double first = on[0] - shift;
    double second = off[1];
    double right = z[0];
    for (Index i = 1; i < size; ++i) {
      const double below = off[i];
      const double next = on[i] - shift;
      const double after = off[i + 1];
      const double next_right = z[i];
      const bool keeps = std::abs(first) >= below;
      const double scale = inverse(keeps ? first : below);
      const double lead = keeps ? below : first;
      const double near = upper[2 * i - 2] = (keeps ? second : next) * scale;
      const double far = upper[2 * i - 1] = (keeps ? 0 : after) * scale;
      const double solved = z[i - 1] = (keeps ? right : next_right) * scale;
      first = (keeps ? next : second) - lead * near;
      second = (keeps ? after : 0) - lead * far;
      right = (keeps ? next_right : right) - lead * solved;
    }
    double last = z[size - 1] = right * inverse(first);
    double before = 0;
    for (Index i = size - 2; i >= 0; --i) {
      const double value = z[i] = z[i] - upper[2 * i + 1] * before - upper[2 * i] * last;
      before = last;
      last = value;
    }
  }
};

/// Where inverse iteration starts: a fixed number in (-1, 1) with no pattern.
FRAMEPIPE_HD double start_value(Index vector, Index row) {
  auto bits = static_cast<std::uint64_t>(vector << 32 | row) + 1;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 29U) * 0x9e3779b97f4a7c15U;
  return static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
}

/// I - v v^H turns a column x into a multiple of its last unit vector. v is `scale` * x, but for its `last` value.
template <class S>
struct Reflection {
  double length = 0;
  double scale = 0;
  S last{};
  S turn = make_value<S>(1, 0);  ///< The phase of that multiple.

  FRAMEPIPE_HD Reflection(double squares, S last_of_column) {
    if (squares < 0x1p-200) return;
    length = squares * inverse_root(squares);
    const double square = squared(last_of_column);
    const double per_size = square > 0x1p-900 ? inverse_root(square) : 0;
    const S phase = per_size > 0 ? last_of_column * per_size : turn;
    const double sum = length + square * per_size;
    scale = inverse_root(length * sum);
    last = phase * (sum * scale);
    turn = phase * -1.0;
  }

 private:
  static FRAMEPIPE_HD double inverse_root(double x) {
#ifdef __CUDA_ARCH__
    return rsqrt(x);
#else
    return 1 / std::sqrt(x);
#endif
  }
};

/// Writes down the steps of a reduction, from the last row to the first. It reads nothing back.
template <class S>
class Record {
 public:
  FRAMEPIPE_HD Record(const Tridiagonal& matrix, const SplitRows& reflectors)
      : matrix_(matrix), reflectors_(reflectors) {}

  FRAMEPIPE_HD void add(Index row, double on_diagonal, const Reflection<S>& reflection) {
    matrix_.diagonal[row] = on_diagonal;
    matrix_.beside[row + 1] = after_;
    matrix_.beside[row] = reflection.length;
    *matrix_.norm = norm_ = std::fmax(norm_, on_diagonal + reflection.length + after_);
    after_ = reflection.length;
    reflectors_.set(0, row, phase_);
    phase_ = phase_ * reflection.turn;
  }

 private:
  Tridiagonal matrix_;
  SplitRows reflectors_;
  double norm_ = 1.0 / largest_eigenproblem;
  double after_ = 0;
  S phase_ = make_value<S>(1, 0);
};

struct Work {
  Index batch;
  Index size;
  Eigenpairs pairs;
  SplitRows matrices;    ///< Both triangles, padded with zeros.
  SplitRows reflectors;  ///< Row m has the m values of a reflection's v. Row 0 has the phases that make `beside` real.
  double* bands;
  SplitRows iterates;  ///< For each eigenvalue: the tridiagonal's eigenvector, and room for `iterate`.

  static constexpr FRAMEPIPE_HD Index band_numbers(Index size) { return 2 * size + 2; }
  FRAMEPIPE_HD Tridiagonal tridiagonal(Index item) const {
    double* own = bands + item * band_numbers(size);
    return {own, own + size, own + 2 * size + 1, size};
  }
  FRAMEPIPE_HD bool clustered(Index item, Index earlier, Index later) const {
    const double* shares = pairs.shares + item * pairs.count;
    return shares[earlier] - shares[later] < cluster_width * *tridiagonal(item).norm;
  }
};

void solve_on_cpu(const Work& work);
void solve_on_gpu(Context& context, const Work& work);

/// On a GPU, the blocks that share a matrix post two values for each row of each step, and each keeps three vectors.
constexpr FRAMEPIPE_HD Index posts_for(Index size) { return size * (size - 1) / 2; }
inline constexpr Index rows_per_member = 8;
inline Index gpu_scratch_values(Index size) { return 2 * posts_for(size) + 3 * size * ceil_div(size, rows_per_member); }

/// An item is a matrix.
struct FindTraces {
  Matrices matrices;
  Index batch;
  double* traces;

  FRAMEPIPE_HD Index size() const { return batch; }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Index parts = matrices.type.parts();
    const double* first = reinterpret_cast<const double*>(matrices.data) + item * matrices.batch_stride * parts;
    double sum = 0;
    for (Index i = 0; i < matrices.rows; ++i) sum += first[i * (matrices.row_stride + matrices.column_stride) * parts];
    traces[item] = sum;
  }
};

/// An item is a value of `Work::matrices`.
template <class S>
struct Unfold {
  Matrices lower;
  Work work;

  FRAMEPIPE_HD Index size() const { return work.batch * work.size * work.matrices.pitch; }
  FRAMEPIPE_HD void operator()(Index number) const {
    const Index line = number / work.matrices.pitch;
    const Index column = number % work.matrices.pitch;
    const Index item = line / work.size;
    const Index row = line % work.size;
    S value{};
    if (column < work.size && work.pairs.traces[item] > 0) {
      value = column < row ? lower.at<S>(item, row, column) : conjugate(lower.at<S>(item, column, row));
      value =
          make_value<S>(real_part(value), column == row ? 0 : imaginary_part(value)) * (1 / work.pairs.traces[item]);
    }
    work.matrices.set(line, column, value);
  }
};

}  // namespace framepipe::eigen
