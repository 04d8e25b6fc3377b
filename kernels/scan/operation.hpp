// Turns a scan's rule into an operation.
#pragma once

#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/operation.hpp"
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

template <class Rule>
class ScanOperation : public LineOperation {
 public:
  using In = typename Rule::In;
  using Out = typename Rule::Out;

  ScanOperation(const char* name, const Rule& rule, const Shape& shape, Role along, std::optional<Bridging> bridging)
      : LineOperation(name, {shape, type_of<In>}, {output_shape(shape, along), type_of<Out>}, along,
                      Rule::reduces ? Need::reduction : Need::carry),
        rule_(rule),
        bridging_(std::move(bridging)) {}

  void run(Context& context, const Call& call) const override {
    const Lines<Out> out = lines_of<Out>(call.out, along());
    if (Rule::reduces && call.state != nullptr) {
      const Lines<const In> no_points{nullptr, 0, 0, out.outer, out.inner, 1, 0, 0};
      return scan(context, no_points, out, call);
    }
    scan(context, lines_of<const In>(call.in, along()), out, call);
  }
  void gather(Context& context, const Call& call) const override {
    scan(context, lines_of<const In>(call.in, along()), {}, call);
  }

  std::optional<Bridging> bridging() const override { return bridging_; }
  Index state_bytes() const override { return sizeof(State<Rule>); }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return backend == Backend::cpu ? 0 : 2 * count(in) / shortest_segment * state_bytes();
  }
  Index fewest_columns(Backend /*backend*/) const override { return 8; }
  Index lines_wanted() const override { return 16; }
  double cost() const override { return 1.5; }

 private:
  static Shape output_shape(Shape shape, Role along) {
    if (Rule::reduces) shape[along] = 1;
    return shape;
  }

  void scan(Context& context, const Lines<const In>& in, const Lines<Out>& out, const Call& call) const {
    run_scan<Rule>(context, {rule_, in, out, reinterpret_cast<State<Rule>*>(call.state)});
  }

  Rule rule_;
  std::optional<Bridging> bridging_;
};

}  // namespace framepipe::scan
