// Moving sums on the GPU. A thread adds up both ends of its run's windows itself. The middle of a long window comes
// from a tree of the sums of 1, 4, 16 ... runs, which an earlier pass makes in double.
#include "kernels/moving/run_sums.cuh"
#include "kernels/moving/sums.hpp"
#include "kernels/runtime/line_runs.cuh"

namespace framepipe::moving {
namespace {

constexpr int fan_out = 4;

/// Leaf k sums the run from point `origin + k * run_length`. The levels of a line follow each other, and the lines of
/// a strip are interleaved.
struct TreeShape {
  Index origin = 0;
  Index leaves = 0;
  Index nodes = 0;
  int width = 1;

  __device__ Index start_of(Index line) const {
    return width == 1 ? line * nodes : line / width * nodes * width + line % width;
  }

  __device__ double sum(const double* tree, Index line, Index first_leaf, Index end_leaf) const {
    const double* level = tree + start_of(line);
    Index level_size = leaves;
    double total = 0;
    for (Index begin = max(first_leaf, Index{0}), end = min(end_leaf, leaves); begin < end;) {
      const int before = static_cast<int>(min(-begin & (fan_out - 1), end - begin));
      const int after = static_cast<int>(min(end & (fan_out - 1), end - begin - before));
      const double* first = level + begin * width;
      const double* last = level + (end - 1) * width;
#pragma unroll
      for (int k = 0; k < fan_out - 1; ++k)
        total += (k < before ? first[k * width] : 0) + (k < after ? last[-k * width] : 0);
      begin = (begin + fan_out - 1) / fan_out;
      end /= fan_out;
      level += level_size * width;
      level_size /= fan_out;
    }
    return total;
  }
};

/// Null where windows are short, and `presence` also where nothing is missing.
struct Trees {
  TreeShape shape;
  const double* first = nullptr;  ///< Of the real part, or the power.
  const double* imaginary = nullptr;
  const double* presence = nullptr;
  // For float64 alone, since a double holds the square of any float32.
  const double* tiny = nullptr;
  const double* huge = nullptr;

  template <Term term, class T>
  __device__ double sum(Index line, Index first_leaf, Index end_leaf, Size size = Size::ordinary) const {
    const double* tree = term == Term::presence ? presence : term == Term::imaginary_part ? imaginary : first;
    if (is_float64<T> && size != Size::ordinary) tree = size == Size::tiny ? tiny : huge;
    return shape.sum(tree, line, first_leaf, end_leaf) * (is_float64<T> ? 1 : squared(double{scale_of<T>(size)}));
  }
};

template <class V, Term term>
__global__ void __launch_bounds__(RunGrid::threads)
    sum_leaves(Lines<const V> in, RunGrid grid, TreeShape shape, double* tree) {
  const auto [line, leaf] = grid.own_place();
  if (line >= grid.lines) return;
  V x[run_length<V>];
  load_run(span_of(in, line), shape.origin + leaf * run_length<V>, missing_value<V>(), x);
  // Only a mean can be far larger than what is left after subtracting it.
  std::conditional_t<term >= Term::presence, RealOf<V>, double> sum = 0;
#pragma unroll
  for (const V value : x) sum += term_of<term>(value);
  double total = sum;
  if constexpr (term == Term::power && !is_float64<V>) {
    if (size_of_squares(sum) != Size::ordinary) {
      keep_branch();
      total = 0;
#pragma unroll
      for (const V value : x) total += term_of<term>(Complex<double>{real_part(value), imaginary_part(value)});
    }
  }
  tree[shape.start_of(line) + leaf * shape.width] = total;
}

__global__ void __launch_bounds__(RunGrid::threads)
    sum_level(RunGrid grid, TreeShape shape, Index below, Index above, double* tree) {
  const auto [line, node] = grid.own_place();
  if (line >= grid.lines) return;
  double* const nodes = tree + shape.start_of(line);
  double sum = 0;
  for (int k = 0; k < fan_out; ++k) sum += nodes[(below + node * fan_out + k) * shape.width];
  nodes[(above + node) * shape.width] = sum;
}

template <Term term, class V>
const double* build_tree(GpuContext& gpu, const Lines<const V>& in, const TreeShape& shape, Index window) {
  RunGrid grid(in, shape.leaves);
  double* const tree = gpu.scratch<double>(round_up(grid.lines, shape.width) * shape.nodes);
  gpu.launch(sum_leaves<V, term>, grid.blocks(), RunGrid::threads, 0, in, grid, shape, tree);
  Index below = 0;
  for (Index span = Index{fan_out} * run_length<V>; span <= window; span *= fan_out) {
    const Index above = below + grid.runs;
    grid.runs /= fan_out;
    gpu.launch(sum_level, grid.blocks(), RunGrid::threads, 0, grid, shape, below, above, tree);
    below = above;
  }
  return tree;
}

/// The windows of one thread's run.
template <class V>
struct RunWindows {
  using T = RealOf<V>;
  static constexpr int size = run_length<V>;

  LineSpan<const V> in;
  Index line;
  Index last;  ///< The last point of the first window.
  const Trees& trees;
  bool missing;

  /// The sums of `term` less `reference` at each point that is present. `flat` says that the run looks constant.
  template <Term term>
  __device__ __forceinline__ void sum(Index window, T (&sums)[size], T reference = 0, bool flat = false,
                                      Size scaled_as = Size::ordinary) const {
    const Index leaves = window > longest_direct_window ? window / size - 1 : 0;
    double middle = 0;
    if (leaves > 0) {
      const Index end = (last - trees.shape.origin) / size;
      middle = trees.sum<term, T>(line, end - leaves, end, scaled_as);
      if (reference != 0) {
        const auto inside = static_cast<double>(intersect(Range{last - leaves * size, last}, {0, in.length}).size());
        const double level = reference * (missing ? trees.sum<Term::presence, T>(line, end - leaves, end) : inside);
        // The tree's sums of a float64 constant are off by their few roundings.
        middle = flat && fabs(middle - level) <= 0x1p-47 * fabs(level) ? 0 : middle - level;
      }
    }
#pragma unroll
    for (T& sum : sums) sum = static_cast<T>(middle);
    const auto load = [&](Index start, T(&terms)[size]) {
      V x[size];
      load_run(in, start, missing_value<V>(), x);
#pragma unroll
      for (int j = 0; j < size; ++j)
        terms[j] = term_of_present<term>(scaled_as == Size::ordinary ? x[j] : x[j] * scale_of<T>(scaled_as), reference);
      if (!missing && in.holds(start, size)) return;
      keep_branch();
#pragma unroll
      for (int j = 0; j < size; ++j) terms[j] = is_missing(x[j]) ? 0 : terms[j];
    };
    add_run_sums(load, last, window, leaves * size, sums);
  }

  __device__ __forceinline__ void count(Index window, T (&counts)[size]) const {
    if (missing) return sum<Term::presence>(window, counts);
    count_points(last, window, in.length, counts);
  }
};

/// One part of the mean or the residual. A residual's sums are taken from the run's value of least magnitude: on an
/// offset that is near all the others, and it is never a burst. So are those of a float64 run that looks constant, to
/// keep it so.
template <Term part, class V, int size>
__device__ __forceinline__ void mean_part(const RunWindows<V>& windows, const Sums& sums, const V (&x)[size],
                                          const RealOf<V> (&counts)[size], RealOf<V> (&y)[size]) {
  using T = RealOf<V>;
  const bool subtracts = sums.statistic == Statistic::residual;
  const auto like_first = [&](int j) { return !differ(term_of_present<part>(x[0]), term_of_present<part>(x[j])); };
  const bool flat = is_float64<T> && like_first(size / 3) && like_first(2 * size / 3) && like_first(size - 1);
  T reference = 0;
  if (subtracts || flat) {
    keep_branch();
    T least = std::numeric_limits<T>::infinity();
#pragma unroll
    for (const V value : x) {
      const T own = term_of_present<part>(value);
      if (fabs(own) < fabs(least) && !is_missing(value)) least = own;
    }
    reference = isinf(least) ? 0 : least;
  }
  windows.template sum<part>(sums.window.size(), y, reference, flat);
#pragma unroll
  for (int j = 0; j < size; ++j) {
    const T mean = is_float64<T> ? y[j] / counts[j] : y[j] * reciprocal(counts[j]);
    y[j] = where_present(x[j], subtracts ? term_of_present<part>(x[j], reference) - mean
                               : flat    ? reference + mean
                                         : mean);
  }
}

/// The ratios of a run whose first point is `point` in the whole line.
template <class V, class T, int size>
__device__ __forceinline__ OddWindows power_ratios(const RunWindows<V>& windows, const Sums& sums, Index point,
                                                   T (&y)[size]) {
  T below[size];
  windows.template sum<Term::power>(sums.window.size(), below);
  const OddWindows odd = odd_windows(below);
  windows.template sum<Term::power>(sums.short_size, y);
  const auto zeros = static_cast<int>(min(max(sums.window.before - point, Index{0}), Index{size}));
#pragma unroll
  for (int j = 0; j < size; ++j) {
    const T ratio = y[j] * reciprocal(below[j]);  // A sum of 0 is tiny, so its result is replaced.
    y[j] = j < zeros ? 0 : windows.missing ? ratio : ratio * static_cast<T>(sums.ratio_scale);
  }
  if (!windows.missing) return odd;
  T short_counts[size];
  windows.count(sums.window.size(), below);
  windows.count(sums.short_size, short_counts);
  V x[size];
  load_run(windows.in, windows.last, missing_value<V>(), x);
#pragma unroll
  for (int j = 0; j < size; ++j) y[j] = where_present(x[j], y[j] * sums.ratio_scale_for(short_counts[j], below[j]));
  return odd;
}

/// The rms of a run's windows, or its values over that.
template <Statistic statistic, class V, class Result, int size>
__device__ __forceinline__ OddWindows from_rms(const RunWindows<V>& windows, const Sums& sums, Result (&y)[size]) {
  using T = RealOf<V>;
  T squares[size];
  T counts[size];
  V x[size];
  windows.template sum<Term::power>(sums.window.size(), squares);
  const OddWindows odd = odd_windows(squares);
  windows.count(sums.window.size(), counts);
  const bool needs_centres = statistic == Statistic::gain_control || windows.missing;
  load_run(windows.in.up_to(needs_centres ? windows.in.length : 0), windows.last - sums.window.after,
           needs_centres ? missing_value<V>() : V{}, x);
#pragma unroll
  for (int j = 0; j < size; ++j) {
    const T power = squares[j] * reciprocal(counts[j]);
    if constexpr (statistic == Statistic::rms) {
      y[j] = where_present(x[j], power * rsqrt(power));
    } else {
      y[j] = x[j] * rsqrt(power);
    }
  }
  return odd;
}

template <class V, class Result>
struct Job {
  Lines<const V> in;
  Lines<Result> out;
  RunGrid grid;
  Sums sums;
  Trees trees;
  bool missing;

  __device__ RunWindows<V> windows(Index line, Index run, bool may_miss = true) const {
    const Index last = out.first - in.first + run * run_length<V> + sums.window.after;
    return {span_of(in, line), line, last, trees, may_miss && missing};
  }
};

/// Replaces the results of the odd windows in this thread's run by those from scaled squares. It finds its place anew,
/// so that the usual path keeps nothing in registers for it.
template <Statistic statistic, class V, class Result>
__device__ __noinline__ void redo_odd(const Job<V, Result>& job, OddWindows odd) {
  using T = RealOf<V>;
  constexpr int size = run_length<V>;
  const Sums& sums = job.sums;
  const auto [line, run] = job.grid.own_place();
  const RunWindows<V> windows = job.windows(line, run);
  const LineSpan<Result> out = span_of(job.out, line);
  const Index start = run * size;
  const Index centre = windows.last - sums.window.after;
  unsigned present = RunBounds<size>(start, out.length).mask();
  for (int j = 0; windows.missing && j < size; ++j) {
    if ((present >> j & 1) != 0 && is_missing(windows.in[centre + j])) present ^= 1U << j;
  }
  constexpr bool ratio = statistic == Statistic::power_ratio;
#pragma unroll 1
  for (int turn = 0; turn < 2; ++turn) {
    const Size scaled_as = turn == 0 ? Size::tiny : Size::huge;
    const unsigned wanted = present & odd.of(scaled_as);
    if (wanted == 0) continue;
    T squares[2][size];
    T counts[2][size];
#pragma unroll 1
    for (int w = 0; w < (ratio ? 2 : 1); ++w) {
      const Index window = w == 0 ? sums.window.size() : sums.short_size;
      windows.template sum<Term::power>(window, squares[w], 0, false, scaled_as);
      windows.count(window, counts[w]);
    }
#pragma unroll 1
    for (int j = 0; j < size; ++j) {
      if ((wanted >> j & 1) == 0) continue;
      if constexpr (ratio) {
        const bool early = job.in.first + centre + j < sums.window.before;
        out[start + j] =
            early ? 0 : quotient(squares[1][j], squares[0][j]) * sums.ratio_scale_for(counts[1][j], counts[0][j]);
      } else if constexpr (statistic == Statistic::rms) {
        out[start + j] = sqrt(squares[0][j] / counts[0][j]) * inverse_scale_of<T>(scaled_as);
      } else {
        out[start + j] =
            windows.in[centre + j] * scale_of<T>(scaled_as) * quotient(T{1}, sqrt(squares[0][j] / counts[0][j]));
      }
    }
  }
}

/// `Statistic::mean` stands for the residual too. Ratios have a kernel apart for blocks with missing values, whose
/// counts would take registers from the others.
template <Statistic statistic, class V, class Result, bool may_miss = true>
__global__ void __launch_bounds__(RunGrid::threads, sizeof(RealOf<V>) == 4 ? 5 : 3)
    moving_statistic(const __grid_constant__ Job<V, Result> job) {
  using T = RealOf<V>;
  constexpr int size = run_length<V>;
  const Sums& sums = job.sums;
  const auto [line, run] = job.grid.own_place();
  if (line >= job.grid.lines) return;
  const RunWindows<V> windows = job.windows(line, run, may_miss);
  const Index centre = windows.last - sums.window.after;

  Result y[size];
  if constexpr (statistic == Statistic::mean) {
    V x[size];
    T counts[size];
    load_run(windows.in, centre, missing_value<V>(), x);
    windows.count(sums.window.size(), counts);
    if constexpr (is_complex<V>) {
      T first[size];
      T second[size];
      mean_part<Term::real_part>(windows, sums, x, counts, first);
      mean_part<Term::imaginary_part>(windows, sums, x, counts, second);
#pragma unroll
      for (int j = 0; j < size; ++j) y[j] = {first[j], second[j]};
    } else {
      mean_part<Term::real_part>(windows, sums, x, counts, y);
    }
    store_run(span_of(job.out, line), run * size, y);
  } else {
    OddWindows odd;
    if constexpr (statistic == Statistic::power_ratio) {
      odd = power_ratios(windows, sums, job.in.first + centre, y);
    } else {
      odd = from_rms<statistic>(windows, sums, y);
    }
    store_run(span_of(job.out, line), run * size, y);
    if (odd.bits != 0) redo_odd<statistic>(job, odd);
  }
}

template <Statistic statistic, class Result, class V>
void launch_statistic(GpuContext& gpu, const Lines<const V>& in, const Sums& sums, const Call& call) {
  constexpr int size = run_length<V>;
  const Lines<Result> out = lines_of<Result>(call.out, sums.along);
  const RunGrid grid(in, ceil_div(out.length, size));
  const Index window = sums.window.size();
  Trees trees;
  if (window > longest_direct_window) {
    const Index last = out.first - in.first + sums.window.after;
    TreeShape& shape = trees.shape;
    shape.origin = last - round_up(last, size);
    shape.leaves = ceil_div(in.length - shape.origin, size);
    shape.nodes = shape.leaves * fan_out / (fan_out - 1);
    shape.width = grid.width;
    constexpr Term term = statistic == Statistic::mean ? Term::real_part : Term::power;
    trees.first = build_tree<term>(gpu, in, shape, window);
    if constexpr (statistic == Statistic::mean && is_complex<V>) {
      trees.imaginary = build_tree<Term::imaginary_part>(gpu, in, shape, window);
    }
    if constexpr (statistic != Statistic::mean && is_float64<V>) {
      trees.tiny = build_tree<Term::tiny_power>(gpu, in, shape, window);
      trees.huge = build_tree<Term::huge_power>(gpu, in, shape, window);
    }
    if (call.missing) trees.presence = build_tree<Term::presence>(gpu, in, shape, window);
  }
  const auto kernel = call.missing ? moving_statistic<statistic, V, Result>
                                   : moving_statistic<statistic, V, Result, statistic != Statistic::power_ratio>;
  gpu.launch(kernel, grid.blocks(), RunGrid::threads, 0, Job<V, Result>{in, out, grid, sums, trees, call.missing});
}

template <class V>
void run_sums(GpuContext& gpu, const Sums& sums, const Call& call) {
  const Lines<const V> in = lines_of<const V>(call.in, sums.along);
  switch (sums.statistic) {
    case Statistic::mean:
    case Statistic::residual: return launch_statistic<Statistic::mean, V>(gpu, in, sums, call);
    case Statistic::rms: return launch_statistic<Statistic::rms, RealOf<V>>(gpu, in, sums, call);
    case Statistic::gain_control: return launch_statistic<Statistic::gain_control, V>(gpu, in, sums, call);
    case Statistic::power_ratio: return launch_statistic<Statistic::power_ratio, RealOf<V>>(gpu, in, sums, call);
  }
}

}  // namespace

void sums_on_gpu(Context& context, const Sums& sums, const Call& call) {
  if (march_powers_on_gpu(context, sums, call)) return;
  with_value_type(call.in.type, [&]<class V>(V) { run_sums<V>(gpu_of(context), sums, call); });
}

}  // namespace framepipe::moving
