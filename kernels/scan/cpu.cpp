// Scans on the CPU. Columns go side by side through SIMD lanes; along a row, the short runs overlap in the pipeline.
#include <algorithm>
#include <utility>
#include <vector>

#include "base/parallel.hpp"
#include "kernels/runtime/dispatch.hpp"
#include "kernels/runtime/line_loops.hpp"
#include "kernels/scan/job.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scan/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

constexpr Index run_length = 32;
constexpr Index rows_ahead = 12;
/// The carry is summed from zero in each stretch, so that threads that take one each get the same bits as one thread.
constexpr Index stretch_length = 1 << 16;

/// Scans up to `most` lines side by side, from line `first` on. They must be adjacent unless `most` is 1.
template <Index most, class Rule>
HWY_NOINLINE void scan_lines(const scan::Job<Rule>& job, Index outer, Index first) {
  const Rule rule = job.rule;
  const auto in = job.in;
  const auto out = job.out;
  const Index lines = most == 1 ? 1 : std::min(most, in.inner - first);
  scan::State<Rule>* const states = job.states == nullptr ? nullptr : job.states + outer * in.inner + first;
  const bool writes = !Rule::reduces && out.data != nullptr;
  typename Rule::Carry carry[most];
  typename Rule::Carry before_stretch[most];
  typename Rule::Carry in_stretch[most];
  typename Rule::In previous[most];
  for (Index i = 0; i < lines; ++i) {
    const scan::State<Rule> state = states == nullptr ? scan::State<Rule>{} : states[i];
    const bool starts = in.first == 0 && in.length > 0;
    carry[i] = before_stretch[i] = state.carry;
    in_stretch[i] = {};
    previous[i] = starts ? rule.before_first(point_of(in, outer, first + i, 0)) : state.previous;
  }

  for (Index start = 0; start < in.length; start += run_length) {
    if (start > 0 && start % stretch_length == 0) {
      std::copy_n(carry, lines, before_stretch);
      std::fill_n(in_stretch, lines, typename Rule::Carry{});
    }
    typename Rule::Local local[most];
    std::fill_n(local, lines, typename Rule::Local{});
    for (Index point = start; point < std::min(start + run_length, in.length); ++point) {
      const auto* HWY_RESTRICT x = &point_of(in, outer, first, point);
      [[maybe_unused]] auto* HWY_RESTRICT y = writes ? &point_of(out, outer, first, point) : nullptr;
      if constexpr (most > 1) {
        prefetch_row(x + rows_ahead * in.point_stride, lines);
        if (writes) prefetch_row(y + rows_ahead * out.point_stride, lines);
      }
      for (Index i = 0; i < lines; ++i) {
        local[i] = rule.advance(local[i], previous[i], x[i]);
        previous[i] = x[i];
        if constexpr (!Rule::reduces) {
          if (writes) y[i] = rule.result(carry[i], local[i], x[i]);
        }
      }
    }
    for (Index i = 0; i < lines; ++i) {
      in_stretch[i] = Rule::join(in_stretch[i], Rule::widen(local[i]));
      carry[i] = Rule::join(before_stretch[i], in_stretch[i]);
    }
  }

  for (Index i = 0; i < lines; ++i) {
    if (states != nullptr && in.length > 0) states[i] = {carry[i], previous[i]};
    if constexpr (Rule::reduces) {
      if (out.data != nullptr) point_of(out, outer, first + i, 0) = rule.reduced(carry[i]);
    }
  }
}

template <class Rule>
void scan_block(const scan::Job<Rule>& job) {
  constexpr Index columns = 256;
  const bool adjacent = job.in.inner >= 4 && job.in.inner_stride == 1 && (Rule::reduces || job.out.inner_stride == 1);
  for (Index outer = 0; outer < job.in.outer; ++outer) {
    for (Index first = 0; first < job.in.inner; first += adjacent ? columns : 1) {
      adjacent ? scan_lines<columns>(job, outer, first) : scan_lines<1>(job, outer, first);
    }
  }
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::scan {

namespace {

constexpr Index stretch_length = HWY_STATIC_DISPATCH(stretch_length);

template <class T>
Lines<T> part_of(Lines<T> lines, Range points) {
  if (lines.data != nullptr) lines.data += points.begin * lines.point_stride;
  lines.first += points.begin;
  lines.length = points.size();
  return lines;
}

/// Few long lines: the threads sum the stretches, and then scan each from the sum of those before it.
template <class Rule>
void scan_in_stretches(const Job<Rule>& job, void (*scan)(const Job<Rule>&)) {
  const Index lines = job.in.count();
  const Index length = job.in.length;
  const Index stretches = ceil_div(length, stretch_length);
  std::vector<State<Rule>> running(static_cast<std::size_t>(lines));
  if (job.states != nullptr) std::copy_n(job.states, lines, running.begin());
  std::vector<State<Rule>> all_states(static_cast<std::size_t>(stretches * lines));
  const auto scan_stretches = [&](const Lines<typename Rule::Out>& out) {
    parallel_ranges(length, stretch_length, [&](Range points) {
      State<Rule>* states = all_states.data() + points.begin / stretch_length * lines;
      for (Index line = 0; line < lines; ++line) {
        states[line].previous = points.begin > 0 ? job.in.line(line)[(points.begin - 1) * job.in.point_stride]
                                                 : running[static_cast<std::size_t>(line)].previous;
      }
      scan({job.rule, part_of(job.in, points), part_of(out, points), states});
    });
  };
  Lines<typename Rule::Out> no_output = job.out;
  no_output.data = nullptr;
  scan_stretches(no_output);
  for (std::size_t i = 0; i < all_states.size(); ++i) {
    auto& carry = running[i % running.size()].carry;
    carry = Rule::join(carry, std::exchange(all_states[i].carry, carry));
  }
  if constexpr (!Rule::reduces) scan_stretches(job.out);

  for (std::size_t line = 0; line < running.size(); ++line) {
    running[line].previous = all_states[all_states.size() - running.size() + line].previous;
  }
  if constexpr (Rule::reduces) scan({job.rule, part_of(job.in, {length, length}), job.out, running.data()});
  if (job.states != nullptr) std::copy(running.begin(), running.end(), job.states);
}

}  // namespace

template <class Rule>
void scan_on_cpu(const Job<Rule>& job) {
  const auto scan = FRAMEPIPE_DISPATCH(scan_block<Rule>);
  const bool long_lines = job.in.length > 2 * stretch_length;
  if (long_lines && threads_at_hand() > 1) {
    scan_in_stretches(job, scan);
  } else {
    scan(job);
  }
}

#define FRAMEPIPE_INSTANTIATE(Rule) template void scan_on_cpu(const Job<Rule>&);
FRAMEPIPE_SCAN_RULES(FRAMEPIPE_INSTANTIATE)

}  // namespace framepipe::scan
#endif
