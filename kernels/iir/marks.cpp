#include "kernels/iir/marks.hpp"

#include <utility>

#include "kernels/iir/each_point.hpp"

namespace framepipe {
namespace {

class MarkedFilter final : public Operation {
 public:
  MarkedFilter(std::shared_ptr<const LineOperation> filter, bool in_marked, bool out_marked)
      : Operation(filter->name(), filter->input(), filter->output()),
        filter_(std::move(filter)),
        in_marked_(in_marked),
        out_marked_(out_marked) {}

  Need need(Role role) const override { return filter_->need(role); }
  std::optional<Bridging> bridging() const override {
    return in_marked_ ? std::nullopt : std::optional(Bridging{.along = filter_->along(), .restores = false});
  }
  Box input_box(const Box& out) const override { return filter_->input_box(out); }
  Order input_order(Backend backend, const Order& at_hand) const override {
    return filter_->input_order(backend, at_hand);
  }
  Index lines_wanted() const override { return filter_->lines_wanted(); }
  double cost() const override { return filter_->cost() + 1; }
  Index state_bytes() const override { return filter_->state_bytes(); }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    return filter_->scratch_bytes(backend, in, out);
  }

  Operations decomposed() const override {
    const Operations parts = filter_->decomposed();
    if (parts.size() != 1) return {};
    return {std::make_shared<MarkedFilter>(std::dynamic_pointer_cast<const LineOperation>(parts[0]), in_marked_,
                                           out_marked_)};
  }

  void run(Context& context, const Call& call) const override {
    filter_->run(context, call);
    const View& marks = call.missing && !in_marked_ ? call.raw : call.in;
    with_precision(input().type.scalar, [&]<class T>(T) {
      write_each_point(context, MarkJob<T>{lines_of<const T>(marks.slice(call.out.box), filter_->along()),
                                           lines_of<T>(call.out, filter_->along()), in_marked_, out_marked_});
    });
  }

 private:
  std::shared_ptr<const LineOperation> filter_;
  bool in_marked_;
  bool out_marked_;
};

}  // namespace

Operations as_one_filter(const std::vector<std::shared_ptr<const LineOperation>>& filters) {
  Operations operations;
  for (std::size_t i = 0; i < filters.size(); ++i) {
    operations.push_back(std::make_shared<MarkedFilter>(filters[i], i > 0, i + 1 < filters.size()));
  }
  return operations;
}

}  // namespace framepipe
