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
};

template <class V, Term term>
__global__ void __launch_bounds__(RunGrid::threads)
    sum_leaves(Lines<const V> in, RunGrid grid, TreeShape shape, double* tree) {
  const auto [line, leaf] = grid.own_place();
  if (line >= grid.lines) return;
  V x[run_length<V>];
  load_run(span_of(in, line), shape.origin + leaf * run_length<V>, missing_value<V>(), x);
  // Only a mean can be far larger than what is left after subtracting it.
  std::conditional_t<term == Term::power || term == Term::presence, RealOf<V>, double> sum = 0;
#pragma unroll
  for (const V value : x) sum += term_of<term>(value);
  tree[shape.start_of(line) + leaf * shape.width] = sum;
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

  /// The sums of `term` less `reference` at each point that is present.
  template <Term term>
  __device__ __forceinline__ void sum(Index window, T reference, T (&sums)[size]) const {
    const double* tree = term == Term::presence         ? trees.presence
                         : term == Term::imaginary_part ? trees.imaginary
                                                        : trees.first;
    const Index leaves = window > longest_direct_window ? window / size - 1 : 0;
    double middle = 0;
    if (leaves > 0) {
      const Index end = (last - trees.shape.origin) / size;
      middle = trees.shape.sum(tree, line, end - leaves, end);
      if (reference != 0) {
        const auto inside = static_cast<double>(intersect(Range{last - leaves * size, last}, {0, in.length}).size());
        middle -= reference * (missing ? trees.shape.sum(trees.presence, line, end - leaves, end) : inside);
      }
    }
#pragma unroll
    for (T& sum : sums) sum = static_cast<T>(middle);
    const auto load = [&](Index start, T(&terms)[size]) {
      V x[size];
      load_run(in, start, missing_value<V>(), x);
#pragma unroll
      for (int j = 0; j < size; ++j) terms[j] = term_of_present<term>(x[j], reference);
      if (!missing && in.holds(start, size)) return;
      keep_branch();
#pragma unroll
      for (int j = 0; j < size; ++j) terms[j] = is_missing(x[j]) ? 0 : terms[j];
    };
    add_run_sums(load, last, window, leaves * size, sums);
  }

  __device__ __forceinline__ void count(Index window, T (&counts)[size]) const {
    if (missing) return sum<Term::presence>(window, 0, counts);
#pragma unroll
    for (T& count : counts) count = static_cast<T>(window);
    if (last + 1 >= window && last + size <= in.length) return;
    keep_branch();
    const auto cut_before = static_cast<T>(window - 1 - last);
    const auto cut_after = static_cast<T>(last + 1 - in.length);
#pragma unroll
    for (int j = 0; j < size; ++j) {
      counts[j] -= fmax(cut_before - j, T{0}) + fmax(cut_after + j, T{0});
    }
  }
};

/// One part of the mean or the residual. A residual's sums are taken from the run's value of least magnitude: on an
/// offset that is near all the others, and it is never a burst.
template <Term part, class V, int size>
__device__ __forceinline__ void mean_part(const RunWindows<V>& windows, const Sums& sums, const V (&x)[size],
                                          const RealOf<V> (&counts)[size], RealOf<V> (&y)[size]) {
  using T = RealOf<V>;
  const bool subtracts = sums.statistic == Statistic::residual;
  T reference = 0;
  if (subtracts) {
    keep_branch();
    T least = std::numeric_limits<T>::infinity();
#pragma unroll
    for (const V value : x) {
      const T own = term_of_present<part>(value);
      if (fabs(own) < fabs(least) && !is_missing(value)) least = own;
    }
    reference = isinf(least) ? 0 : least;
  }
  windows.template sum<part>(sums.window.size(), reference, y);
#pragma unroll
  for (int j = 0; j < size; ++j) {
    const T mean = quotient(y[j], counts[j]);
    y[j] = where_present(x[j], subtracts ? term_of_present<part>(x[j], reference) - mean : mean);
  }
}

/// `Statistic::mean` stands for the residual too.
template <Statistic statistic, class V, class Result>
__global__ void __launch_bounds__(RunGrid::threads, sizeof(RealOf<V>) == 4 ? 5 : 3)
    moving_statistic(Lines<const V> in, Lines<Result> out, RunGrid grid, Sums sums, Trees trees, bool missing) {
  using T = RealOf<V>;
  constexpr int size = run_length<V>;
  const auto [line, run] = grid.own_place();
  if (line >= grid.lines) return;
  const Index centre = out.first - in.first + run * size;
  const Index window = sums.window.size();
  const RunWindows<V> windows{span_of(in, line), line, centre + sums.window.after, trees, missing};

  V x[size];
  T counts[size];
  T first[size];
  Result y[size];
  if constexpr (statistic == Statistic::power_ratio) {
    windows.template sum<Term::power>(window, 0, first);
    windows.template sum<Term::power>(sums.short_size, 0, y);
    const auto zeros = static_cast<int>(min(max(sums.first_ratio - in.first - centre, Index{0}), Index{size}));
    const auto scale = static_cast<T>(sums.ratio_scale);
#pragma unroll
    for (int j = 0; j < size; ++j) y[j] = j < zeros ? 0 : quotient(y[j], first[j]) * scale;
  } else if constexpr (statistic == Statistic::mean) {
    load_run(windows.in, centre, missing_value<V>(), x);
    windows.count(window, counts);
    if constexpr (is_complex<V>) {
      T second[size];
      mean_part<Term::real_part>(windows, sums, x, counts, first);
      mean_part<Term::imaginary_part>(windows, sums, x, counts, second);
#pragma unroll
      for (int j = 0; j < size; ++j) y[j] = {first[j], second[j]};
    } else {
      mean_part<Term::real_part>(windows, sums, x, counts, y);
    }
  } else {
    windows.template sum<Term::power>(window, 0, first);
    windows.count(window, counts);
    const bool needs_centres = statistic == Statistic::gain_control || missing;
    load_run(windows.in.up_to(needs_centres ? in.length : 0), centre, needs_centres ? missing_value<V>() : V{}, x);
#pragma unroll
    for (int j = 0; j < size; ++j) {
      const T power = quotient(first[j], counts[j]);
      if constexpr (statistic == Statistic::rms) {
        y[j] = where_present(x[j], power == 0 || isinf(power) ? power : power * rsqrt(power));
      } else {
        y[j] = x[j] * (power == 0 ? 0 : rsqrt(power));
      }
    }
  }
  store_run(span_of(out, line), run * size, y);
}

template <Statistic statistic, class Result, class V>
void launch_statistic(GpuContext& gpu, const Lines<const V>& in, const Sums& sums, const Call& call) {
  constexpr int size = run_length<V>;
  const Lines<Result> out = lines_of<Result>(call.out, sums.along);
  const RunGrid grid(in, ceil_div(out.length, size));
  const Index window = sums.window.size();
  const bool missing = call.missing && statistic != Statistic::power_ratio;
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
    if (missing) trees.presence = build_tree<Term::presence>(gpu, in, shape, window);
  }
  gpu.launch(moving_statistic<statistic, V, Result>, grid.blocks(), RunGrid::threads, 0, in, out, grid, sums, trees,
             missing);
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
  with_value_type(call.in.type, [&]<class V>(V) { run_sums<V>(gpu_of(context), sums, call); });
}

}  // namespace framepipe::moving
