#include "kernels/order/order.hpp"

#include "kernels/order/selection.hpp"
#include "kernels/runtime/line_loops.hpp"

namespace framepipe {
namespace {

using order::Quantile;
using order::Search;
using order::Selector;
using order::Sets;
using order::Use;

/// Finds a quantile of each set and applies it. Subclasses say what the sets are.
template <class T, class Base>
class QuantileOperation : public Base, public Gatherer {
 public:
  template <class... Arguments>
  explicit QuantileOperation(Quantile quantile, const Arguments&... arguments)
      : Base(arguments...), quantile_(quantile) {
    this->own_traits().state_bytes = search_bytes;
    this->own_traits().cost = 3;
  }

  void run(Context& context, const Call& call) const override {
    FRAMEPIPE_ON_BACKEND(context, run_on<Backend::cpu>(context, call), run_on<Backend::cuda>(context, call));
  }

  const Gatherer* gatherer() const override { return this; }
  int rounds() const override { return order::radix_rounds<T>; }
  void gather(Context& context, const Call& call) const override {
    const Sets<const T> in = read_only(sets_of(call.in));
    FRAMEPIPE_ON_BACKEND(context, Cpu::count(context, in, searches_of(call), quantile_, call.round),
                         Gpu::count(context, in, searches_of(call), quantile_, call.round));
  }
  void end_round(Context& context, const Call& call) const override {
    const Index sets = sets_in(shape_of(call.own));
    FRAMEPIPE_ON_BACKEND(context, Cpu::end_round(context, searches_of(call), sets, quantile_, call.round),
                         Gpu::end_round(context, searches_of(call), sets, quantile_, call.round));
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Index sets = sets_in(in);
    const Index size = count(in) / std::max<Index>(sets, 1);
    if (backend == Backend::cpu) return Cpu::scratch_bytes(sets, size);
    return size > Gpu::longest_always_held ? sets * search_bytes : 0;
  }

 private:
  using Cpu = Selector<T, Backend::cpu>;
  using Gpu = Selector<T, Backend::cuda>;
  static constexpr Index search_bytes = sizeof(Search<T>);

  virtual Sets<T> sets_of(const View& view) const = 0;
  virtual Index sets_in(const Shape& block) const = 0;

  static Search<T>* searches_of(const Call& call) { return reinterpret_cast<Search<T>*>(call.state); }
  static Sets<const T> read_only(const Sets<T>& sets) {
    return {framepipe::read_only(sets.lines), sets.folds, sets.fold_stride};
  }

  template <Backend backend>
  void run_on(Context& context, const Call& call) const {
    using Steps = Selector<T, backend>;
    Sets<const T> in = read_only(sets_of(call.in));
    Sets<T> out = sets_of(call.out);
    if (in.lines.rows() && in.fold_stride == in.lines.length && out.fold_stride == in.lines.length) {
      in.lines.length = out.lines.length = in.size();
      in.folds = out.folds = 1;
    }
    join_outer(in.lines, out.lines);
    Search<T>* searches = searches_of(call);
    if (searches == nullptr) {
      if (Steps::holds(context, in)) return Steps::run_held(context, in, out, quantile_, call.missing);
      const Index sets = in.lines.count();
      searches = context.scratch<Search<T>>(sets);
      context.fill_bytes(searches, 0, sets * search_bytes);
      const bool found = backend == Backend::cpu && Cpu::find_by_brackets(context, in, searches, quantile_);
      for (int round = 0; round < rounds() && !found; ++round) {
        Steps::count(context, in, searches, quantile_, round);
        Steps::end_round(context, searches, sets, quantile_, round);
      }
    }
    Steps::apply(context, in, out, searches, quantile_);
  }

  Quantile quantile_;
};

template <class T>
class LineMedian final : public QuantileOperation<T, LineOperation> {
 public:
  LineMedian(const char* name, const ArrayInfo& array, Role along, Use use)
      : QuantileOperation<T, LineOperation>({0.5, use}, name, array, array, along, Need::statistic,
                                            Traits{.lines_wanted = Selector<T, Backend::cpu>::lines_at_once}) {}

  Index fewest_columns(Backend /*backend*/) const override { return 8; }

 private:
  Sets<T> sets_of(const View& view) const override { return {lines_of<T>(view, this->along())}; }
  Index sets_in(const Shape& block) const override { return count(block) / std::max<Index>(block[this->along()], 1); }
};

template <class T>
class ClipToPercentile final : public QuantileOperation<T, Operation> {
 public:
  ClipToPercentile(const ArrayInfo& array, double percent)
      : QuantileOperation<T, Operation>({percent / 100, Use::clip}, "clip to percentile", array, array,
                                        Traits{.needs = {Need::point, Need::statistic, Need::statistic}}) {}

  Order input_order(Backend /*backend*/, const Order& at_hand) const override {
    return fastest_role(at_hand, this->input().shape) == Role::frame ? all_roles : at_hand;
  }

 private:
  Sets<T> sets_of(const View& view) const override {
    const Role fast = fastest_role(view.order, this->input().shape) == Role::vector ? Role::vector : Role::sample;
    const Role slow = fast == Role::vector ? Role::sample : Role::vector;
    return {{reinterpret_cast<T*>(view.data), view.size(fast), 0, 1, view.size(Role::frame), view.stride[fast], 0,
             view.stride.frame},
            view.size(slow),
            view.stride[slow]};
  }
  Index sets_in(const Shape& block) const override { return block.frame; }
};

}  // namespace

std::shared_ptr<const Operation> subtract_median(const ArrayInfo& array, Role along) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<LineMedian<T>>("subtract median", array, along, Use::subtract);
  });
}

std::shared_ptr<const Operation> divide_by_median_deviation(const ArrayInfo& array, Role along) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<LineMedian<T>>("divide by deviation", array, along, Use::divide);
  });
}

std::shared_ptr<const Operation> clip_to_percentile(const ArrayInfo& array, double percent) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<ClipToPercentile<T>>(array, percent);
  });
}

}  // namespace framepipe
