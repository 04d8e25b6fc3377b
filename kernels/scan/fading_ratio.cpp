#include "kernels/scan/fading_ratio.hpp"

#include "kernels/runtime/operation.hpp"
#include "kernels/scan/fading_means.hpp"

namespace framepipe {
namespace {

/// A cut line starts from 0 again, so far back that all before it has faded. Where that margin is too long, the means
/// are carried from block to block.
template <class T>
class FadingRatio final : public LineOperation {
 public:
  using Rule = scan::FadingMeans<T>;
  using State = scan::State<Rule>;

  FadingRatio(const ArrayInfo& array, Role along, Index short_points, Index long_points, Need need)
      : LineOperation("fading power ratio", array, array, along, need,
                      {.state_bytes = need == Need::carry ? Index{sizeof(State)} : 0, .cost = 3, .lines_wanted = 16}),
        short_(short_points),
        long_(long_points) {}

  Range input_range(Range out) const override {
    // A power that was 1e16 times the present one has then faded to below the tolerance.
    constexpr Index time_constants = is_float64<T> ? 58 : 48;
    return {out.begin - time_constants * long_, out.end};
  }
  Operations decomposed() const override {
    if (need(along()) == Need::carry) return {};
    return {std::make_shared<FadingRatio>(input(), along(), short_, long_, Need::carry)};
  }
  Index fewest_columns(Backend /*backend*/) const override { return 8; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Index parts = backend == Backend::cpu ? 0 : 2 * count(in) / scan::shortest_segment;
    return (parts + count(in) / std::max<Index>(in[along()], 1)) * Index{sizeof(State)};
  }

  void run(Context& context, const Call& call) const override {
    auto* states = reinterpret_cast<State*>(call.state);
    if (states == nullptr) {
      const Index lines = count(call.in.box) / call.in.size(along());
      states = context.scratch<State>(lines);
      context.fill_bytes(states, 0, lines * Index{sizeof(State)});
    }
    const auto lines_in = [&](const View& view, Range points) {
      return view.slice(with_range(view.box, along(), points));
    };
    const auto scan = [&](Range points, bool writes, bool settled) {
      if (points.empty()) return;
      const Rule rule{{1 / static_cast<double>(short_), 1 / static_cast<double>(long_)}, settled};
      const Lines<T> out = writes ? lines_of<T>(lines_in(call.out, points), along()) : Lines<T>{};
      const scan::Job<Rule> job{rule, lines_of<const T>(lines_in(call.in, points), along()), out, states};
      const ScratchScope scope(context);
      FRAMEPIPE_ON_BACKEND(context, fade_on_cpu(job), scan_on_gpu(context, job));
    };
    const Range out = call.out.box[along()];
    scan({call.in.box[along()].begin, out.begin}, false, false);
    // The long run starts at a round number of points, which keeps a row's loads aligned.
    const Index aligned = round_up(long_ - 1, 32);
    scan(intersect(out, {0, long_ - 1}), true, false);
    scan(intersect(out, {long_ - 1, aligned}), true, true);
    scan(intersect(out, {aligned, out.end}), true, true);
  }

 private:
  Index short_;
  Index long_;
};

}  // namespace

std::shared_ptr<const Operation> fading_power_ratio(const ArrayInfo& array, Role along, Index short_points,
                                                    Index long_points) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<FadingRatio<T>>(array, along, short_points, long_points, Need::margin);
  });
}

}  // namespace framepipe
