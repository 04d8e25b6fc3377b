// Scans on the GPU. A group of lanes walks along each row, and one lane down each column: one read and one write.
// Lines too few to fill the chip are cut into segments, whose totals are found and scanned first. The order of every
// sum is fixed, so results repeat.
#include "kernels/runtime/line_runs.cuh"
#include "kernels/scan/fading_means.hpp"
#include "kernels/scan/job.hpp"

namespace framepipe::scan {
namespace {

constexpr int warp_size = 32;

template <class Rule>
constexpr int points_per_run = std::min(run_length<typename Rule::In>, run_length<typename Rule::Out>);

/// A rule whose `Local` is too large to keep for each point goes through its run again, from the carry.
template <class Rule>
constexpr bool resumes = requires(Rule rule) {
  rule.result(typename Rule::Carry{}, typename Rule::In{});
};
template <class Rule>
constexpr bool has_wide_values = resumes<Rule> || sizeof(typename Rule::In) + sizeof(typename Rule::Out) > 8;

struct Segments {
  int lanes;  ///< Per segment: a power of two.
  Index count;
  Index length;
};

template <class Value>
__device__ __forceinline__ Value from_lane(Value value, int lane, int lanes) {
  unsigned words[sizeof(Value) / 4];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned& word : words) word = __shfl_sync(~0U, word, lane, lanes);
  memcpy(&value, words, sizeof value);
  return value;
}

/// Returns `carry` joined with the totals of the group's earlier lanes, and joins those of all lanes to `carry`.
template <class Rule, class Carry>
__device__ __forceinline__ Carry scan_lanes(Carry& carry, Carry total, int lanes) {
  const int lane = threadIdx.x & (lanes - 1);
  for (int gap = 1; gap < lanes; gap *= 2) {
    const Carry earlier = from_lane(total, lane - gap, lanes);
    if (lane >= gap) total = Rule::join(earlier, total);
  }
  total = Rule::join(carry, total);
  const Carry earlier = from_lane(total, lane - 1, lanes);
  const Carry before = lane == 0 ? carry : earlier;
  carry = from_lane(total, lanes - 1, lanes);
  return before;
}

template <class Rule>
__device__ void finish_line(const Job<Rule>& job, Index line, typename Rule::Carry carry) {
  if (job.states != nullptr && job.in.length > 0) job.states[line] = {carry, span_of(job.in, line)[job.in.length - 1]};
  if constexpr (Rule::reduces) {
    if (job.out.data != nullptr) *job.out.line(line) = job.rule.reduced(carry);
  }
}

/// With `totals_only`, puts each segment's total in `parts`; otherwise starts each segment from there, if there are
/// several, and writes the results.
template <class Rule>
__global__ void __launch_bounds__(RunGrid::threads, has_wide_values<Rule> ? 4 : 8)
    walk(Job<Rule> job, RunGrid grid, Segments segments, State<Rule>* parts, bool totals_only) {
  using In = typename Rule::In;
  using Local = typename Rule::Local;
  constexpr int size = points_per_run<Rule>;
  const auto [place, run] = grid.own_place();
  const bool spare = place >= grid.lines;  // It stays for the shuffles.
  const Index line = spare ? 0 : place;
  const Index segment = run / segments.lanes;
  const int lane = threadIdx.x & (segments.lanes - 1);
  const Index length = spare ? 0 : job.in.length;
  const LineSpan<const In> in = span_of(job.in, line).up_to(length);
  State<Rule>* const part = parts + line * segments.count + segment;

  State<Rule> state{};
  if (!spare && segments.count > 1 && !totals_only) {
    state = *part;
  } else if (!spare && segment == 0 && job.states != nullptr) {
    state = job.states[line];
  }

  Index step = segment * segments.length + lane * size;
#pragma unroll 1
  for (Index done = 0; done < segments.length; done += segments.lanes * size, step += segments.lanes * size) {
    const int points = RunBounds<size>(step, length).end;
    In x[size];
    load_run(in, step, In{}, x);
    In previous = job.in.first == 0 ? job.rule.before_first(x[0]) : state.previous;
    if (step > 0 && points > 0) previous = in[step - 1];

    Local locals[size];
    Local local{};
#pragma unroll
    for (int j = 0; j < size; ++j) {
      if (j < points) local = job.rule.advance(local, previous, x[j]);
      locals[j] = local;
      previous = x[j];
    }
    auto before = scan_lanes<Rule>(state.carry, Rule::widen(local), segments.lanes);
    if constexpr (!Rule::reduces) {
      if (totals_only || job.out.data == nullptr) continue;
      typename Rule::Out y[size];
#pragma unroll
      for (int j = 0; j < size; ++j) {
        if constexpr (resumes<Rule>) {
          before = job.rule.advance(before, {}, x[j]);
          y[j] = job.rule.result(before, x[j]);
        } else {
          y[j] = job.rule.result(before, locals[j], x[j]);
        }
      }
      store_run(span_of(job.out, line).up_to(length), step, y);
    }
  }

  __syncwarp();
  if (spare || lane != 0) return;
  if (totals_only) {
    *part = state;
  } else if (segments.count == 1) {
    finish_line(job, line, state.carry);
  }
}

/// A warp turns one line's totals into the carries that its segments start from.
template <class Rule>
__global__ void __launch_bounds__(warp_size) scan_totals(Job<Rule> job, int segments, State<Rule>* parts) {
  using Carry = typename Rule::Carry;
  constexpr int batch = 8;
  State<Rule>* const own = parts + Index{blockIdx.x} * segments;
  Carry carry{};
  for (int done = 0; done < segments; done += warp_size * batch) {
    const int first = done + threadIdx.x * batch;
    Carry totals[batch];
    Carry total{};
#pragma unroll
    for (int k = 0; k < batch; ++k) totals[k] = first + k < segments ? own[first + k].carry : Carry{};
#pragma unroll
    for (int k = 0; k < batch; ++k) total = Rule::join(total, totals[k]);
    Carry before = scan_lanes<Rule>(carry, total, warp_size);
#pragma unroll
    for (int k = 0; k < batch; ++k) {
      if (first + k < segments) own[first + k].carry = before;
      before = Rule::join(before, totals[k]);
    }
  }
  if (threadIdx.x != 0) return;
  if (job.states != nullptr) own[0].carry = job.states[blockIdx.x].carry;  // The first total included it.
  finish_line(job, blockIdx.x, carry);
}

template <class In>
Segments cut_segments(const GpuProperties& properties, const Lines<In>& in, int run) {
  constexpr Index most_segments = 4096;
  int lanes = 1;
  while (in.rows() && lanes < warp_size && Index{lanes} * run < in.length) lanes *= 2;
  const Index threads = in.count() * lanes;
  const Index resident = Index{properties.multiprocessors} * 1024;
  const Index wanted = threads * 3 >= resident ? 1 : std::min(ceil_div(8 * resident, threads), most_segments);
  const Index length = round_up(std::max(ceil_div(in.length, wanted), shortest_segment), Index{lanes} * run);
  return in.length <= length ? Segments{lanes, 1, in.length} : Segments{lanes, ceil_div(in.length, length), length};
}

}  // namespace

template <class Rule>
void scan_on_gpu(Context& context, const Job<Rule>& job) {
  GpuContext& gpu = gpu_of(context);
  const Segments segments = cut_segments(gpu.properties(), job.in, points_per_run<Rule>);
  const RunGrid grid(job.in, segments.count * segments.lanes);
  State<Rule>* parts = nullptr;
  if (segments.count > 1) {
    parts = gpu.scratch<State<Rule>>(grid.lines * segments.count);
    gpu.launch(walk<Rule>, grid.blocks(), RunGrid::threads, 0, job, grid, segments, parts, true);
    gpu.launch(scan_totals<Rule>, static_cast<unsigned>(grid.lines), warp_size, 0, job,
               static_cast<int>(segments.count), parts);
  }
  if (Rule::reduces && segments.count > 1) return;
  gpu.launch(walk<Rule>, grid.blocks(), RunGrid::threads, 0, job, grid, segments, parts, false);
}

#define FRAMEPIPE_INSTANTIATE(Rule) template void scan_on_gpu(Context&, const Job<Rule>&);
FRAMEPIPE_SCAN_RULES(FRAMEPIPE_INSTANTIATE)
FRAMEPIPE_INSTANTIATE(FadingMeans<float>)
FRAMEPIPE_INSTANTIATE(FadingMeans<double>)

}  // namespace framepipe::scan
