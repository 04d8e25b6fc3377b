// Turns a scan's rule into an operation.
#pragma once

#include "kernels/runtime/operation.hpp"
#include "kernels/scan/job.hpp"

namespace framepipe::scan {

template <class Rule>
class ScanOperation : public LineOperation, public Gatherer {
 public:
  using In = typename Rule::In;
  using Out = typename Rule::Out;

  ScanOperation(const char* name, const Rule& rule, const Shape& shape, Role along, std::optional<Bridging> bridging)
      : LineOperation(
            name, {shape, type_of<In>}, {output_shape(shape, along), type_of<Out>}, along,
            Rule::reduces ? Need::reduction : Need::carry,
            {.state_bytes = sizeof(State<Rule>), .bridging = std::move(bridging), .cost = 1.5, .lines_wanted = 16}),
        rule_(rule) {}

  void run(Context& context, const Call& call) const override {
    const Lines<Out> out = lines_of<Out>(call.out, along());
    if (Rule::reduces && call.state != nullptr) {
      const Lines<const In> no_points{nullptr, 0, 0, out.outer, out.inner, 1, 0, 0};
      return scan(context, no_points, out, call);
    }
    scan(context, lines_of<const In>(call.in, along()), out, call);
  }
  const Gatherer* gatherer() const override { return this; }
  void gather(Context& context, const Call& call) const override {
    scan(context, lines_of<const In>(call.in, along()), {}, call);
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return backend == Backend::cpu ? 0 : 2 * count(in) / shortest_segment * traits().state_bytes;
  }
  Index fewest_columns(Backend /*backend*/) const override { return 8; }

 private:
  static Shape output_shape(Shape shape, Role along) {
    if (Rule::reduces) shape[along] = 1;
    return shape;
  }

  void scan(Context& context, const Lines<const In>& in, const Lines<Out>& out, const Call& call) const {
    run_scan<Rule>(context, {rule_, in, out, reinterpret_cast<State<Rule>*>(call.state)});
  }

  Rule rule_;
};

}  // namespace framepipe::scan
