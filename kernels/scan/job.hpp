// One block of a scan, for either back end.
#pragma once

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/scan/rules.hpp"

namespace framepipe::scan {

/// Where a line's scan stands.
template <class Rule>
struct alignas(16) State {
  typename Rule::Carry carry;
  typename Rule::In previous;
};

/// One block. Without `states` (one per line) the lines start here. A rule that reduces writes `out` if that has data.
template <class Rule>
struct Job {
  Rule rule;
  Lines<const typename Rule::In> in;
  Lines<typename Rule::Out> out;
  State<Rule>* states;
};

template <class Rule>
void scan_on_cpu(const Job<Rule>& job);
template <class Rule>
void scan_on_gpu(Context& context, const Job<Rule>& job);

template <class Rule>
void run_scan(Context& context, const Job<Rule>& job) {
  const ScratchScope scope(context);
  FRAMEPIPE_ON_BACKEND(context, scan_on_cpu(job), scan_on_gpu(context, job));
}

/// The GPU cuts long lines into segments of at least this many points, and keeps a state for each.
inline constexpr Index shortest_segment = 512;

}  // namespace framepipe::scan
